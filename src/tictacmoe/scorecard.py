"""How well an integer model plays, split by whether it was trained on the board, and by fold and ply."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gramrun.intervals import Estimate, wilson
from gramrun.report import Table
from tictacmoe.audit import audit_raw
from tictacmoe.evaluator import Trace
from tictacmoe.game import FOLDS, PLIES, Bools, domain
from tictacmoe.model import IntegerModel

INTERVAL_NOTE = (
    "Set accuracy counts canonical boards whose whole set is right, since the raw images of one board are "
    "not independent. Its 95% Wilson interval is given for unseen boards; the other rows are a census."
)


@dataclass(frozen=True)
class Score:
    """The counts for one group of boards. Fields that do not say canonical count raw boards."""

    canonical_boards: int
    canonical_set_errors: int
    boards: int
    set_errors: int
    bad_moves: int
    empty_sets: int

    @property
    def set_accuracy(self) -> Estimate:
        return wilson(1 - self.canonical_set_errors / self.canonical_boards, self.canonical_boards)


class Scorecard:
    def __init__(self, model: IntegerModel, trace: Trace) -> None:
        """`trace` is the model's run on the canonical boards."""
        self.model = model
        self.audit = audit_raw(trace["logits"])
        self.expert_shares = trace.ran[domain().raw_ids].mean(axis=0)
        self.groups = {"all": np.ones(len(trace.boards), dtype=bool)}
        if model.trained_on:
            self.groups |= {"seen": model.trained_on.mask(), "unseen": ~model.trained_on.mask()}

    def totals(self) -> dict[str, Score]:
        return self._scores(self.groups)

    def by_fold(self, group: str) -> dict[str, Score]:
        return self._scores(
            {name: self.groups[group] & (domain().folds == i) for i, name in enumerate(FOLDS)}
        )

    def by_ply(self, group: str) -> dict[str, Score]:
        return self._scores({str(ply): self.groups[group] & (domain().plies == ply) for ply in PLIES})

    def results(self) -> dict[str, Any]:
        model, totals = self.model, self.totals()
        return {
            **asdict(totals["all"]),
            "architecture": asdict(model.architecture),
            "parameters": model.architecture.parameter_count,
            "int8": list(model.int8),
            "trained_on": asdict(model.trained_on) if model.trained_on else None,
            "expert_shares": self.expert_shares.tolist(),
            "groups": {
                group: _plain(group, score)
                | {"by_fold": {name: _plain(group, part) for name, part in self.by_fold(group).items()}}
                | {"by_ply": {name: _plain(group, part) for name, part in self.by_ply(group).items()}}
                for group, score in totals.items()
            },
        }

    def summary_table(self) -> Table:
        rows = [[group, *_cells(group, score)] for group, score in self.totals().items()]
        return Table("Play of the integer model", ["boards", *_COLUMNS], rows)

    def breakdown_tables(self) -> list[Table]:
        return [
            Table(
                f"By {axis}",
                [axis, *_COLUMNS],
                [
                    [name if group == "all" else f"{name}, {group}", *_cells(group, score)]
                    for group in self.exposures
                    for name, score in split(group).items()
                ],
            )
            for axis, split in (("fold", self.by_fold), ("ply", self.by_ply))
        ]

    def notes(self) -> list[str]:
        shape, int8 = self.model.architecture, self.model.int8
        notes = [
            f"{shape.front_end.capitalize()} front end, top {shape.top_k} of {shape.experts} experts, "
            f"{shape.parameter_count:,} parameters, {len(int8)} of {len(shape.matrices)} matrices in int8.",
            f"Share of boards routed to each expert: {', '.join(f'{s:.0%}' for s in self.expert_shares)}.",
        ]
        if not self.model.trained_on:
            return [*notes, "The file does not record its training boards, so none count as seen or unseen."]
        return [*notes, INTERVAL_NOTE] if self.groups["unseen"].any() else notes

    @property
    def exposures(self) -> tuple[str, ...]:
        """The finest groups that split the domain."""
        return ("seen", "unseen") if self.model.trained_on else ("all",)

    def _scores(self, masks: dict[str, Bools]) -> dict[str, Score]:
        """Scores of the groups that have any boards."""
        ids, audit = domain().raw_ids, self.audit
        faults = np.stack([audit.set_errors, audit.bad_moves, audit.empty_sets])  # [3, 4520]
        return {
            name: Score(
                int(mask.sum()),
                len(np.unique(ids[faults[0] & mask[ids]])),
                int(mask[ids].sum()),
                *faults[:, mask[ids]].sum(axis=1).tolist(),
            )
            for name, mask in masks.items()
            if mask.any()
        }


_COLUMNS = ["raw", "set errors", "bad moves", "canonical", "set accuracy"]


def _cells(group: str, score: Score) -> list[str]:
    counts = score.boards, score.set_errors, score.bad_moves, score.canonical_boards
    accuracy = str(score.set_accuracy) if group == "unseen" else f"{score.set_accuracy.value:.3f}"
    return [*(f"{count:,}" for count in counts), accuracy]


def _plain(group: str, score: Score) -> dict[str, Any]:
    accuracy = score.set_accuracy
    interval = {"set_accuracy_interval": [accuracy.low, accuracy.high]} if group == "unseen" else {}
    return asdict(score) | {"set_accuracy": accuracy.value} | interval
