"""What an evaluation finds on one set."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gram.decode.results import DecodeResult
from gram.evaluation.metrics import MetricAccumulator, RatioAccumulator
from gram.evaluation.source import Source
from gram.problems.problem import Problem

E0 = "E0"
BLIND_SEARCH = "blind search"  # the exact solver, up to its first solution
# By the guesses that the exact solver needs to find a second solution or rule one out; 0: singles suffice.
DIFFICULTIES = {"0": 0, "1-9": 1, "10-99": 10, "100+": 100}


class Cases(NamedTuple):
    """How each problem of a block went, for comparisons that pair them."""

    is_unseen: NDArray[np.bool_]
    is_overlap: NDArray[np.bool_]
    is_solved: NDArray[np.bool_]
    is_solved_by_e0: NDArray[np.bool_]
    free_counts: NDArray[np.int32]
    correct_counts: NDArray[np.int32]


@dataclass
class Subset:
    """Some problems, as the decoder and as each baseline did on them."""

    decoder: MetricAccumulator = field(default_factory=MetricAccumulator)
    baselines: dict[str, MetricAccumulator] = field(default_factory=lambda: defaultdict(MetricAccumulator))


@dataclass
class SetScore:
    source: Source
    unseen: Subset = field(default_factory=Subset)  # distinct, valid, and not trained on: the headline
    overlap: Subset = field(default_factory=Subset)
    by_difficulty: dict[str, Subset] = field(
        default_factory=lambda: {name: Subset() for name in DIFFICULTIES}
    )
    coverage: RatioAccumulator = field(default_factory=RatioAccumulator)  # found, of those that could be
    invalid_count: int = 0
    complete_count: int = 0  # problems with no free variable, such as solutions listed among their puzzles
    several_solutions_count: int = 0
    undecided_count: int = 0  # neither the exact solver nor the decoder found a solution or a refutation
    wrong_accept_count: int = 0
    step_flops: float = 0  # summed over the unseen problems
    total_flops: float = 0
    seconds: float = 0.0
    baseline_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    timed_count: int = 0  # problems decoded in those seconds: none that an earlier attempt answered
    example: tuple[Problem, DecodeResult] | None = None  # the first valid problem, which the report draws
    cases: list[Cases] = field(default_factory=list)
