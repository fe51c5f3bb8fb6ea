"""The kinds of bar chart that the figures use."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.ticker import MaxNLocator

from gramrun.plots import BLUE, INK, ORANGE

Bar = tuple[float, str]  # height and label


def paired_bars(
    axes: Axes, series: Mapping[str, Sequence[float]], colours: tuple[str, str] = (BLUE, ORANGE)
) -> list[BarContainer]:
    """Two named series side by side, at 0, 1, 2 and so on."""
    drawn = [
        axes.bar(np.arange(len(heights)) + offset, heights, 0.38, color=colour, label=label)
        for (label, heights), offset, colour in zip(series.items(), (-0.2, 0.2), colours, strict=True)
    ]
    axes.legend(ncols=2, loc="upper center", fontsize=8, handlelength=1, borderpad=0)
    return drawn


def labelled_pairs(
    axes: Axes, ticks: Sequence[str], series: Mapping[str, Sequence[Bar]], ylabel: str, least_height: float
) -> None:
    """Paired bars that rise from 0, with room above for their labels and the legend."""
    heights = {name: [height for height, _ in bars] for name, bars in series.items()}
    for drawn, bars in zip(paired_bars(axes, heights), series.values(), strict=True):
        axes.bar_label(drawn, [label for _, label in bars], size=7.5)
    axes.set_xticks(range(len(ticks)), ticks)
    tallest = max(least_height, *map(max, heights.values()))
    marks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, tallest)
    axes.set(yticks=marks, ylim=(0, 1.35 * tallest), ylabel=ylabel)


def signed_bars(
    axes: Axes, values: np.ndarray, outlined: int | None, xlabel: str, title: str
) -> BarContainer:
    bars = axes.bar(range(len(values)), values, color=np.where(values >= 0, BLUE, ORANGE))
    if outlined is not None:
        bars[outlined].set(edgecolor=INK, linewidth=1.8)
    axes.axhline(0, color=INK, lw=0.6)
    axes.set_title(title)
    number_axis(axes, len(values), xlabel)
    return bars


def number_axis(axes: Axes, count: int, label: str) -> None:
    ticks = range(0, count, 1 + count // 10)
    axes.set_xticks(ticks, map(str, ticks), size=8)
    axes.set_xlabel(label)
