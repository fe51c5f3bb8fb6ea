"""What an intervention did to play, and how to count it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gramrun.errors import UserError
from quantize.fixed import Ints, peak
from tictacmoe.audit import Audit, audit_canonical, audit_raw
from tictacmoe.evaluator import Trace
from tictacmoe.game import FOLDS, Bools, domain
from tictacmoe.labels import board_classes

ALL = "all"
SCOPES = (*FOLDS, ALL)
HELD_OUT = FOLDS[1:]


def where(fold: str = ALL, board_class: str = ALL) -> Bools:
    """[627]: the canonical boards that lie in a fold and belong to a class."""
    folds, classes = domain().folds, board_classes()
    for name, choices in ((fold, SCOPES), (board_class, (*classes, ALL))):
        if name not in choices:
            raise UserError(f"cannot select boards by {name!r}; choose from {', '.join(choices)}")
    in_fold = np.ones(len(folds), dtype=bool) if fold == ALL else folds == FOLDS.index(fold)
    return in_fold if board_class == ALL else in_fold & classes[board_class]


class Effect:
    """An edited pass over the 627 canonical boards, beside the pass that it is compared with."""

    def __init__(self, before: Trace, after: Trace) -> None:
        self.before, self.after = before, after

    @property
    def shift(self) -> Ints:
        """[627, 9]: the change in each logit."""
        return self.after["logits"] - self.before["logits"]

    @property
    def broken(self) -> Bools:
        """[627]: the move was good and is now bad. A model's own mistakes are not the edit's doing."""
        return self.canonical["broken"]

    @cached_property
    def canonical(self) -> dict[str, Bools]:
        """Each measure, as a [627] mask."""
        audits = audit_canonical(self.before["logits"]), audit_canonical(self.after["logits"])
        return _play_changes(*audits) | self._routing_changes

    @cached_property
    def raw(self) -> dict[str, Bools]:
        """Each measure, as a [4520] mask. Every raw board is decided again, since ties break in its frame."""
        audits = audit_raw(self.before["logits"]), audit_raw(self.after["logits"])
        routing = {name: mask[domain().raw_ids] for name, mask in self._routing_changes.items()}
        return _play_changes(*audits) | routing

    def count(self, boards: Bools | None = None, *, raw: bool = False) -> dict[str, int]:
        """Each measure among a [627] mask of boards, or their raw copies. "boards" is the denominator."""
        chosen = _mask(boards)
        if raw:
            chosen = chosen.take(domain().raw_ids)
        measures = {"boards": chosen} | (self.raw if raw else self.canonical)
        return {name: int(np.count_nonzero(mask & chosen)) for name, mask in measures.items()}

    @cached_property
    def _routing_changes(self) -> dict[str, Bools]:
        return {
            "route_changes": (self.before["routes"] != self.after["routes"]).any(axis=1),
            "membership_changes": (self.before.ran != self.after.ran).any(axis=1),
            "gate_changes": (self.before["gates"] != self.after["gates"]).any(axis=1),
        }


def interaction(joint: Effect, singles: Sequence[Effect], boards: Bools | None = None) -> dict:
    """How edits made together differ from the same edits made one at a time. Lists hold board IDs."""
    chosen = _mask(boards)
    union = chosen & np.any([single.broken for single in singles], axis=0)
    together = chosen & joint.broken
    return {
        "boards": int(chosen.sum()),
        "union": int(union.sum()),
        "joint": int(together.sum()),
        "rescued": board_ids(union & ~together),
        "new": board_ids(together & ~union),
        "non_additivity": peak((joint.shift - sum(single.shift for single in singles))[chosen]),
    }


def board_ids(mask: Bools) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _mask(boards: Bools | None) -> Bools:
    if boards is None:
        return np.ones(len(domain().boards), dtype=bool)
    mask = np.asarray(boards)
    if mask.dtype != bool or mask.shape != domain().folds.shape:  # IDs would be counted wrongly, in silence
        raise UserError('boards must be True or False for each canonical board, as where("test") gives')
    return mask


def _play_changes(before: Audit, after: Audit) -> dict[str, Bools]:
    was_bad, bad, empty = before.bad_moves, after.bad_moves, after.empty_sets
    changed = (before.decision.sets != after.decision.sets).any(axis=1)
    return {
        "bad_moves": bad,
        "empty_sets": empty,
        "wrong_moves": bad & ~empty,
        "broken": bad & ~was_bad,
        "repaired": was_bad & ~bad,
        "changed_sets": changed,
        "harmless_changes": changed & ~bad,
        "equal_ties": (before.decision.moves != after.decision.moves) & ~was_bad & ~bad,
    }
