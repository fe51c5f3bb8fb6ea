"""Means over seeds and paired differences, with 95% intervals for both seeds and cases.

An interval adds in quadrature Student's half-width over the seeds and the interval over the cases (puzzles,
say): Wilson's for a proportion, and the normal one for a paired difference. The two overlap a little, so it
errs on the wide side.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gramrun.intervals import Estimate, Z, student_t, wilson

_NO_SPREAD = 1e-6


@dataclass(frozen=True)
class Measure:
    """One figure of one run."""

    value: float
    interval: Estimate | None = None  # of a share, over its cases
    # By sample, each case's part in the figure's error. Runs on one sample err together, case by case.
    errors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of the values that it could have
    is_binary: bool = False  # each run gives 0 or 1, so the seeds are binomial trials

    @classmethod
    def share(cls, of: Estimate) -> Measure:
        return cls(of.value, of, bounds=(0.0, 1.0))

    @classmethod
    def ratio(cls, sample: str, hits: NDArray[np.number], tries: NDArray[np.number], of: Estimate) -> Measure:
        """The share `of` hits among tries, both counted for each case."""
        errors = (hits - of.value * tries) / tries.sum()
        return replace(cls.share(of), errors={sample: errors.astype(np.float32)})

    def __sub__(self, other: Measure) -> Measure:
        bounds = self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]
        return Measure(self.value - other.value, None, _combined([self, other], [1, -1]), bounds)


Sets = dict[str, dict[str, Measure]]  # by set, then by metric
_Distances = tuple[float, float]  # from a value down to its interval's low end, and up to its high end


def mean_over_seeds(measures: Sequence[Measure]) -> Estimate | float:
    """Its `n` counts the runs. It is a bare value if nothing shows how that varies."""
    first = measures[0]
    if first.is_binary:
        return _estimate_binomial(measures)
    if len(measures) == 1 and first.interval:
        return replace(first.interval, n=1)
    return _estimate(measures, _compute_case_distances(measures))


def paired_difference(ours: Mapping[int, Measure], theirs: Mapping[int, Measure]) -> Estimate | float | None:
    """Ours minus theirs, paired by seed and by case. None if they share no seed, or no sample."""
    seeds = sorted(ours.keys() & theirs.keys())
    if not seeds:
        return None
    first, differences = ours[seeds[0]], [ours[seed] - theirs[seed] for seed in seeds]
    if first.errors and first.errors.keys().isdisjoint(theirs[seeds[0]].errors):
        return None
    sides = [[side[seed] for seed in seeds] for side in (ours, theirs)]
    if first.is_binary:
        below, above = _subtract_distances(*(_get_distances(_estimate_binomial(side)) for side in sides))
        mean = statistics.fmean(difference.value for difference in differences)
        return Estimate(mean, max(-1, mean - below), min(1, mean + above), len(seeds))
    if first.interval and not first.errors:  # the cases cannot be paired
        distances = (_compute_case_distances(side) or (0, 0) for side in sides)
        return _estimate(differences, _subtract_distances(*distances))
    return _estimate(differences, _compute_case_distances(differences))


def _estimate_binomial(measures: Sequence[Measure]) -> Estimate:
    return wilson(statistics.fmean(measure.value for measure in measures), len(measures))


def _estimate(measures: Sequence[Measure], cases: _Distances | None) -> Estimate | float:
    """The mean of a measure for each seed, given the interval over the cases."""
    values = [measure.value for measure in measures]
    count, mean = len(values), statistics.fmean(values)
    if count == 1 and cases is None:
        return mean
    seeds = student_t(count - 1) * statistics.stdev(values) / math.sqrt(count) if count > 1 else 0.0
    below, above = (math.hypot(seeds, distance) for distance in cases or (0, 0))
    minima, maxima = zip(*(measure.bounds for measure in measures), strict=True)
    return Estimate(mean, max(min(minima), mean - below), min(max(maxima), mean + above), count)


def _compute_case_distances(measures: Sequence[Measure]) -> _Distances | None:
    """How far their mean could move on another sample of cases, if that is known."""
    intervals = [measure.interval for measure in measures if measure.interval]
    if not (errors := _combined(measures, [1 / len(measures)] * len(measures))):
        if not intervals:
            return None
        below, above = zip(*map(_get_distances, intervals), strict=True)
        return max(below), max(above)
    variance = sum(float(np.square(part, dtype=float).sum()) for part in errors.values())
    has_spread = Z * math.sqrt(variance) > _NO_SPREAD
    if intervals:  # a proportion
        mean = statistics.fmean(measure.value for measure in measures)
        effective_n = mean * (1 - mean) / variance if has_spread else None
        return _get_distances(wilson(mean, min(one.n for one in intervals), effective_n=effective_n))
    # If no case differs from the others, this many more might.
    half_width = Z * math.sqrt(variance) if has_spread else wilson(0, min(map(len, errors.values()))).high
    return half_width, half_width


def _get_distances(estimate: Estimate) -> _Distances:
    return estimate.value - estimate.low, estimate.high - estimate.value


def _subtract_distances(ours: _Distances, theirs: _Distances) -> _Distances:
    """Newcombe's interval for the difference of two independent estimates."""
    return math.hypot(ours[0], theirs[1]), math.hypot(ours[1], theirs[0])


def _combined(measures: Sequence[Measure], weights: Sequence[float]) -> dict[str, NDArray[np.float32]]:
    total: dict[str, NDArray[np.float32]] = {}
    for measure, weight in zip(measures, weights, strict=True):
        for sample, errors in measure.errors.items():
            total[sample] = total.get(sample, np.float32(0)) + np.float32(weight) * errors
    return total
