"""What the figures of several jobs share."""

from matplotlib.axes import Axes

BLUE, ORANGE, GREY, INK = "#2a6fb0", "#d9730d", "#aab2bd", "#1c2430"


def plain_label(text: str) -> str:
    """A user's text for a legend. Matplotlib reads `$` as mathematics, and hides a leading underscore."""
    return " " + text.replace("$", r"\$")


def budget_axes(axes: Axes) -> None:
    """Lay out axes for the share solved within a budget."""
    axes.set(xscale="log", ylim=(0, 1.02), ylabel="share solved")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
