"""The exact solver for any problem: depth-first search with propagation, and no model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gram.problems import search_kernels
from gram.problems.problem import Problem
from gram.problems.structure import Assignment, Structure

NODE_LIMIT = 200_000  # guesses for one problem
_MAX_WORK = 5 * 10**9  # guesses times memberships, since one guess may propagate through a whole problem
_MAX_ENUMERATED_VALUES = 2**24  # in the solutions that are kept to count those that differ


@dataclass(frozen=True)
class ExactResult:
    solutions: NDArray[np.integer]  # [solutions, V]: all that were found or, from some solvers, the first
    solution_count: int  # up to the number requested
    node_count: int
    is_truncated: bool  # the node limit ended the search, so other solutions may exist

    @property
    def is_unsatisfiable(self) -> bool:
        return not (self.solution_count or self.is_truncated)


def solve_exactly(
    problem: Problem,
    solution_limit: int = 1,
    node_limit: int | None = None,
    *,
    is_live: NDArray[np.bool_] | None = None,
    preferences: NDArray[np.float32] | None = None,
) -> ExactResult:
    """Search among the options that are `is_live` [O], trying those of higher `preferences` [O] first."""
    structure = problem.structure
    if node_limit is None:
        affordable_count = _MAX_WORK // (structure.option_count + len(structure.members))
        # Even without backtracking, each variable may need a guess.
        node_limit = max(min(NODE_LIMIT, affordable_count), structure.variable_count + solution_limit)
    solutions = np.empty((solution_limit, structure.variable_count), np.int32)
    solution_count, node_count = search_kernels.search_solutions(
        structure.incidence,
        np.ones(structure.option_count, bool) if is_live is None else is_live.copy(),
        problem.given,
        np.zeros(structure.option_count, np.float32) if preferences is None else preferences,
        solutions,
        node_limit,
    )
    assignments = solutions[:solution_count] - structure.variable_offsets[:-1] + 1
    return ExactResult(assignments, solution_count, min(node_count, node_limit), node_count > node_limit)


def count_solutions(problem: Problem, limit: int) -> int | None:
    """Return the number of different solutions, up to `limit`; None if the search cannot tell."""
    raw_limit = max(2000, 4 * limit) if problem.has_interchangeable_values else limit
    raw_limit = max(1, min(raw_limit, _MAX_ENUMERATED_VALUES // problem.structure.variable_count))
    result = solve_exactly(problem, raw_limit)
    count = len(set(map(problem.get_solution_key, result.solutions)))
    is_exhaustive = not result.is_truncated and result.solution_count < raw_limit
    return min(count, limit) if count >= limit or is_exhaustive else None


def propagate_problem(problem: Problem) -> Assignment:
    """E0: choose the last option of a variable or an exactly-one group. A refuted problem keeps its clues."""
    structure = problem.structure
    is_live, order = np.ones(structure.option_count, bool), np.zeros(0, np.int32)
    if (
        search_kernels.propagate_choices(structure.incidence, is_live, problem.given, True, order)
        == search_kernels.CONTRADICTION
    ):
        return problem.clues
    return get_decided_values(structure, is_live)


def get_decided_values(structure: Structure, is_live: NDArray[np.bool_]) -> Assignment:
    """The assignment of the variables that are down to one option."""
    values: Assignment = search_kernels.find_decided_values(structure.variable_offsets, is_live)
    return values
