from functools import cache

import numpy as np
import pytest
from tictacmoe_support import random_model

from gramrun.errors import UserError
from tictacmoe.audit import audit_canonical, audit_raw, margins
from tictacmoe.game import SYMMETRIES, Selection, canonical_ids, canonicalize, domain
from tictacmoe.labels import board_classes, label_squares, square_labels
from tictacmoe.loading import load_model
from tictacmoe.wrapper import NO_MOVE, decide, play

MAGIC_SQUARE = (2, 7, 6, 9, 5, 1, 4, 3, 8)


@cache
def pick_15(mine, theirs):
    """The value for the mover of the game of picking three digits that sum to 15: tic-tac-toe in disguise."""
    if any(15 - a - b in theirs - {a, b} for a in theirs for b in theirs - {a}):
        return -1
    return max((-pick_15(theirs, mine | {n}) for n in set(MAGIC_SQUARE) - mine - theirs), default=0)


def test_sizes():
    game = domain()
    assert (len(game.raw_boards), len(game.boards)) == (4520, 627)
    assert np.bincount(game.folds).tolist() == [372, 121, 134]
    assert np.bincount(game.plies).tolist() == [1, 3, 12, 38, 108, 153, 183, 95, 34]


def test_optimal_sets_match_an_isomorphic_game():
    for board, optimal in zip(domain().raw_boards.tolist(), domain().raw_optimal.tolist(), strict=True):
        x, o = (
            frozenset(n for n, m in zip(MAGIC_SQUARE, board, strict=True) if m == mark) for mark in (1, 2)
        )
        mine, theirs = (x, o) if len(x) == len(o) else (o, x)
        value = pick_15(mine, theirs)
        assert optimal == [n not in x | o and -pick_15(theirs, mine | {n}) == value for n in MAGIC_SQUARE]


def test_symmetries_are_clockwise_turns_then_the_same_after_a_mirror():
    grid = np.arange(9).reshape(3, 3)
    images = [np.rot90(start, -turns) for start in (grid, np.fliplr(grid)) for turns in range(4)]
    assert np.array_equal(SYMMETRIES, np.reshape(images, (8, 9)))


def test_the_first_smallest_image_is_canonical():
    game = domain()
    canonical, symmetries = canonicalize(game.raw_boards)
    assert np.array_equal(canonical, game.boards[game.raw_ids])
    for board, symmetry in zip(game.raw_boards.tolist(), symmetries, strict=True):
        images = [[board[square] for square in order] for order in SYMMETRIES]
        assert symmetry == images.index(min(images))


def test_label_and_class_counts():
    totals = {name: mask.sum() for name, mask in square_labels().items()}
    assert totals == {"win": 381, "block": 133, "fork": 35, "prevention": 145, "neutral": 1576}
    assert np.array_equal(sum(square_labels().values()), domain().boards == 0)
    assert board_classes()["has_opponent_fork"].sum() == 54


def test_labels_turn_with_the_board():
    game = domain()
    for row in range(0, 4520, 7):
        order = SYMMETRIES[game.raw_symmetries[row]]
        for name, squares in label_squares(tuple(game.raw_boards[row].tolist())).items():
            assert squares == sorted(
                order[s] for s in np.flatnonzero(square_labels()[name][game.raw_ids[row]])
            )


def test_ties_break_in_the_original_frame():
    board = np.array([[1, 0, 0, 0, 0, 0, 0, 0, 0]])
    _, symmetries = canonicalize(board)  # a half turn
    decision = decide(board, symmetries, np.array([[-1, 0, -1, -1, -1, 9999, -1, -1, 9999]]))
    assert np.flatnonzero(decision.sets).tolist() == [3, 7]  # canonical 8 is taken, and 0 is enough
    assert decision.moves.tolist() == [3]


def test_tie_order():
    logits, moves = np.zeros((1, 9), dtype=np.int64), []
    for _ in range(9):
        moves.append(decide(np.zeros_like(logits), np.array([0]), logits).moves[0])
        logits[0, moves[-1]] = -1
    assert moves == [4, 1, 3, 5, 7, 2, 6, 8, 0]


def test_an_empty_set_is_a_bad_move_and_nothing_fills_in_for_it():
    audit = audit_canonical(np.full((627, 9), -1))
    assert (audit.decision.moves == NO_MOVE).all()
    assert audit.empty_sets.all() and audit.bad_moves.all() and audit.set_errors.all()


def test_margin_is_the_slack_before_a_set_changes():
    logits = np.where(domain().optimal, 5, -6)
    assert (margins(logits) == 5).all()
    for shift, wrong in [(5, False), (-5, False), (6, True), (-6, True)]:
        assert (
            audit_canonical(logits + shift).set_errors.any() == wrong == (margins(logits + shift).min() < 0)
        )


def test_playing_each_raw_board_agrees_with_the_audit():
    model = random_model()
    played = play(model, domain().raw_boards)
    audit = audit_raw(play(model, domain().boards).logits)
    assert np.array_equal(played.moves, audit.decision.moves)
    assert audit.bad_moves.sum() > 1000  # an untrained net gets no help from minimax


def test_the_shipped_model_is_perfect_small_and_int8():
    model = load_model()
    assert np.array_equal(play(model, domain().raw_boards).sets, domain().raw_optimal)
    assert model.architecture.parameter_count <= 1100
    assert model.int8 == model.architecture.matrices


@pytest.mark.parametrize("text", ["200000000", "110000000", "111220000", "112221121"])
def test_illegal_and_finished_boards_are_refused(text):
    board = [int(mark) for mark in text]
    assert canonical_ids(board).tolist() == [-1]
    with pytest.raises(UserError, match=text):
        play(random_model(), board)


@pytest.mark.parametrize(
    "board", [[0] * 8, [3] + [0] * 8, [-1] + [0] * 8, [0.0] * 9, "000000000", [[0] * 9, [0]]]
)
def test_what_is_not_a_board_is_refused(board):
    with pytest.raises(UserError, match="nine integers"):
        play(random_model(), board)


def test_a_selection_needs_both_fold_and_ply():
    assert Selection(folds=(0,), plies=(3, 2)).mask().sum() == 7 + 22
