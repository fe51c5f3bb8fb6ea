"""95% confidence intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist

lazy from scipy.special import stdtrit

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        # Three decimals would show 4,999 of 5,000 as perfect.
        digits = 4 if self.n > 1000 else 3
        return f"{self.value:.{digits}f} [{self.low:.{digits}f}, {self.high:.{digits}f}]"


def student_t(freedom: int) -> float:
    """The half-width of Student's 95% interval, in standard errors."""
    return float(stdtrit(freedom, 0.975))


def wilson(share: float, n: int, *, effective_n: float | None = None) -> Estimate:
    """Wilson's score interval for a share seen among `n` > 0 independent cases.

    Where the cases are clusters of correlated trials, `effective_n` is the number of independent trials
    that would give the same variance.
    """
    weight = Z**2 / (effective_n or n)
    centre = (share + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Estimate(share, max(0.0, min(share, centre - radius)), min(1.0, max(share, centre + radius)), n)
