"""The report's pictures."""

from typing import Any

import matplotlib.figure
import numpy as np

from gram.evaluation.scores import BLIND_SEARCH, E0, SetScore
from gramrun.plots import budget_axes, plain_label
from gramrun.report import Figure


def draw_example(score: SetScore) -> Figure:
    """The set's first valid problem, with the answer that was scored."""
    assert score.example
    (problem, result), source = score.example, score.source
    drawing = matplotlib.figure.Figure(figsize=(6, 5))
    axes = drawing.add_axes((0.03, 0.03, 0.94, 0.94))
    axes.set_axis_off()
    caption = source.kind.draw(axes, problem, result.assignment)
    label = f", {problem.label}" if len(problem.label) <= 40 else ""
    return Figure(f"A problem of {source.name}{label}: {result.status}", caption, drawing)


def draw_budget_curves(scores: list[SetScore], unit: str) -> Figure:
    drawing = matplotlib.figure.Figure(figsize=(8, 4))
    drawing.subplots_adjust(left=0.08, right=0.98, top=0.97, bottom=0.13)
    axes = drawing.subplots()
    lines: list[tuple[str, str, Any, list[tuple[int, float]]]] = []  # label, colour, style, curve
    for index, score in enumerate(scores):
        name, colour = plain_label(score.source.name), f"C{index % 10}"
        lines.append((name, colour, "-", score.unseen.decoder.compute_curve(unit)))
        baselines = {
            baseline_name: metrics
            for baseline_name, metrics in score.unseen.baselines.items()
            if baseline_name not in (E0, BLIND_SEARCH) and unit == "nodes"
        }
        for (baseline_name, metrics), style in zip(
            baselines.items(), ("--", "-.", (0, (9, 3))), strict=False
        ):
            lines.append((f"{name}: {baseline_name}", colour, style, metrics.compute_curve(unit)))
        if baseline := score.unseen.baselines[E0].estimate_exact_accuracy():
            axes.axhline(baseline.value, color=colour, linestyle=":")
    right_edge = 1.2 * max([2] + [curve[-1][0] for *_, curve in lines if curve])
    for label, colour, style, curve in lines:
        budgets, fractions = zip((0, 0.0), *curve, strict=True)
        edges = [*np.maximum(budgets, 1), right_edge]
        axes.step(
            edges, [*fractions, fractions[-1]], color=colour, linestyle=style, where="post", label=label
        )
    budget_axes(axes)
    axes.set(xlim=(1, right_edge), xlabel=f"budget of {unit}")
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
    caption = f"The fraction of each set that is solved within a budget of {unit}. Dotted lines: E0."
    return Figure(f"Accuracy against {unit}", caption, drawing)
