"""The interventions study: lesions, groups, donor patches, and an upstream lesion with restoration."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import get_args

import numpy as np

from tictacmoe.edits import StageEdit, scale
from tictacmoe.game import EMPTY, FOLDS, SQUARES, Bools, domain
from tictacmoe.studies.effects import HELD_OUT, SCOPES, Effect, board_ids, where
from tictacmoe.studies.evidence import Evidence, Row
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.ledger import Ledger, best, group_name
from tictacmoe.studies.matching import Matching
from tictacmoe.studies.plans import InterventionsPlan, Task
from tictacmoe.studies.units import FULL_DOSE, Unit

FILES = (
    "matched-damage.csv",
    "donor-pairs.csv",
    "donor-coverage.csv",
    "restoration.json",
    "counterexamples.json",
)
TASKS = get_args(Task)
DIRECTIONS = ("same", "cross")
DONOR_MEASURES = ("broken", "empty_sets", "changed_sets", "equal_ties")
PATCHED_LOGITS = tuple(f"patched_logit_{square}" for square in range(SQUARES))


@dataclass(frozen=True)
class Components:
    anchor: Unit
    contrast: Unit
    lane: int


def run_interventions(lab: Lab, plan: InterventionsPlan, evidence: Evidence) -> None:
    chosen, selection = select(lab, plan)
    evidence.save("selection.json", selection)
    ledger, matching = Ledger(lab), Matching(lab.baseline, plan.gate_tolerance)
    evidence.save("matched-damage.csv", _lesion_every_unit(ledger, matching, plan.doses))
    for group, dose in product(_groups(lab, plan, chosen), plan.doses):
        if dose < FULL_DOSE:
            ledger.lesion_group(group, dose)
    pairs, coverage = _patch_from_donors(ledger, matching, chosen)
    evidence.save("donor-pairs.csv", pairs)
    evidence.save("donor-coverage.csv", coverage)
    evidence.save("restoration.json", _restore(ledger, chosen))
    roles = {"anchor": (chosen.anchor, plan.anchor_task), "contrast": (chosen.contrast, plan.contrast_task)}
    evidence.save("counterexamples.json", {role: _counterexamples(lab, *roles[role]) for role in roles})
    ledger.save(evidence)


def select(lab: Lab, plan: InterventionsPlan) -> tuple[Components, Row]:
    """Choose, from training boards alone, each component that the plan leaves open."""
    train = where("train")
    anchor_boards, contrast_boards = where("train", plan.anchor_task), where("train", plan.contrast_task)
    leaning = {}  # how much more a unit's loss hurts the contrast task than the anchor task
    for unit in lab.units:
        broken = lab.run(unit.dose(0)).broken
        leaning[unit] = float(broken[contrast_boards].mean() - broken[anchor_boards].mean())

    def candidates(boards: Bools, taken: str | None) -> list[Unit]:
        running = [unit for unit in lab.units if (lab.ran([unit]) & boards).any()]
        return [unit for unit in running if str(unit) != taken] or running  # a lone unit takes both roles

    anchors = candidates(anchor_boards, plan.contrast)
    anchor = min(anchors, key=leaning.__getitem__) if plan.anchor is None else lab.unit(plan.anchor)
    contrasts = candidates(contrast_boards, str(anchor))
    contrast = max(contrasts, key=leaning.__getitem__) if plan.contrast is None else lab.unit(plan.contrast)

    influence = {}
    for lane in range(lab.model.architecture.lanes):
        after = anchor.activation(lab.run(_halve(lane)).after)
        change = abs(after - lab.activation(anchor))[train]  # masked unless it ran both times
        influence[lane] = float(change.mean()) if change.count() else None
    lane = (best(influence) or 0) if plan.lane is None else plan.lane

    return Components(anchor, contrast, lane), {
        "anchor": str(anchor),
        "contrast": str(contrast),
        "lane": lane,
        "roles": {str(contrast): "contrast", str(anchor): "anchor"},
        "fixed_in_advance": [key for key in ("anchor", "contrast", "lane") if getattr(plan, key) is not None],
        "unit_scores": {str(unit): score for unit, score in leaning.items()},
        "lane_scores": list(influence.values()),
    }


def _halve(lane: int) -> StageEdit:
    return scale("norm2_output", 1, 2, at=lane)


def _lesion_every_unit(ledger: Ledger, matching: Matching, doses: Sequence[int]) -> list[Row]:
    rows = []
    for unit, dose in product(ledger.lab.units, doses):
        broken, ran = ledger.lesion(unit, dose).broken, ledger.lab.ran([unit])
        for task, fold in product(TASKS, SCOPES):
            observed, members = ran & where(fold), where(board_class=task)
            head = {"unit": str(unit), "dose": dose, "task": task, "fold": fold}
            rows.append(head | matching.damage(broken, observed & members, observed & ~members))
    return rows


def _groups(lab: Lab, plan: InterventionsPlan, chosen: Components) -> list[tuple[Unit, ...]]:
    if plan.groups is not None:
        return [tuple(map(lab.unit, group)) for group in plan.groups]
    anchor = chosen.anchor
    whole_expert = [unit for unit in lab.units if unit.expert == anchor.expert]
    groups = ([anchor, chosen.contrast], [anchor, lab.next_unit(anchor)], whole_expert)
    # In a very small model some of these coincide, or hold one unit.
    return [group for group in dict.fromkeys(tuple(sorted(set(group))) for group in groups) if len(group) > 1]


def _patch_from_donors(ledger: Ledger, matching: Matching, chosen: Components) -> tuple[list[Row], list[Row]]:
    """Give held-out boards a unit's activation from a matching training board. Gates stay their own."""
    lab, pairs, coverage = ledger.lab, [], []
    units = dict.fromkeys(
        near for unit in (chosen.anchor, chosen.contrast) for near in (unit, lab.next_unit(unit))
    )
    for unit, task, direction in product(units, TASKS, DIRECTIONS):
        members, ran, own = where(board_class=task), lab.ran([unit]), lab.activation(unit)
        donations = [d for d in matching.donors(members, same_class=direction == "same") if ran[d.receiver]]
        values = np.ma.MaskedArray(np.zeros_like(own.data), mask=True)
        values[[d.receiver for d in donations]] = own[[d.donor for d in donations]]
        covered = ~np.ma.getmaskarray(values)
        effect = ledger.run("donor", f"{unit} {task} {direction}", [unit.patch(values)], covered)

        head = {"unit": str(unit), "task": task, "direction": direction}
        for donation in donations:
            board = donation.receiver
            pairs.append(
                head
                | {"fold": FOLDS[domain().folds[board]], "in_task": bool(members[board]), **asdict(donation)}
                | {"own_activation": int(own[board]), "donor_activation": int(values[board])}
                | {name: bool(effect.canonical[name][board]) for name in DONOR_MEASURES}
                | dict(zip(PATCHED_LOGITS, effect.after["logits"][board].tolist(), strict=True))
            )
        for fold, in_task in product(HELD_OUT, (True, False)):
            eligible = ran & where(fold) & (members == in_task)
            counts = effect.count(eligible & covered)
            coverage.append(
                head
                | {
                    "fold": fold,
                    "in_task": in_task,
                    "eligible": int(eligible.sum()),
                    "covered": counts["boards"],
                }
                | {name: counts[name] for name in DONOR_MEASURES}
            )
    return pairs, coverage


def _restore(ledger: Ledger, chosen: Components) -> Row:
    """Halve the upstream lane, then give units back their baseline values. The new routes and gates stay."""
    lab, lesion = ledger.lab, _halve(chosen.lane)
    upstream = ledger.run("upstream", f"norm2_output[{chosen.lane}]", [lesion], where(), FULL_DOSE // 2)
    both = tuple(sorted({chosen.anchor, chosen.contrast}))
    rows, examples = [], []
    for units in dict.fromkeys([(chosen.anchor,), (chosen.contrast,), both]):
        covered = lab.ran(units) & upstream.after.ran[:, [unit.expert for unit in units]].all(axis=1)
        patches = [unit.patch(np.ma.masked_where(~covered, lab.activation(unit))) for unit in units]
        restored = ledger.run("restoration", group_name(units), [lesion, *patches], covered)
        outcomes = {
            "restored": upstream.broken & ~restored.broken,
            "introduced": restored.broken & ~upstream.broken,
        }
        for fold in SCOPES:
            scope = covered & where(fold)
            head = {"units": group_name(units), "fold": fold, "covered": int(scope.sum())}
            failures = {"upstream_broken": int((scope & upstream.broken).sum())}
            rows.append(head | failures | {name: board_ids(mask & scope) for name, mask in outcomes.items()})
        step = Effect(upstream.after, restored.after)
        examples += [
            {"units": group_name(units), **_case(name, mask, step)} for name, mask in outcomes.items()
        ]
    return {"restorations": rows, "examples": examples}


def _counterexamples(lab: Lab, unit: Unit, task: str) -> Row:
    """The boards that speak for "this unit does this task", and the two kinds that speak against it."""
    effect, members = lab.run(unit.dose(0)), where(board_class=task)
    unharmed = lab.ran([unit]) & ~effect.canonical["bad_moves"]
    kinds = {
        "target_broken": members & effect.broken,
        "target_spared": members & unharmed,
        "other_broken": ~members & effect.broken,
    }
    return {
        "unit": str(unit),
        "task": task,
        "cases": [_case(name, mask, effect) for name, mask in kinds.items()],
    }


def _case(name: str, boards: Bools, effect: Effect) -> Row:
    """All the boards of one kind, and the logits of one: the most moved, in the latest fold that has any."""
    ids = board_ids(boards)
    moved = np.abs(effect.shift * (domain().boards == EMPTY)).max(axis=1)
    shown = max(ids, key=lambda board: (domain().folds[board], moved[board]), default=None)
    logits = {"before": effect.before["logits"], "after": effect.after["logits"]}
    example = (
        None if shown is None else {"board": shown} | {key: logits[key][shown].tolist() for key in logits}
    )
    return {"case": name, "boards": ids, "example": example}
