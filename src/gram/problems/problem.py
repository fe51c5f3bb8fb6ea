"""One problem: a structure, the options that are given, and the names that its answers use."""

import functools
import hashlib
import re
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gram.problems.structure import Assignment, Indices, Structure, require_size
from gramrun.errors import UserError

find_control_character = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]").search

_NO_OPTIONS = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Problem:
    """Each variable takes one of its options, so that every group's rule holds."""

    structure: Structure
    given: Indices = field(default_factory=lambda: _NO_OPTIONS)  # options that every solution chooses
    label: str = ""  # the `puzzle` column of `answers.csv`
    option_names: Sequence[str] | None = None
    data: Any = None  # whatever the problem's kind needs to check or draw it
    answer: Assignment | None = None  # a solution that came with it; no decoder reads it
    shape: tuple[int, ...] = (-1,)  # of an answer, as the decoders return it
    has_interchangeable_values: bool = False  # solutions that differ by a permutation of values are one

    @classmethod
    def from_groups(
        cls,
        variables: Iterable[Iterable[str]],
        *,
        exactly_one: Iterable[Iterable[str]] = (),
        at_most_one: Iterable[Iterable[str]] = (),
        given: Iterable[str] = (),
        label: str = "",
        data: Any = None,
    ) -> Self:
        """Build a problem from option names. An option is a name without spaces, in one variable."""
        option_lists = _list_groups(variables, "variables")
        exact_groups, other_groups = (
            _list_groups(exactly_one, "exactly_one"),
            _list_groups(at_most_one, "at_most_one"),
        )
        require_size(sum(map(len, option_lists)), sum(map(len, exact_groups)) + sum(map(len, other_groups)))
        indices: dict[str, int] = {}
        for number, names in enumerate(option_lists, 1):
            if not names:
                raise UserError(f"variable {number} is empty; it needs at least one option")
            for name in names:
                if not isinstance(name, str) or name.split() != [name] or find_control_character(name):
                    raise UserError(
                        f"the option {reprlib.repr(name)} of variable {number} must be a name without spaces "
                        "or control characters"
                    )
                if name in indices:
                    raise UserError(
                        f"the option {name!r} is repeated in variable {number}; "
                        "it may belong to one variable, once"
                    )
                indices[name] = len(indices)

        def resolve_options(names: list[str], location: str) -> list[int]:
            options: dict[int, None] = {}
            for name in names:
                if not isinstance(name, str) or name not in indices:
                    raise UserError(
                        f"{location} has the unknown option {reprlib.repr(name)}; no variable lists it"
                    )
                if indices[name] in options:
                    raise UserError(f"{location} has the option {name!r} repeated")
                options[indices[name]] = None
            return list(options)

        structure = Structure.from_indices(
            list(map(len, option_lists)),
            (
                resolve_options(names, f"exactly_one group {number}")
                for number, names in enumerate(exact_groups, 1)
            ),
            (
                resolve_options(names, f"at_most_one group {number}")
                for number, names in enumerate(other_groups, 1)
            ),
        )
        given_options = np.array(sorted(resolve_options(_list_items(given, "given"), "given")), np.int32)
        return cls(structure, given_options, label, list(indices), data)

    @functools.cached_property
    def clues(self) -> Assignment:
        """The assignment of the given options alone."""
        return self.structure.get_assignment(self.given)

    @property
    def free_count(self) -> int:
        """The variables without a clue."""
        return self.structure.variable_count - int(np.count_nonzero(self.clues))

    @property
    def content_hash(self) -> int:
        """A signed 64-bit hash of the structure and the given options."""
        digest = hashlib.sha256(self.structure.digest + self.given.tobytes()).digest()
        return int.from_bytes(digest[:8], signed=True)

    def is_solution(self, assignment: NDArray[np.integer]) -> bool:
        values, structure = assignment.ravel(), self.structure
        if not ((values > 0) & (values <= structure.variable_sizes)).all():
            return False
        keeps_given = (
            structure.get_options(values)[structure.option_variables[self.given]] == self.given
        ).all()
        return bool(keeps_given) and structure.count_broken_groups(values) == 0

    def get_option_names(self, assignment: NDArray[np.integer]) -> list[str]:
        """The chosen options. Without `option_names`, an option's name is its index."""
        options = self.structure.get_options(assignment).tolist()
        return [self.option_names[option] if self.option_names else str(option) for option in options]

    def get_solution_key(self, assignment: NDArray[np.integer]) -> bytes:
        """A key that is equal for two assignments exactly if they are one solution."""
        values = assignment.ravel()
        if self.has_interchangeable_values:  # name each value after the first variable that has it
            _, first_indices, inverse = np.unique(values, return_index=True, return_inverse=True)
            values = first_indices[inverse]
        return values.astype(np.int32).tobytes()


def _list_items(items: Any, name: str) -> list[Any]:
    if isinstance(items, str | bytes | dict) or not isinstance(items, Iterable):
        raise UserError(f"{name} must be a list, not {reprlib.repr(items)}")
    return list(items)


def _list_groups(groups: Any, name: str) -> list[list[Any]]:
    return [
        _list_items(group, f"item {number} of {name}")
        for number, group in enumerate(_list_items(groups, name), 1)
    ]
