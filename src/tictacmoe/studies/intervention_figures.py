"""The figures of the interventions study, drawn from its saved evidence."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gramrun.plots import BLUE, GREY, ORANGE
from tictacmoe.game import FOLDS
from tictacmoe.studies.board_drawing import draw_board, draw_changes, saved_case
from tictacmoe.studies.charts import Bar, labelled_pairs
from tictacmoe.studies.drawing import Plate, draw_absence, panels, place, real
from tictacmoe.studies.effects import ALL, HELD_OUT, SCOPES
from tictacmoe.studies.evidence import Evidence, Row, Rows
from tictacmoe.studies.findings import whole_domain
from tictacmoe.studies.interventions import PATCHED_LOGITS
from tictacmoe.studies.units import FULL_DOSE

_ROLES = {"anchor": BLUE, "contrast": ORANGE}
_MOST_UNITS = 16  # in the heat map; more would be unreadable
_LEAST_PERCENT = 50  # on an axis, so that a small share looks small and panels compare


def necessity_in_context(figure: Figure, evidence: Evidence) -> None:
    top, *rows = panels(figure, [3.9, 3.1, 3.1])
    doses, classes = place(top, (0.7, 3.5), (5.1, 11.9))
    _dose_response(doses, evidence)
    _damage_by_task(classes, evidence)
    for row, role in zip(rows, _ROLES, strict=True):
        record = evidence["counterexamples.json"][role]
        unit, task = record["unit"], record["task"]
        bars, *boards = place(row, (0.7, 4.6), (4.9, 7), (7.35, 9.45), (9.8, 11.9))
        _matched_damage(bars, evidence["matched-damage.csv"].where(unit=unit, task=task, dose=0), task)
        bars.set_title(f"{unit} ({role}) silenced: boards that have a match")
        titles = ("in the task, broken", "in the task, unharmed", "outside it, broken")
        for axes, case, title in zip(boards, record["cases"], titles, strict=True):
            _example(axes, evidence, case, title)


def patch_and_restoration(figure: Figure, evidence: Evidence) -> None:
    top, middle, bottom = panels(figure, [3.2, 3.2, 3.3])
    for axes, fold in zip(place(top, (0.7, 5.9), (6.7, 11.9)), HELD_OUT, strict=True):
        _donor_damage(axes, evidence["donor-coverage.csv"].where(fold=fold, in_task=1))
        axes.set_title(f"Donor patches into {fold} boards of a task")
    rerouting, restoration = place(middle, (1.6, 5.9), (6.7, 11.9))
    _rerouting(rerouting, whole_domain(evidence).one(kind="upstream"))
    _restoration(restoration, Rows(evidence["restoration.json"]["restorations"]).where(fold=ALL))

    donor, receiver, *boards = place(bottom, (0.7, 3), (3.6, 5.9), (6.7, 9), (9.6, 11.9))
    _donation(donor, receiver, evidence)
    anchor = evidence["selection.json"]["anchor"]
    cases = Rows(evidence["restoration.json"]["examples"]).where(units=anchor)
    for axes, case, verb in zip(boards, cases, ("repaired", "broken"), strict=True):
        _example(axes, evidence, case, f"{verb} by restoring {anchor}")


def _dose_response(axes: Axes, evidence: Evidence) -> None:
    lesions = whole_domain(evidence).where(kind="unit")
    roles = {evidence["selection.json"][role]: role for role in _ROLES}
    for unit in lesions.distinct("target"):
        rows = lesions.where(target=unit)
        doses, broken = rows.column("dose"), rows.column("broken")
        if role := roles.get(unit):
            axes.plot(doses, broken, "o-", color=_ROLES[role], label=f"{unit} ({role})", zorder=3)
        else:
            axes.plot(doses, broken, ".-", color=GREY, lw=0.7, ms=3)
    axes.set_xticks(doses, [f"{dose}/{FULL_DOSE}" for dose in doses])
    axes.set(title="Every unit, by dose", xlabel="activation that remains")
    axes.set_ylabel(f"broken boards, of {lesions[0]['boards']}")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()


def _damage_by_task(axes: Axes, evidence: Evidence) -> None:
    rows = evidence["matched-damage.csv"].where(dose=0, fold=ALL)
    units, tasks = rows.distinct("unit"), rows.distinct("task")
    worst = sorted(units, key=lambda unit: -rows.where(unit=unit).total("targets_broken"))[:_MOST_UNITS]
    shown = [unit for unit in units if unit in worst]
    shares = np.full((len(tasks), len(shown)), np.nan)
    for y, x in np.ndindex(shares.shape):
        row = rows.one(task=tasks[y], unit=shown[x])
        if row["targets"]:
            shares[y, x] = row["targets_broken"] / row["targets"]
        text = f"{row['targets_broken']}\nof {row['targets']}" if row["targets"] else "not\nrun"
        axes.text(x, y, text, ha="center", va="center", size=7, color="w" if shares[y, x] > 0.6 else "k")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(shown)), shown, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(tasks)), tasks)
    which = "Each unit" if shown == units else f"The {len(shown)} most damaging of {len(units)} units"
    axes.set_title(f"{which} silenced: broken boards, of those that it runs on (all folds)")


def _matched_damage(axes: Axes, rows: Rows, task: str) -> None:
    folds = [rows.one(fold=fold) for fold in SCOPES]
    targets = [_share(row["covered_broken"], row["covered"]) for row in folds]
    controls = [
        (100 * row["control_rate"], f"{row['control_rate']:.0%}\nn={row['controls']}")
        if row["covered"]
        else (0, "")
        for row in folds
    ]
    ticks = [f"{row['fold']}\n{row['covered']} of {row['targets']}" for row in folds]
    labelled_pairs(axes, ticks, {task: targets, "matched controls": controls}, "broken (%)", _LEAST_PERCENT)


def _donor_damage(axes: Axes, rows: Rows) -> None:
    units, series = rows.distinct("unit"), {}
    for direction in rows.distinct("direction"):
        patches = [rows.where(unit=unit, direction=direction) for unit in units]
        series[f"{direction}-class donor"] = [_share(p.total("broken"), p.total("covered")) for p in patches]
    labelled_pairs(axes, units, series, "broken (%)", _LEAST_PERCENT)


def _rerouting(axes: Axes, row: Row) -> None:
    measures = (
        "gate_changes",
        "route_changes",
        "membership_changes",
        "changed_sets",
        "broken",
        "equal_ties",
    )
    bars = axes.barh(
        [name.replace("_", " ") for name in measures], [row[name] for name in measures], color=GREY
    )
    axes.bar_label(bars, padding=2)
    axes.invert_yaxis()
    axes.set(title=f"Halving {row['target']} (all folds)", xlabel=f"boards, of {row['boards']}")
    axes.set_xlim(0, row["boards"] * 1.08)


def _restoration(axes: Axes, rows: Rows) -> None:
    series = {
        label: [(len(ids), str(len(ids))) for ids in rows.column(outcome)]
        for label, outcome in (("repaired", "restored"), ("newly broken", "introduced"))
    }
    ticks = [f"{row['units']}\n{row['upstream_broken']} of {row['covered']} were broken" for row in rows]
    labelled_pairs(axes, ticks, series, "boards", least_height=4)
    axes.set_title("Then restoring units, where they still run (all folds)")


def _donation(donor: Axes, receiver: Axes, evidence: Evidence) -> None:
    """The patch that says most against transfer: harmful, same-class, in the latest fold, and largest."""
    pairs = evidence["donor-pairs.csv"].where(in_task=1)
    if not pairs:
        draw_absence(donor, "no board of a task has a donor")
        receiver.set_axis_off()
        return
    pair = min(
        pairs,
        key=lambda row: (
            -row["broken"],
            row["direction"] != "same",
            -FOLDS.index(row["fold"]),
            -abs(row["donor_activation"] - row["own_activation"]),
        ),
    )
    given, own = real(pair["donor_activation"]), real(pair["own_activation"])
    heading = f"{pair['direction']}-class donor of {pair['unit']}, {pair['task']}"
    draw_board(donor, saved_case(evidence, pair["donor"]), heading, {})
    case, outcome = saved_case(evidence, pair["receiver"]), "broken" if pair["broken"] else "not broken"
    heading = f"receiver, {outcome}: {own} → {given}"
    draw_changes(receiver, case, heading, case["logits"], [pair[name] for name in PATCHED_LOGITS])


def _example(axes: Axes, evidence: Evidence, kind: Row, title: str) -> None:
    if example := kind["example"]:
        heading = f"{title} ({len(kind['boards'])} in all)"
        draw_changes(
            axes, saved_case(evidence, example["board"]), heading, example["before"], example["after"]
        )
    else:
        draw_absence(axes, f"{title}:\nno such board")


def _share(count: int, total: int) -> Bar:
    return (100 * count / total, f"{count}/{total}") if total else (0, "no\nmatch")


PLATES = (
    Plate(
        "necessity-context",
        "Necessity in context",
        "Counts are of canonical boards. Under each pair of bars is how many of the task's boards have a "
        "match; a fold's matches lie within it, while the last pair may cross folds. Each board shown is the "
        "most moved of its kind, from the latest fold: optimal squares are shaded, and logits are given "
        "before and after the unit is silenced.",
        necessity_in_context,
    ),
    Plate(
        "patch-and-restoration",
        "Patch and restoration",
        "Donor bars pool the four tasks. The first two boards are a donor and its receiver, with the "
        "activation and the logits before and after the patch; a harmful patch is shown if there is one. "
        "The last two show logits under the upstream lesion, then with the unit restored.",
        patch_and_restoration,
    ),
)
