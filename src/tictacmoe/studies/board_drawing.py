"""Boards in a figure, with the logits that an edit moved. A `case` is a board from cases.json."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gramrun.plots import GREY, INK
from tictacmoe.studies.drawing import real
from tictacmoe.studies.evidence import Evidence, Row

_OPTIMAL, _OCCUPIED = "#d6e6f7", "#eef0f3"


def draw_board(
    axes: Axes, case: Row, heading: str, notes: Mapping[int, str], ringed: int | None = None
) -> None:
    """Optimal squares are shaded, and `notes` go on empty ones."""
    for square, mark in enumerate(case["marks"]):
        y, x = divmod(square, 3)
        fill = _OPTIMAL if square in case["optimal"] else "white" if mark == "." else _OCCUPIED
        axes.add_patch(Rectangle((x, y), 1, 1, facecolor=fill, edgecolor=GREY))
        text, size = (notes.get(square, ""), 8) if mark == "." else (mark, 16)
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=size, color=INK)
        if square == ringed:
            axes.add_patch(
                Rectangle((x + 0.04, y + 0.04), 0.92, 0.92, fill=False, edgecolor=INK, lw=2, zorder=2)
            )
    axes.set(xlim=(-0.02, 3.02), ylim=(3.02, -0.02), aspect="equal")
    axes.set_axis_off()
    mover = "X" if case["marks"].count(".") % 2 else "O"
    axes.set_title(f"{heading}\nboard {case['id']} ({case['fold']}), {mover} to move", size=9)


def draw_changes(axes: Axes, case: Row, heading: str, before: Sequence[int], after: Sequence[int]) -> None:
    draw_board(axes, case, heading, dict(enumerate(map(change_note, before, after, strict=True))))


def change_note(before: int, after: int) -> str:
    return f"{real(before)}\n↓\n{real(after)}"


def saved_case(evidence: Evidence, board: int) -> Row:
    case: Row = evidence["cases.json"]["boards"][board]
    return case
