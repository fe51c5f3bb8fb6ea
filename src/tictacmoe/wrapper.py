"""The fixed logic around the network that turns its logits into a move. Nothing here knows good play."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramrun.errors import UserError
from quantize.fixed import Ints
from tictacmoe.edits import Edit
from tictacmoe.evaluator import run
from tictacmoe.game import (
    EMPTY,
    Bools,
    as_boards,
    board_text,
    canonical_ids,
    canonicalize,
    to_original_frame,
)
from tictacmoe.model import IntegerModel

TIE_ORDER = (4, 1, 3, 5, 7, 2, 6, 8, 0)
NO_MOVE = 255


@dataclass(frozen=True, eq=False)
class Decision:
    logits: Ints  # [N, 9] in the canonical frame
    sets: Bools  # [N, 9] accepted squares, in the original frame
    moves: Ints  # [N] in the original frame; NO_MOVE where the set is empty


def decide(boards: Ints, symmetries: Ints, logits: Ints) -> Decision:
    """Accept the empty squares with a logit of 0 or more, and take the first of them in `TIE_ORDER`."""
    sets = to_original_frame(logits >= 0, symmetries) & (boards == EMPTY)
    order = np.array(TIE_ORDER)
    moves = np.where(sets.any(axis=1), order[sets[:, order].argmax(axis=1)], NO_MOVE)
    return Decision(logits, sets, moves)


def play(model: IntegerModel, boards: ArrayLike, edits: Iterable[Edit] = ()) -> Decision:
    """Choose a move on each board, in any orientation. Illegal and finished boards are refused."""
    boards = as_boards(boards)
    if len(unplayable := boards[canonical_ids(boards) < 0]):
        raise UserError(
            f"board {board_text(unplayable[0])} has no move to make: the game is over, or play cannot "
            "reach it (X is 1 and starts; O is 2)"
        )
    canonical, symmetries = canonicalize(boards)
    return decide(boards, symmetries, run(model, canonical, edits)["logits"])
