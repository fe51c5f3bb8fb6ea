"""What a decoder gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from gram.problems.problem import Problem
from gram.problems.structure import Assignment

Status = Literal["solved", "unsolved", "invalid"]


@dataclass(frozen=True)
class DecodeResult:
    """How one problem ended."""

    assignment: Assignment  # the first solution, or else the last answer
    is_solved: bool
    node_count: int = 0  # branches tried
    is_refuted: bool = False  # proved to have no solution
    step_count: int = 0
    other_solutions: Sequence[Assignment] = ()

    @property
    def status(self) -> Status:
        return "invalid" if self.is_refuted else "solved" if self.is_solved else "unsolved"

    def verify(self, is_solution: Callable[[Assignment], bool]) -> Self:
        """Return the result with only those solutions that pass a check apart from the model."""
        verified = list(filter(is_solution, self.solutions))
        if len(verified) == len(self.solutions):
            return self
        first, *others = verified or [self.assignment]
        return replace(self, assignment=first, is_solved=bool(verified), other_solutions=others)

    @property
    def solutions(self) -> list[Assignment]:
        return [self.assignment, *self.other_solutions] if self.is_solved else []


DecodeResultIterator = Iterator[tuple[int, DecodeResult]]  # with each problem's index, as they finish


@dataclass
class SolutionSet:
    """The different solutions that a rollout has found."""

    problem: Problem
    limit: int
    solutions: dict[bytes, Assignment] = field(default_factory=dict)

    def add(self, assignment: Assignment) -> bool:
        """Return whether the solution is new."""
        key = self.problem.get_solution_key(assignment) if self.limit > 1 else b""
        return self.solutions.setdefault(key, assignment) is assignment

    @property
    def is_full(self) -> bool:
        return len(self.solutions) >= self.limit

    def build_result(self, last_assignment: Assignment, node_count: int = 0) -> DecodeResult:
        first, *others = self.solutions.values() or [last_assignment]
        return DecodeResult(first, bool(self.solutions), node_count, other_solutions=others)


@dataclass(frozen=True)
class Decoded:
    """The results of a list of problems, as arrays."""

    answers: Any  # an array [problems, *problem.shape] if the shapes agree, else a list of arrays
    solved: NDArray[np.bool_]
    refuted: NDArray[np.bool_]
    steps: NDArray[np.int64]  # operator steps
    nodes: NDArray[np.int64]  # branches tried

    @classmethod
    def from_results(cls, problems: Sequence[Problem], results: Sequence[DecodeResult]) -> Self:
        answers = [
            result.assignment.reshape(problem.shape)
            for problem, result in zip(problems, results, strict=True)
        ]
        return cls(
            np.array(answers) if len({answer.shape for answer in answers}) <= 1 else answers,
            np.array([result.is_solved for result in results], bool),
            np.array([result.is_refuted for result in results], bool),
            np.array([result.step_count for result in results], np.int64),
            np.array([result.node_count for result in results], np.int64),
        )


def sort_results(results: DecodeResultIterator) -> list[DecodeResult]:
    """Wait for all results, and return them in the problems' order."""
    return [result for _, result in sorted(results, key=lambda item: item[0])]
