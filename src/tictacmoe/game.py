"""The rules, the symmetries and the finite domain. Minimax here supplies targets; it never picks a move.

A board is nine marks, row by row: 0 empty, 1 X (who starts), 2 O. A set of squares is nine booleans.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gramrun.errors import UserError
from quantize.fixed import Ints

Bools = NDArray[np.bool_]
Board = tuple[int, ...]

SQUARES = 9
EMPTY, X, O = 0, 1, 2  # noqa: E741
LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
FOLDS = ("train", "validation", "test")
PLIES = tuple(range(SQUARES))
FOLD_SEED = 1729

# image[i] = board[SYMMETRIES[s][i]]: 0 to 3 clockwise quarter turns, then the same after a left-right mirror.
SYMMETRIES = (
    (0, 1, 2, 3, 4, 5, 6, 7, 8),
    (6, 3, 0, 7, 4, 1, 8, 5, 2),
    (8, 7, 6, 5, 4, 3, 2, 1, 0),
    (2, 5, 8, 1, 4, 7, 0, 3, 6),
    (2, 1, 0, 5, 4, 3, 8, 7, 6),
    (8, 5, 2, 7, 4, 1, 6, 3, 0),
    (6, 7, 8, 3, 4, 5, 0, 1, 2),
    (0, 3, 6, 1, 4, 7, 2, 5, 8),
)


@dataclass(frozen=True, eq=False)
class Domain:
    """Every reachable board with a move to make. The arrays are read-only."""

    boards: Ints  # [627, 9] canonical boards; the row is the board's ID
    optimal: Bools  # [627, 9] moves that keep the minimax value
    plies: Ints  # [627]
    folds: Ints  # [627] index into FOLDS
    raw_boards: Ints  # [4520, 9] in the order that a depth-first walk meets them
    raw_optimal: Bools  # [4520, 9]
    raw_ids: Ints  # [4520] ID of each raw board's canonical form
    raw_symmetries: Ints  # [4520] index of the symmetry that gives that form

    def __post_init__(self) -> None:
        for item in fields(self):
            getattr(self, item.name).flags.writeable = False


@dataclass(frozen=True)
class Selection:
    """The canonical boards that lie in one of `folds` and at one of `plies`."""

    folds: tuple[int, ...] = (0, 1, 2)
    plies: tuple[int, ...] = PLIES

    def __post_init__(self) -> None:
        object.__setattr__(self, "folds", _subset("folds", self.folds, len(FOLDS)))
        object.__setattr__(self, "plies", _subset("plies", self.plies, len(PLIES)))

    def mask(self) -> Bools:
        return np.isin(domain().folds, self.folds) & np.isin(domain().plies, self.plies)


def mover(board: Board) -> int:
    return X if board.count(EMPTY) % 2 else O


def opponent(mark: int) -> int:
    return X + O - mark


def empty_squares(board: Board) -> list[int]:
    return [square for square, mark in enumerate(board) if mark == EMPTY]


def place(board: Board, square: int, mark: int) -> Board:
    return (*board[:square], mark, *board[square + 1 :])


def has_line(board: Board, mark: int) -> bool:
    return any(board[a] == board[b] == board[c] == mark for a, b, c in LINES)


def as_boards(boards: ArrayLike) -> Ints:
    """One board or many, as a checked [N, 9] array. Whether play can reach them is not checked."""
    refusal = UserError("a board is nine integers, row by row: 0 for empty, 1 for X, 2 for O")
    try:
        array = np.atleast_2d(boards)
    except ValueError:  # ragged lists
        raise refusal from None
    if array.shape[1:] != (SQUARES,) or array.dtype.kind not in "iu" or ((array < 0) | (array > O)).any():
        raise refusal
    return array.astype(np.int64)


def board_text(board: Iterable[int]) -> str:
    return "".join(map(str, board))


def canonicalize(boards: Ints) -> tuple[Ints, Ints]:
    """Each board's lexicographically smallest image, and the index of the first symmetry that gives it."""
    images = boards[:, np.array(SYMMETRIES)]  # [N, 8, 9]
    symmetries = _numbers(images).argmin(axis=1)
    return images[np.arange(len(boards)), symmetries], symmetries


def to_original_frame(squares: NDArray[Any], symmetries: Ints) -> NDArray[Any]:
    """Undo `canonicalize` on per-square values [N, 9]."""
    return np.take_along_axis(squares, np.argsort(SYMMETRIES, axis=1)[symmetries], axis=1)


def canonical_ids(boards: ArrayLike) -> Ints:
    """The ID of each board's canonical form, or -1 where the board is illegal or the game is over."""
    return _id_table()[_numbers(as_boards(boards))]


@cache
def domain() -> Domain:
    moves = _solve()
    raw_boards = np.array(list(moves))
    raw_optimal = np.array([[square in best for square in range(SQUARES)] for best in moves.values()])
    images, symmetries = canonicalize(raw_boards)
    ids: dict[int, int] = {}
    raw_ids = np.array([ids.setdefault(number, len(ids)) for number in _numbers(images).tolist()])
    upright = np.flatnonzero(symmetries == 0)  # the identity comes first, so these are the canonical boards
    upright = upright[np.argsort(raw_ids[upright])]
    plies = np.count_nonzero(raw_boards[upright], axis=1)
    return Domain(
        boards=raw_boards[upright],
        optimal=raw_optimal[upright],
        plies=plies,
        folds=_assign_folds(plies),
        raw_boards=raw_boards,
        raw_optimal=raw_optimal,
        raw_ids=raw_ids,
        raw_symmetries=symmetries,
    )


def _solve() -> dict[Board, list[int]]:
    """The optimal moves of every unfinished board, parents before children, squares ascending."""
    moves: dict[Board, list[int]] = {}

    @cache
    def value(board: Board) -> int:  # for the mover: 1 win, 0 draw, -1 loss
        mark = mover(board)
        if has_line(board, opponent(mark)):
            return -1
        if EMPTY not in board:
            return 0
        moves[board] = []  # takes its place in the order before its children do
        outcomes = {square: -value(place(board, square, mark)) for square in empty_squares(board)}
        best = max(outcomes.values())
        moves[board] = [square for square, outcome in outcomes.items() if outcome == best]
        return best

    value((EMPTY,) * SQUARES)
    return moves


def _assign_folds(plies: Ints) -> Ints:
    """About 60% train, 20% validation and 20% test within each ply."""
    generator = np.random.default_rng(FOLD_SEED)
    folds = np.zeros_like(plies)
    for ply in PLIES:
        ids = generator.permutation(np.flatnonzero(plies == ply))
        train = max(1, len(ids) * 3 // 5)
        folds[ids[train:]] = 1
        folds[ids[train + len(ids) // 5 :]] = 2
    return folds


def _numbers(boards: Ints) -> Ints:
    """Boards read as base-3 numbers, which sort as the boards do."""
    return boards @ 3 ** np.arange(SQUARES - 1, -1, -1)


@cache
def _id_table() -> Ints:
    table = np.full(3**SQUARES, -1)
    table[_numbers(domain().raw_boards)] = domain().raw_ids
    return table


def _subset(what: str, chosen: Any, count: int) -> tuple[int, ...]:
    listed = isinstance(chosen, list | tuple | range) and len(chosen) > 0
    if not listed or not all(type(item) is int and 0 <= item < count for item in chosen):
        raise UserError(f"{what} must be a list of one or more numbers from 0 to {count - 1}, not {chosen!r}")
    return tuple(sorted(set(chosen)))
