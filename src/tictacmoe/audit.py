"""Judging a network's logits against minimax, on the canonical boards and on the raw ones."""

from dataclasses import dataclass

import numpy as np

from quantize.fixed import Ints
from tictacmoe.game import EMPTY, Bools, domain
from tictacmoe.wrapper import Decision, decide


@dataclass(frozen=True, eq=False)
class Audit:
    """Each property has one entry per board."""

    decision: Decision
    optimal: Bools  # [N, 9] in the same frame as the decision's sets

    @property
    def set_errors(self) -> Bools:
        return _any_square(self.decision.sets != self.optimal)

    @property
    def empty_sets(self) -> Bools:
        return ~_any_square(self.decision.sets)

    @property
    def bad_moves(self) -> Bools:
        """The set is empty, or the chosen square is not optimal."""
        chosen = self.decision.moves[:, None] == np.arange(self.optimal.shape[1])
        return ~_any_square(chosen & self.optimal)


def audit_canonical(logits: Ints) -> Audit:
    """Judge the 627 canonical boards from their logits [627, 9]."""
    game = domain()
    return Audit(decide(game.boards, np.zeros_like(game.plies), logits), game.optimal)


def audit_raw(logits: Ints) -> Audit:
    """Judge the 4,520 raw boards from the canonical logits [627, 9]. Each breaks ties in its own frame."""
    game = domain()
    return Audit(decide(game.raw_boards, game.raw_symmetries, logits[game.raw_ids]), game.raw_optimal)


def margins(logits: Ints, rows: Bools | slice = slice(None)) -> Ints:
    """For each board, how far any empty square's logit can move before the set is wrong; negative once it is.

    The logits are those of all 627 canonical boards, or of the ones that `rows` picks.
    """
    game = domain()
    room = np.where(game.optimal[rows], logits, -1 - logits)  # 0 is accepted, so -1 is the last rejected
    return room.min(axis=1, where=game.boards[rows] == EMPTY, initial=np.iinfo(np.int64).max)


def _any_square(squares: Bools) -> Bools:
    return np.asarray(squares.any(axis=1))
