"""Running totals, from which accuracies and their intervals follow without keeping a row for each problem.

Shapes: P problems in a block.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gram.decode.results import DecodeResult
from gram.evaluation.repeats import compute_effective_count
from gram.problems.problem import Problem
from gramrun.intervals import Estimate, wilson

UNITS = ("steps", "nodes")


class Outcomes(NamedTuple):
    """How one decoder did on each problem of a block. All are [P]."""

    is_solved: NDArray[np.bool_]
    steps: NDArray[np.int64]
    nodes: NDArray[np.int64]
    free_counts: NDArray[np.int64]  # variables without a clue; 0 where no solution is known
    correct_counts: NDArray[np.int64]  # of those. A solution is correct in all, even if there are others

    @classmethod
    def from_results(
        cls,
        problems: Sequence[Problem],
        results: Sequence[DecodeResult],
        references: Sequence[NDArray[np.integer] | None],
    ) -> Self:
        rows = []
        for problem, result, reference in zip(problems, results, references, strict=True):
            free_count = correct_count = problem.free_count * (result.is_solved or reference is not None)
            if free_count and not result.is_solved:
                correct_count = int(np.count_nonzero((result.assignment == reference) & (problem.clues == 0)))
            rows.append((result.is_solved, result.step_count, result.node_count, free_count, correct_count))
        is_solved, *counts = np.array(rows, np.int64).T
        return cls(is_solved > 0, *counts)


class RatioAccumulator:
    """The ratio of two sums over problems. Errors within a problem are correlated, so it is the unit."""

    def __init__(self) -> None:
        self._moments = np.zeros((3, 3))  # sums of products of (1, denominator, numerator)

    def add(self, numerators: NDArray[np.number], denominators: NDArray[np.number]) -> None:
        terms = np.stack([np.ones(len(numerators)), denominators, numerators])[:, denominators > 0]
        self._moments += terms @ terms.T

    def estimate(self, independent_fraction: float = 1) -> Estimate | None:
        count, denominator, numerator = self._moments[0].tolist()
        if not denominator:
            return None
        ratio = numerator / denominator
        residual = np.array([0, -ratio, 1])
        variance = float(residual @ self._moments @ residual) / denominator**2 * count / max(count - 1, 1)
        n = max(1, round(count * independent_fraction))
        if n < 2 or variance < 1e-15 or ratio in (0, 1):  # no spread to go by: assume the worst
            return wilson(ratio, n)
        return wilson(ratio, n, effective_n=min(denominator, ratio * (1 - ratio) / variance) * n / count)


class MetricAccumulator:
    def __init__(self) -> None:
        self.problem_count = 0
        self._class_size_sum = 0
        self._totals = dict.fromkeys(UNITS, 0)
        self._solved_at: dict[str, Counter[int]] = {unit: Counter() for unit in UNITS}
        self._cells = RatioAccumulator()

    def add(
        self, outcomes: Outcomes, rows: NDArray[np.bool_], class_sizes: NDArray[np.intp] | int = 1
    ) -> None:
        """Count the selected `rows`. `class_sizes` gives the size of each row's symmetry class."""
        self.problem_count += int(rows.sum())
        self._class_size_sum += int((rows * class_sizes).sum())
        for unit, spent in zip(UNITS, (outcomes.steps, outcomes.nodes), strict=True):
            self._totals[unit] += int(spent[rows].sum())
            self._solved_at[unit].update(spent[rows & outcomes.is_solved].tolist())
        self._cells.add(outcomes.correct_counts[rows], outcomes.free_counts[rows])

    @property
    def solved_count(self) -> int:
        return self._solved_at["steps"].total()

    @property
    def effective_count(self) -> int:
        return compute_effective_count(self.problem_count, self._class_size_sum)

    def estimate_exact_accuracy(self) -> Estimate | None:
        return (
            wilson(self.solved_count / self.problem_count, self.effective_count)
            if self.problem_count
            else None
        )

    def estimate_cell_accuracy(self) -> Estimate | None:
        """The fraction of free variables that are correct."""
        return self._cells.estimate(self.effective_count / self.problem_count) if self.problem_count else None

    def compute_mean(self, unit: str) -> float | None:
        """Mean steps or nodes a problem, failures included."""
        return self._totals[unit] / self.problem_count if self.problem_count else None

    def compute_curve(self, unit: str) -> list[tuple[int, float]]:
        """(budget, fraction solved within it), at each budget where the fraction rises."""
        budgets = sorted(self._solved_at[unit])
        totals = np.cumsum([self._solved_at[unit][budget] for budget in budgets])
        return [
            (budget, int(total) / self.problem_count) for budget, total in zip(budgets, totals, strict=True)
        ]

    def summarize(self) -> dict[str, Any]:
        exact, cell = self.estimate_exact_accuracy(), self.estimate_cell_accuracy()
        return {
            "puzzles": self.problem_count,
            "solved": self.solved_count,
            "exact_accuracy": exact and asdict(exact),
            "cell_accuracy": cell and asdict(cell),
            "mean_steps": self.compute_mean("steps"),
            "mean_nodes": self.compute_mean("nodes"),
        }
