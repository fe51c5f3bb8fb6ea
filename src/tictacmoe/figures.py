"""The figures of `job=tictacmoe`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from gramrun.plots import BLUE, INK, ORANGE
from gramrun.report import Figure
from quantize.fixed import ONE
from tictacmoe.audit import margins
from tictacmoe.evaluator import Trace
from tictacmoe.game import PLIES, domain
from tictacmoe.scorecard import Scorecard

_COLOURS = {"all": BLUE, "seen": BLUE, "unseen": ORANGE}


def margin_figure(card: Scorecard, trace: Trace) -> Figure:
    axes = _axes_by_ply()
    plies, room = domain().plies, margins(trace["logits"]) / ONE
    spread = np.random.default_rng(0).uniform(-0.3, 0.3, len(plies))
    for group in card.exposures:
        if (mask := card.groups[group]).any():
            label = f"{group} ({mask.sum()})"
            axes.scatter((plies + spread)[mask], room[mask], s=12, lw=0, color=_COLOURS[group], label=label)
    axes.axhline(0, color=INK, lw=1)
    axes.set_yscale("asinh")
    low, high = axes.get_ylim()
    ticks = [
        tick for tick in (-1000, -100, -30, -10, -3, -1, 0, 1, 3, 10, 30, 100, 1000) if low <= tick <= high
    ]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set_ylabel("margin (1 = 2,048 in Q11)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    caption = (
        "A dot for each canonical board: the distance from its least certain empty square to the threshold. "
        "A board below the line has a wrong set."
    )
    return _figure("Margins", caption, axes)


def routing_figure(trace: Trace) -> Figure:
    axes = _axes_by_ply()
    ran = trace.ran
    shares = np.array([ran[domain().plies == ply].mean(axis=0) for ply in PLIES]).T  # [E, ply]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (expert, ply), share in np.ndenumerate(shares):
        axes.text(ply, expert, f"{share:.0%}", ha="center", va="center", color="w" if share > 0.6 else "k")
    axes.set_yticks(range(len(shares)))
    axes.set_ylabel("expert")
    return _figure("Routing", "The share of each ply's canonical boards on which an expert runs.", axes)


def _axes_by_ply() -> Axes:
    axes = Drawing(figsize=(8, 3.6), layout="constrained").add_subplot()
    axes.set_xticks(PLIES)
    axes.set_xlabel("ply (marks on the board)")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _figure(title: str, caption: str, axes: Axes) -> Figure:
    assert isinstance(axes.figure, Drawing)
    return Figure(title, caption, axes.figure)
