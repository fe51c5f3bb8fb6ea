"""The figures of the paths study, drawn from its saved evidence."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from gramrun.plots import BLUE, GREY, INK, ORANGE
from quantize.fixed import CERTAIN, ONE
from tictacmoe.game import FOLDS
from tictacmoe.studies.baseline import weight_name
from tictacmoe.studies.board_drawing import change_note, draw_board, saved_case
from tictacmoe.studies.charts import number_axis, paired_bars, signed_bars
from tictacmoe.studies.drawing import Plate, draw_absence, panels, place, real
from tictacmoe.studies.evidence import Evidence, Row, Rows

_NO_UNIT = "No unit was selected: too few training boards have a relocation control."


def square_paths(figure: Figure, evidence: Evidence) -> None:
    examples = []
    for choice in evidence["selection.json"]["choices"]:
        squares = evidence["square-support.csv"].where(unit=choice["unit"], label=choice["label"])
        ranked = sorted(_held_out(squares), key=lambda row: row["lane_support"])
        examples += [("most support", ranked[-1]), ("least support", ranked[0])]
    if not examples:
        draw_absence(panels(figure, [1])[0].subplots(), _NO_UNIT)
        return
    for panel, (title, row) in zip(panels(figure, [2.8] * len(examples)), examples, strict=True):
        _one_square(panel, evidence, row, title)


def position_contrasts(figure: Figure, evidence: Evidence) -> None:
    top, bottom = panels(figure, [3.5, 3.5])
    columns = (0.3, 2.8), (3.3, 5.8), (7.4, 11.8)
    target, control, scatter = place(top, *columns)
    contrasts = evidence["contrasts.csv"]
    if contrasts:
        _matched_pair(target, control, evidence, max(_held_out(contrasts), key=_gap))
    else:
        draw_absence(target, "no relocation pair runs a studied unit")
        control.set_axis_off()
    _all_pairs(scatter, evidence)

    rejection, zero_gate, experts = place(bottom, *columns)
    squares = evidence["square-support.csv"]
    rejected = Rows(row for row in squares if row["logit"] < 0 <= row["without_unit"])
    _contrast_case(rejection, evidence, rejected, "needed to reject a square")
    _contrast_case(zero_gate, evidence, squares.where(gate=0), "ran with gate 0")
    _expert_states(experts, Rows(evidence["baseline.json"]["experts"]))


def _held_out(rows: Rows) -> Rows:
    """Examples come from validation and test boards when there are any. Titles name the fold."""
    return Rows(row for row in rows if row["fold"] != "train") or rows


def _one_square(panel: SubFigure, evidence: Evidence, row: Row, title: str) -> None:
    columns = (0.25, 2), (2.6, 3.9), (4.5, 6.9), (7.5, 9.6), (10.25, 11.85)
    board, hidden, weights, paths, logits = place(panel, *columns)
    case, square, lane = saved_case(evidence, row["board"]), row["square"], row["lane"]
    draw_board(board, case, f"{row['unit']} → lane {lane}: {title}", {square: row["label"]}, square)

    expert, unit = row["expert"], row["index"]
    activations = np.array(case["expert_hidden"][case["routes"].index(expert)]) / ONE
    gate = row["gate"] / CERTAIN
    signed_bars(hidden, activations, unit, "unit", f"E{expert} activations\ngate {gate:.3f}")

    lanes = range(evidence["manifest.json"]["model"]["architecture"]["lanes"])
    outgoing = [evidence["weights.csv"].one(weight=weight_name("expert_w2", expert, unit, j)) for j in lanes]
    head = [evidence["weights.csv"].one(weight=weight_name("output.weight", square, j)) for j in lanes]
    values = np.array(
        [[weight["code"] * 2.0 ** weight["exponent"] for weight in side] for side in (outgoing, head)]
    )
    paired_bars(weights, {"unit to lane": values[0], "lane to square": values[1]}, (INK, GREY))
    weights.axvspan(lane - 0.5, lane + 0.5, color=GREY, alpha=0.2, lw=0, zorder=0)
    weights.use_sticky_edges = False
    weights.margins(y=0.3)
    number_axis(weights, len(lanes), "stored weights, by lane")
    weights.set_title(
        "\n".join(_coordinates(side[lane]) for side in (outgoing, head)), size=7.5, parse_math=False
    )

    totals = f"lane {lane}: {real(row['lane_support'])}; all: {real(row['unit_support'])}"
    lane_paths = activations[unit] * gate * values.prod(axis=0)
    signed_bars(paths, lane_paths, lane, "lane", f"paths to square {square}\n{totals}")
    outcomes = [row[name] for name in ("logit", "without_unit", "without_weight")]
    bars = signed_bars(logits, np.array(outcomes) / ONE, None, "", f"logit of square {square}")
    logits.bar_label(bars, [real(outcome) for outcome in outcomes], size=8, padding=1)
    logits.use_sticky_edges = False
    logits.margins(y=0.14)
    logits.set_xticks(range(3), ["intact", "without\nunit", "without\nweight"])


def _coordinates(weight: Row) -> str:
    value = f"{weight['code']}·2^{weight['exponent']}"
    return f"{weight['weight']} = {value} at ${weight['address']:04x}"


def _matched_pair(target: Axes, control: Axes, evidence: Evidence, pair: Row) -> None:
    sides = ((target, "board", "", pair["label"]), (control, "control", "control_", "a mark moved"))
    for axes, board, prefix, kind in sides:
        side = {name: pair[prefix + name] for name in ("square", "logit", "without_unit")}
        heading = f"{kind}: {pair['unit']} = {real(pair[prefix + 'activation'])}"
        _square_story(axes, evidence, side | {"board": pair[board]}, heading, pair[prefix + "support"])


def _contrast_case(axes: Axes, evidence: Evidence, rows: Rows, heading: str) -> None:
    if not rows:
        draw_absence(axes, f"{heading}:\nno such square for a selected unit")
        return
    row = min(_held_out(rows), key=lambda row: row["unit_support"])
    _square_story(axes, evidence, row, f"{row['unit']}: {heading}", row["unit_support"])


def _square_story(axes: Axes, evidence: Evidence, row: Row, heading: str, support: float) -> None:
    notes = {row["square"]: change_note(row["logit"], row["without_unit"])}
    draw_board(axes, saved_case(evidence, row["board"]), heading, notes, row["square"])
    axes.text(1.5, 3.1, f"the unit's support: {real(support)}", ha="center", va="top")


def _all_pairs(axes: Axes, evidence: Evidence) -> None:
    choices = evidence["selection.json"]["choices"]
    if not choices:
        draw_absence(axes, "no unit was selected")
        return
    names, widest = [], 1.0
    for y, (choice, fold) in enumerate(product(choices, FOLDS)):
        rows = evidence["contrasts.csv"].where(unit=choice["unit"], label=choice["label"], fold=fold)
        gaps = np.array([_gap(row) for row in rows]) / ONE
        axes.scatter(gaps, [y] * len(rows), s=26, color=GREY if fold == "train" else BLUE, alpha=0.7, lw=0)
        names.append(f"{choice['unit']} {choice['label']}\n{fold} ({len(rows)})")
        widest = np.abs(gaps).max(initial=widest)
    axes.axvline(0, color=INK, lw=0.6)
    axes.set_xscale("symlog")  # a few large gaps would hide the rest
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(names)), names, size=min(8, 70 / len(names)))
    axes.set(xlim=(-1.5 * widest, 1.5 * widest), ylim=(len(names) - 0.5, -0.5))
    axes.set_title("Every relocation pair of the selected units")
    axes.set_xlabel("centred support at the labelled square, less that at its control")


def _gap(pair: Row) -> float:
    return float(pair["centred_support"] - pair["control_centred_support"])


def _expert_states(axes: Axes, experts: Rows) -> None:
    ran, zero, absent = (np.array(experts.column(name)) for name in ("ran", "zero_gate", "did_not_run"))
    positions = range(len(experts))
    axes.bar(positions, ran - zero, color=BLUE, label="ran, gate above 0")
    axes.bar(positions, zero, bottom=ran - zero, color=ORANGE, label="ran, gate 0")
    axes.bar(positions, absent, bottom=ran, color=GREY, label="did not run")
    number_axis(axes, len(experts), "expert")
    axes.margins(y=0.17)
    axes.legend(ncols=3, loc="upper center", fontsize=8, handlelength=1, borderpad=0)
    axes.set(title="A zero gate is not absence", ylabel="boards")


PLATES = (
    Plate(
        "square-paths",
        "Square paths",
        "For each selected weight, the squares of its label that it supports most and least. A lane path is "
        "activation times gate times two stored weights; the outlined bars are the selected unit and lane.",
        square_paths,
    ),
    Plate(
        "position-contrasts",
        "Position contrasts",
        "The relocation pair with the widest gap in centred support (held out, if any is), beside all pairs "
        "of the selected units; points right of the line favour the label. "
        "A ringed square shows its logit with the unit and without it. "
        "Optimal squares are shaded, and each board is in its own canonical frame.",
        position_contrasts,
    ),
)
