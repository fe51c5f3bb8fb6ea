"""Tactical labels of squares, and classes of boards. They describe positions; no model sees them."""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType

import numpy as np

from tictacmoe.game import (
    EMPTY,
    SQUARES,
    Board,
    Bools,
    domain,
    empty_squares,
    has_line,
    mover,
    opponent,
    place,
)

LABELS = ("win", "block", "fork", "prevention", "neutral")
CENTER = 4


def finishers(board: Board, mark: int) -> list[int]:
    """Empty squares that complete a line for `mark`."""
    return [square for square in empty_squares(board) if has_line(place(board, square, mark), mark)]


def forkers(board: Board, mark: int) -> list[int]:
    """Empty squares that do not finish a line, but leave `mark` two or more finishers."""
    candidates = sorted(set(empty_squares(board)) - set(finishers(board, mark)))
    return [square for square in candidates if len(finishers(place(board, square, mark), mark)) >= 2]


def label_squares(board: Board) -> dict[str, list[int]]:
    """The empty squares under each of `LABELS`, in the board's own frame."""
    own = mover(board)
    wins, threats = finishers(board, own), finishers(board, opponent(own))
    quiet = not wins and not threats
    fork_looms = quiet and bool(forkers(board, opponent(own)))
    labels = {
        "win": wins,
        "block": threats if len(threats) == 1 and not wins else [],
        "fork": forkers(board, own) if quiet else [],
        "prevention": [
            square for square in empty_squares(board) if fork_looms and _stops_forks(board, square)
        ],
    }
    return labels | {"neutral": sorted(set(empty_squares(board)).difference(*labels.values()))}


def classify(board: Board) -> dict[str, bool]:
    """Whether the board belongs to each class. Classes overlap."""
    own, other = mover(board), opponent(mover(board))
    labels, threats = label_squares(board), finishers(board, other)
    return {
        "has_win": bool(labels["win"]),
        "has_opponent_win": bool(threats),
        "opponent_double_threat": len(threats) > 1,
        "must_block": bool(labels["block"]),
        "has_fork": bool(labels["fork"]),
        "has_fork_prevention": bool(labels["prevention"]),
        "has_opponent_fork": not labels["win"] and not threats and bool(forkers(board, other)),
        "center_own": board[CENTER] == own,
        "center_opponent": board[CENTER] == other,
        "center_empty": board[CENTER] == EMPTY,
    }


@cache
def square_labels() -> Mapping[str, Bools]:
    """For each label, a [627, 9] mask over the canonical boards."""
    rows = [label_squares(tuple(board)) for board in domain().boards.tolist()]
    return _frozen({name: [[s in row[name] for s in range(SQUARES)] for row in rows] for name in LABELS})


@cache
def board_classes() -> Mapping[str, Bools]:
    """For each class, a [627] mask over the canonical boards."""
    rows = [classify(tuple(board)) for board in domain().boards.tolist()]
    return _frozen({name: [row[name] for row in rows] for name in rows[0]})


def _stops_forks(board: Board, square: int) -> bool:
    """After this move the opponent has a reply that does not lose at once, and no such reply forks."""
    own, other = mover(board), opponent(mover(board))
    after = place(board, square, own)
    replies = (place(after, reply, other) for reply in empty_squares(after))
    viable = [reply for reply in replies if not finishers(reply, own)]
    return bool(viable) and all(len(finishers(reply, other)) < 2 for reply in viable)


def _frozen(columns: Mapping[str, list]) -> Mapping[str, Bools]:
    masks = {name: np.array(column) for name, column in columns.items()}
    for mask in masks.values():
        mask.flags.writeable = False  # every caller shares the cached arrays
    return MappingProxyType(masks)
