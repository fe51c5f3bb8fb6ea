"""What the figures share: colours, layout, and files with the same bytes on every run."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from gramrun.plots import INK
from quantize.fixed import ONE
from tictacmoe.studies.evidence import Evidence

FORMATS = ("png", "svg")
WIDTH = 12  # inches

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 120,
    "svg.hashsalt": "study",  # element IDs are random without one
}


@dataclass(frozen=True)
class Plate:
    name: str
    title: str
    caption: str
    draw: Callable[[Figure, Evidence], None]

    @property
    def files(self) -> list[str]:
        return [f"{self.name}.{kind}" for kind in FORMATS]

    def render(self, evidence: Evidence) -> dict[str, bytes]:
        """The PNG and the SVG, by file name."""
        images = {}
        with matplotlib.style.context(["default", _STYLE]):
            figure = Figure(figsize=(WIDTH, 1))
            self.draw(figure, evidence)
            for kind, name in zip(FORMATS, self.files, strict=True):
                image = io.BytesIO()
                figure.savefig(image, format=kind, metadata={"Date": None})
                images[name] = image.getvalue()
        return images


def draw_absence(axes: Axes, reason: str) -> None:
    axes.text(0.5, 0.5, reason, ha="center", va="center", color=INK, transform=axes.transAxes)
    axes.set_axis_off()


def panels(figure: Figure, heights: Sequence[float]) -> list[SubFigure]:
    """The figure as rows of these heights, in inches."""
    figure.set_figheight(sum(heights))
    return list(figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0])


def place(panel: SubFigure, *spans: tuple[float, float]) -> list[Axes]:
    """Axes across a row, from and to these inches, with room for two lines of text above and below.

    Matplotlib's layout solver would do this, but its last digits vary between runs and reach the SVG.
    """
    height = panel.bbox.height / panel.dpi
    bottom, tall = 0.55 / height, 1 - 1.05 / height
    return [panel.add_axes((left / WIDTH, bottom, (right - left) / WIDTH, tall)) for left, right in spans]


def real(value: float) -> str:
    """A Q11 value as the number that it stands for."""
    return f"{value / ONE:+.{2 if abs(value) < 10 * ONE else 1}f}"
