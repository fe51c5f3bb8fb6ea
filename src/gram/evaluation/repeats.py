"""Problems that occur more than once in a set, and so are not independent samples.

A duplicate has the same clues as an earlier row. A symmetry class is the distinct problems that are images of
one another, such as a problem and its augmented copies.

Shapes: P problems.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Repeats:
    is_duplicate: NDArray[np.bool_]  # [P]
    class_indices: NDArray[np.intp]  # [P]
    class_sizes: NDArray[np.intp]  # [P]: the distinct problems in the row's symmetry class

    @classmethod
    def from_hashes(cls, content_hashes: NDArray[np.int64], class_keys: NDArray[np.int64]) -> Self:
        is_duplicate = np.ones(len(content_hashes), bool)
        is_duplicate[np.unique(content_hashes, return_index=True)[1]] = False
        class_indices = np.unique_inverse(class_keys).inverse_indices
        return cls(is_duplicate, class_indices, np.bincount(class_indices[~is_duplicate])[class_indices])

    @property
    def symmetric_copy_count(self) -> int:
        """Distinct problems that are images of an earlier one."""
        return int((~self.is_duplicate).sum() - self.class_indices.max(initial=-1) - 1)


def compute_effective_count(problem_count: int, class_size_sum: int) -> int:
    """Kish's effective sample size, if the problems of one class are solved or missed together."""
    return max(1, round(problem_count**2 / class_size_sum))
