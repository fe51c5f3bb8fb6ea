"""The paths study: which units and weights carry support to labelled squares, and what their loss does."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from tictacmoe.edits import scale
from tictacmoe.game import EMPTY, FOLDS, Bools, domain
from tictacmoe.labels import LABELS, square_labels
from tictacmoe.studies.baseline import weight_name
from tictacmoe.studies.effects import SCOPES, Effect, where
from tictacmoe.studies.evidence import Evidence, Row
from tictacmoe.studies.expansion import centred
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.ledger import Ledger, best, group_name
from tictacmoe.studies.matching import Matching, Relocation
from tictacmoe.studies.plans import Label, PathsPlan
from tictacmoe.studies.units import FULL_DOSE, Unit

FILES = (
    "relocations.csv",
    "unit-support.csv",
    "square-effects.csv",
    "square-support.csv",
    "contrasts.csv",
    "amplitude-control.json",
)
TARGET_LABELS = get_args(Label)


@dataclass(frozen=True)
class Choice:
    label: str
    unit: Unit
    lane: int
    control_lane: int


class Pairs:
    """Relocation pairs, as indices into per-square arrays [627, 9]."""

    def __init__(self, relocations: Sequence[Relocation]) -> None:
        self._labels = np.array([pair.label for pair in relocations], dtype=str)
        places = [(pair.board, pair.square, pair.control, pair.control_square) for pair in relocations]
        self._places = np.array(places, dtype=int).reshape(-1, 4)

    def values(self, squares: NDArray[Any], label: str, boards: Bools) -> tuple[NDArray[Any], NDArray[Any]]:
        """At the labelled squares of these boards, and at their controls (same fold, same routes)."""
        board, square, control, control_square = self._places[
            (self._labels == label) & boards[self._places[:, 0]]
        ].T
        return squares[board, square], squares[control, control_square]


def run_paths(lab: Lab, plan: PathsPlan, evidence: Evidence) -> None:
    matching = Matching(lab.baseline, plan.gate_tolerance)
    relocations = [pair for label in TARGET_LABELS for pair in matching.relocations(label)]
    evidence.save("relocations.csv", [_describe(pair) for pair in relocations])
    pairs = Pairs(relocations)
    choices, selection = select(lab, plan, pairs)
    evidence.save("selection.json", selection)
    evidence.save(
        "unit-support.csv", [row for unit in lab.units for row in _support(lab, unit, pairs, SCOPES)]
    )

    selected = [choice.unit for choice in choices]
    units = list(dict.fromkeys([*selected, *map(lab.unit, plan.hints), *map(lab.next_unit, selected)]))
    ledger = Ledger(lab)
    rows: list[Row] = []

    def note(kind: str, target: str, dose: int, effect: Effect, observed: Bools) -> None:
        head = {"kind": kind, "target": target, "dose": dose}
        rows.extend(head | row for row in _square_effects(effect, observed, pairs))

    for dose in plan.doses:
        for unit in units:
            note("unit", str(unit), dose, ledger.lesion(unit, dose), lab.ran([unit]))
        if len(selected) > 1:
            note("group", group_name(selected), dose, ledger.lesion_group(selected, dose), lab.ran(selected))
        for choice in choices:
            for lane in (choice.lane, choice.control_lane):
                name, ran = _weight(choice.unit, lane), lab.ran([choice.unit])
                edit = lab.dose_weight(choice.unit, lane, dose)
                note("weight", name, dose, ledger.run("weight", name, [edit], ran, dose), ran)
    # Halving the logits moves them all and changes no decision: the yardstick for shifts in a logit.
    halved = lab.run(scale("logits", 1, 2))
    note("amplitude", "logits", FULL_DOSE // 2, halved, where())

    evidence.save("amplitude-control.json", {"canonical": halved.count(), "raw": halved.count(raw=True)})
    evidence.save("square-effects.csv", rows)
    evidence.save("square-support.csv", [row for choice in choices for row in _square_support(lab, choice)])
    evidence.save("contrasts.csv", [row for unit in units for row in _contrasts(lab, unit, relocations)])
    ledger.save(evidence)


def select(lab: Lab, plan: PathsPlan, pairs: Pairs) -> tuple[list[Choice], Row]:
    """For each label, from training boards alone: a unit not yet taken, then its strongest lane."""
    screen = {unit: _support(lab, unit, pairs, ["train"]) for unit in lab.units}
    choices: list[Choice] = []
    records: list[Row] = []
    for label in plan.labels:
        unit = best(
            {
                unit: row["matched_gap"]
                for unit, rows in screen.items()
                for row in rows
                if row["label"] == label and row["pairs"] >= plan.min_cases
                if all(unit != choice.unit for choice in choices)
            }
        )
        if unit is None:
            continue
        squares = square_labels()[label] & where("train")[:, None]
        lanes = range(lab.model.architecture.lanes)
        strengths = [float(abs(lab.expansion.support(unit, lane)[squares]).mean()) for lane in lanes]
        lane = int(np.argmax(strengths))
        choices.append(choice := Choice(label, unit, lane, (lane + 1) % len(lanes)))
        records.append(
            {
                "label": label,
                "unit": str(unit),
                "control_unit": str(lab.next_unit(unit)),
                "lane": lane,
                "weight": _weight(unit, lane),
                "control_weight": _weight(unit, choice.control_lane),
                "lane_scores": strengths,
            }
        )
    roles = {record[part]: "control" for record in records for part in ("control_unit", "control_weight")}
    roles |= dict.fromkeys(plan.hints, "hint")
    roles |= {record[part]: record["label"] for record in records for part in ("unit", "weight")}
    return choices, {"choices": records, "roles": roles}


def _support(lab: Lab, unit: Unit, pairs: Pairs, folds: Sequence[str]) -> list[Row]:
    """A unit's mean support for each label where it ran, and by how much that beats matched controls."""
    support, ran, rows = lab.expansion.support(unit).filled(0), lab.ran([unit]), []
    relative = centred(support)
    for label, fold in product(LABELS, folds):
        observed = ran & where(fold)
        squares = square_labels()[label] & observed[:, None]
        target, control = pairs.values(relative, label, observed)
        rows.append(
            {
                "unit": str(unit),
                "label": label,
                "fold": fold,
                "squares": int(squares.sum()),
                "mean_support": _mean(support[squares]),
                "mean_centred_support": _mean(relative[squares]),
                "pairs": len(target),
                "matched_gap": _mean(target - control),
            }
        )
    return rows


def _square_effects(effect: Effect, observed: Bools, pairs: Pairs) -> list[Row]:
    before, after = effect.before["logits"] >= 0, effect.after["logits"] >= 0
    shift, rows = effect.shift, []
    relative = centred(shift)
    for label, fold in product(LABELS, SCOPES):
        boards = observed & where(fold)
        squares = square_labels()[label] & boards[:, None]
        target_flips, control_flips = pairs.values(before != after, label, boards)
        rows.append(
            {
                "label": label,
                "fold": fold,
                "squares": int(squares.sum()),
                "dropped": int((before & ~after)[squares].sum()),
                "added": int((after & ~before)[squares].sum()),
                "mean_shift": _mean(shift[squares]),
                "mean_centred_shift": _mean(relative[squares]),
                "pairs": len(target_flips),
                "target_flips": int(target_flips.sum()),
                "control_flips": int(control_flips.sum()),
                "matched_gap": _mean(np.subtract(*pairs.values(relative, label, boards))),
            }
        )
    return rows


def _square_support(lab: Lab, choice: Choice) -> list[Row]:
    """Every empty square that the chosen unit reaches: its examples and counterexamples alike."""
    unit, lane = choice.unit, choice.lane
    columns = {
        "unit_support": lab.expansion.support(unit).filled(0),
        "lane_support": lab.expansion.support(unit, lane).filled(0),
        "logit": lab.baseline["logits"],
        "without_unit": lab.run(unit.dose(0)).after["logits"],
        "without_weight": lab.run(lab.dose_weight(unit, lane, 0)).after["logits"],
    }
    gates = lab.gate(unit)
    return [
        {"unit": str(unit), **asdict(unit), "lane": lane}
        | {"board": board, "square": square, "fold": _fold(board)}
        | {"label": next(name for name, mask in square_labels().items() if mask[board, square])}
        | {"gate": int(gates[board])}
        | {name: values[board, square].item() for name, values in columns.items()}
        for board, square in np.argwhere((domain().boards == EMPTY) & lab.ran([unit])[:, None]).tolist()
    ]


def _contrasts(lab: Lab, unit: Unit, relocations: Sequence[Relocation]) -> list[Row]:
    """One unit on both sides of each relocation pair that it runs on."""
    support, ran = lab.expansion.support(unit).filled(0), lab.ran([unit])
    columns = {
        "activation": np.broadcast_to(lab.activation(unit).filled(0)[:, None], support.shape),
        "support": support,
        "centred_support": centred(support),
        "logit": lab.baseline["logits"],
        "without_unit": lab.run(unit.dose(0)).after["logits"],
    }
    return [
        {"unit": str(unit), **_describe(pair)}
        | {name: values[pair.board, pair.square].item() for name, values in columns.items()}
        | {
            f"control_{name}": values[pair.control, pair.control_square].item()
            for name, values in columns.items()
        }
        for pair in relocations
        if ran[pair.board]
    ]


def _describe(pair: Relocation) -> Row:
    return {"fold": _fold(pair.board), **asdict(pair)}


def _fold(board: int) -> str:
    return FOLDS[domain().folds[board]]


def _weight(unit: Unit, lane: int) -> str:
    return weight_name("expert_w2", unit.expert, unit.index, lane)


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if values.size else None
