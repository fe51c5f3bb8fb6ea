"""The rules of a problem, as arrays: variables, their options, and groups of options.

Shapes: V variables, O options, G groups and M memberships of an option in a group. The options of one
variable have consecutive indices. An *assignment* [V] gives each variable the position of its option, counted
from 1, or 0 if it has none.
"""

import functools
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gramrun.errors import UserError

MAX_OPTION_COUNT = 1_000_000
MAX_MEMBERSHIP_COUNT = 5_000_000

Indices = NDArray[np.int32]
Assignment = NDArray[np.int32]


def compute_offsets(sizes: ArrayLike) -> Indices:
    """Return where each segment starts, followed by the total."""
    offsets = np.zeros(np.size(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def expand_segments(sizes: NDArray[np.integer]) -> Indices:
    """Return each element's segment index."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def require_size(option_count: int, membership_count: int) -> None:
    for name, count, limit in (
        ("options", option_count, MAX_OPTION_COUNT),
        ("group memberships", membership_count, MAX_MEMBERSHIP_COUNT),
    ):
        if count > limit:
            raise UserError(f"the problem has {count:,} {name}, and the limit is {limit:,}")


class Incidence(NamedTuple):
    """Both directions of membership, in which the first V groups are the variables."""

    variable_count: int
    group_offsets: Indices  # [V + G + 1]
    group_options: Indices  # [O + M]
    option_offsets: Indices  # [O + 1]
    option_groups: Indices  # [O + M]; an option's first group is its variable
    is_exact: NDArray[np.bool_]  # [V + G]


@dataclass(frozen=True, eq=False)
class Structure:
    """Problems that differ only in their given options share one, with its cached tables."""

    variable_sizes: Indices  # [V]
    group_sizes: Indices  # [G]
    members: Indices  # [M]: the options of each group in turn, ascending within it
    is_exact: NDArray[np.bool_]  # [G]: the first groups take exactly one option, and the others at most one

    @classmethod
    def from_indices(
        cls,
        variable_sizes: ArrayLike,
        exactly_one: Iterable[Sequence[int]] | NDArray[np.integer] = (),
        at_most_one: Iterable[Sequence[int]] | NDArray[np.integer] = (),
    ) -> Self:
        """Each group lists distinct option indices. Groups of equal size may come as one array."""
        variable_sizes = np.asarray(variable_sizes, np.int32)
        (exact_sizes, exact_members), (other_sizes, other_members) = map(_flatten, (exactly_one, at_most_one))
        group_sizes = np.concatenate([exact_sizes, other_sizes])
        members, option_count = np.concatenate([exact_members, other_members]), int(variable_sizes.sum())
        require_size(option_count, len(members))
        if not len(variable_sizes) or variable_sizes.min() < 1:
            raise UserError("a problem needs at least one variable, and each variable an option")
        if len(members) and not 0 <= members.min() <= members.max() < option_count:
            raise UserError(f"a group has an option index outside 0 to {option_count - 1}")
        keys = np.sort(expand_segments(group_sizes).astype(np.int64) * option_count + members)
        if (keys[1:] == keys[:-1]).any():
            raise UserError("a group lists an option twice")
        is_exact = np.arange(len(group_sizes)) < len(exact_sizes)
        return cls(variable_sizes, group_sizes, (keys % option_count).astype(np.int32), is_exact)

    @property
    def variable_count(self) -> int:
        return len(self.variable_sizes)

    @property
    def option_count(self) -> int:
        return int(self.variable_offsets[-1])

    @functools.cached_property
    def exact_group_count(self) -> int:
        """With the variables, which are exactly-one groups too."""
        return self.variable_count + int(self.is_exact.sum())

    @functools.cached_property
    def variable_offsets(self) -> Indices:
        return compute_offsets(self.variable_sizes)

    @functools.cached_property
    def option_variables(self) -> Indices:
        return expand_segments(self.variable_sizes)

    @functools.cached_property
    def member_groups(self) -> Indices:
        return expand_segments(self.group_sizes)

    @functools.cached_property
    def incidence(self) -> Incidence:
        sizes = np.concatenate([self.variable_sizes, self.group_sizes])
        options = np.concatenate([np.arange(self.option_count, dtype=np.int32), self.members])
        return Incidence(
            self.variable_count,
            compute_offsets(sizes),
            options,
            compute_offsets(np.bincount(options)),
            expand_segments(sizes)[np.argsort(options, kind="stable")],
            np.concatenate([np.ones(self.variable_count, bool), self.is_exact]),
        )

    @functools.cached_property
    def digest(self) -> bytes:
        arrays = self.variable_sizes, self.group_sizes, self.members, self.is_exact
        return hashlib.sha256(b"\xff\xff\xff\xff".join(array.tobytes() for array in arrays)).digest()

    def get_options(self, assignment: NDArray[np.integer]) -> Indices:
        """Return the indices of the chosen options."""
        values = assignment.ravel()
        return (self.variable_offsets[:-1] + values - 1)[values > 0].astype(np.int32)

    def get_assignment(self, options: NDArray[np.integer]) -> Assignment:
        assignment, variables = np.zeros(self.variable_count, np.int32), self.option_variables[options]
        assignment[variables] = options - self.variable_offsets[variables] + 1
        return assignment

    def select_best_values(self, scores: NDArray[np.floating]) -> Assignment:
        """Give each variable its first option with the highest of `scores` [O]."""
        scores, starts = np.nan_to_num(scores), self.variable_offsets[:-1]
        is_best = scores == np.maximum.reduceat(scores, starts)[self.option_variables]
        first_best = np.minimum.reduceat(np.where(is_best, np.arange(len(scores)), len(scores)), starts)
        return (first_best - starts + 1).astype(np.int32)

    def count_broken_groups(self, assignment: NDArray[np.integer]) -> int:
        """The ruler: groups with several chosen options, and exactly-one groups with none."""
        is_chosen = np.zeros(self.option_count, bool)
        is_chosen[self.get_options(assignment)] = True
        counts = np.bincount(self.member_groups[is_chosen[self.members]], minlength=len(self.group_sizes))
        return int(np.count_nonzero((counts > 1) | (self.is_exact & (counts == 0))))


def _flatten(groups: Iterable[Sequence[int]] | NDArray[np.integer]) -> tuple[Indices, Indices]:
    if isinstance(groups, np.ndarray):
        return np.full(len(groups), groups.shape[-1], np.int32), groups.ravel().astype(np.int32)
    groups = list(groups)
    sizes = np.fromiter(map(len, groups), np.int32, len(groups))
    return sizes, np.fromiter(itertools.chain.from_iterable(groups), np.int32)
