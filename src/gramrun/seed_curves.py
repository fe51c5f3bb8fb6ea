"""Curves of a sweep: a line for each group's mean over its seeds, in a band from the least to the most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.figure
import numpy as np
from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

from gramrun.plots import budget_axes, plain_label
from gramrun.report import Figure

_POINTS = 200  # a longer log is averaged down to this many
_STYLES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Curve:
    title: str
    x_label: str
    points: Sequence[tuple[float, float]]  # in rising order
    budget: bool = False  # a share against a budget, which gets a logarithmic axis


def logged_curves(folder: Path, titles: Mapping[str, str]) -> list[Curve]:
    """Those of these TensorBoard tags that the run in `folder` logged."""
    if not (folder / "tensorboard").is_dir():
        return []
    events = EventAccumulator(str(folder / "tensorboard"), {SCALARS: 0}).Reload()
    curves = []
    for tag in (tag for tag in titles if tag in events.Tags()[SCALARS] and events.Scalars(tag)):
        points = np.array(sorted({event.step: event.value for event in events.Scalars(tag)}.items()))
        means = [tuple(part.mean(0)) for part in np.array_split(points, min(len(points), _POINTS))]
        curves.append(Curve(titles[tag], "training step", means))
    return curves


def seed_figure(curves: Sequence[tuple[str, Curve]]) -> Figure:
    """From curves of one title, each with the name of its group."""
    drawing = matplotlib.figure.Figure(figsize=(9, 4), layout="constrained")
    axes, first = drawing.subplots(), curves[0][1]
    for index, group in enumerate(dict.fromkeys(group for group, _ in curves)):
        seeds = [np.transpose(curve.points) for name, curve in curves if name == group]
        xs = np.unique(np.concatenate([x for x, _ in seeds]))
        # A run that stopped early keeps its last value.
        ys = np.array([np.interp(xs, x, y) for x, y in seeds])
        colour, style = f"C{index % 10}", _STYLES[index // 10 % len(_STYLES)]
        marker = "o" if len(xs) == 1 else None
        axes.plot(xs, ys.mean(0), color=colour, linestyle=style, marker=marker, label=plain_label(group))
        axes.fill_between(xs, ys.min(0), ys.max(0), color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel=first.x_label)
    if first.budget:
        budget_axes(axes)
    axes.grid(alpha=0.3)
    drawing.legend(loc="outside right upper", fontsize="small")
    return Figure(first.title, "Lines are means over seeds, and bands span the seeds.", drawing)
