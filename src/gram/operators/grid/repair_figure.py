"""A picture of one grid's trajectory, with the violation map that each step reads."""

import itertools
from collections.abc import Iterable

import matplotlib.figure
import numpy as np
import torch
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gram.operators.base import evaluation_mode
from gram.operators.grid.base import Operator
from gram.problems.problem import Problem
from gram.problems.sudoku import stack_grids
from gram.puzzles.grids import SYMBOLS, get_band_shape
from gram.ruler import CHANNELS, ruler, violation_map
from gramrun.report import Figure

_REPAIR_STEPS = 32
_REPAIR_PANELS = 6
_REPAIR_CANDIDATES = 16 * 9**3  # bounds the work of finding a puzzle to show
_GAP = 1  # blank cells between panels


def draw_repair(operator: Operator, problems: Iterable[Problem], set_name: str) -> Figure:
    trajectory = _find_longest_repair(operator, problems)  # [step, N, N], from the bare clues
    steps = np.unique(np.geomspace(1, len(trajectory), _REPAIR_PANELS).round().astype(int) - 1)
    grids = trajectory[steps]
    maps, conflicts = violation_map(grids, operator.boxes).numpy(), ruler(grids, operator.boxes).tolist()

    # One canvas with the panels side by side: thirty separate axes would take seconds to draw.
    size, pitch, (_, box) = (
        grids.shape[-1],
        grids.shape[-1] + _GAP,
        get_band_shape(grids.shape[-1], operator.boxes),
    )
    shown = [name for name in CHANNELS if operator.boxes or name != "box conflicts"]
    drawing = matplotlib.figure.Figure(figsize=(1.8 * len(steps) + 0.5, 1.8 * (len(shown) + 1) + 0.4))
    axes = drawing.add_axes((0, 0, 1, 1), aspect="equal")
    axes.set_axis_off()
    for column, step in enumerate(steps):
        left = column * pitch
        axes.text(left + size / 2, -0.3, f"step {step}, ruler {conflicts[column]}", ha="center", va="bottom")
        _draw_cells(axes, maps[column, ..., :3].sum(-1) > 0, left, 0, "Reds", 5, box)
        for (row, cell), digit in np.ndenumerate(grids[column].numpy()):
            if digit:
                clue = bool(trajectory[0, row, cell])
                axes.text(
                    left + cell + 0.5, row + 0.55, SYMBOLS[digit], ha="center", va="center", size=80 / size,
                    weight="bold" if clue else "normal", color="black" if clue else "#1558b0",
                )  # fmt: skip
        for row, name in enumerate(shown, 1):
            colours, darkest = ("Greens", size) if name == "candidates" else ("Reds", 3)
            _draw_cells(
                axes, maps[column, ..., CHANNELS.index(name)], left, row * pitch, colours, darkest, box
            )
    for row, name in enumerate(("grid", *shown)):
        axes.text(-0.3, row * pitch + size / 2, name, rotation=90, ha="right", va="center")
    axes.set(xlim=(-size / 5, len(steps) * pitch), ylim=((len(shown) + 1) * pitch, -size / 5))
    ending = (
        "It ends solved." if conflicts[-1] == 0 else f"None of the first few was solved in {steps[-1]} steps."
    )
    caption = (
        f"The greedy trajectory of a puzzle from {set_name}, above the violation map that the next step "
        f"reads. Clues are bold, cells in conflict are shaded, and darker means more. {ending}"
    )
    return Figure("One grid under repair", caption, drawing)


def _find_longest_repair(operator: Operator, problems: Iterable[Problem]) -> torch.Tensor:
    """Of the set's first few puzzles, the trajectory that takes longest to reach a solution."""
    first, *others = itertools.islice(problems, _REPAIR_CANDIDATES // 4**3)
    puzzles = stack_grids([first, *others][: max(1, _REPAIR_CANDIDATES // first.structure.option_count)])
    count, clues = len(puzzles), torch.from_numpy(puzzles).long().to(next(operator.parameters()).device)
    carry, history = operator.init(clues), [clues]
    with torch.no_grad(), evaluation_mode(operator):
        for _ in range(_REPAIR_STEPS):
            carry, _ = operator.step(carry)
            history.append(carry.grid)
    grids = torch.stack(history, 1).cpu()
    solved = ruler(grids[:, 1:].flatten(0, 1), operator.boxes).reshape(count, -1) == 0
    lengths = torch.where(solved.any(1), solved.int().argmax(1) + 1, 0)
    return grids[lengths.argmax(), : 1 + (int(lengths.max()) or _REPAIR_STEPS)]


def _draw_cells(
    axes: Axes, values: NDArray[np.generic], left: int, top: int, colours: str, darkest: int, box: int
) -> None:
    size = len(values)
    extent = (left, left + size, top + size, top)
    axes.imshow(values, cmap=colours, vmin=0, vmax=darkest, extent=extent, interpolation="nearest")
    edges = np.arange(0, size + 1, box)
    axes.vlines(left + edges, top, top + size, "#444", linewidth=0.7)
    axes.hlines(top + edges, left, left + size, "#444", linewidth=0.7)
