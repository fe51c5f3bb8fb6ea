"""The figures of `job=c64`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from gramrun.plots import BLUE, INK
from gramrun.report import Figure
from tictacmoe.c64.check import Agreement
from tictacmoe.c64.engine import Engine


def steps_figure(engine: Engine, agreement: Agreement) -> Figure:
    means, worst = agreement.cycles.mean(axis=0), agreement.cycles.max(axis=0)
    drawing, axes = _cycle_axes(height=1 + 0.26 * len(means))
    bars = axes.barh(engine.steps, means, xerr=[np.zeros_like(means), worst - means], color=BLUE, ecolor=INK)
    axes.bar_label(bars, fmt="{:,.0f}", padding=4, fontsize=8)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_xlabel("cycles")
    return Figure("Cycles by stage", "Bars are means; whiskers reach the worst board.", drawing)


def totals_figure(agreement: Agreement) -> Figure:
    drawing, axes = _cycle_axes(height=2.6)
    axes.hist(agreement.totals, bins=40, color=BLUE)
    axes.set(xlabel="cycles from entry to return", ylabel="boards")
    return Figure("Cycles by board", "Zero bytes in an activation skip work.", drawing)


def _cycle_axes(height: float) -> tuple[Drawing, Axes]:
    drawing = Drawing(figsize=(8, height), layout="constrained")
    axes = drawing.subplots()
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    return drawing, axes
