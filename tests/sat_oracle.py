"""python-sat as an outside judge of problems. Option i is the literal i + 1."""

import itertools

import numpy as np
from pysat.solvers import Cadical195


def build_clauses(exactly_one, at_most_one, given):
    clauses = [[option + 1 for option in group] for group in (*exactly_one, *([option] for option in given))]
    pairs = (pair for group in (*exactly_one, *at_most_one) for pair in itertools.combinations(group, 2))
    return clauses + [[-first - 1, -second - 1] for first, second in pairs]


def enumerate_solutions(clauses, limit=None):
    """Each solution as the set of its options."""
    if not all(clauses):
        return []
    with Cadical195(bootstrap_with=clauses) as solver:
        models = itertools.islice(solver.enum_models(), limit)
        return [frozenset(literal - 1 for literal in model if literal > 0) for model in models]


def solve_with_sat(problem):
    incidence = problem.structure.incidence
    groups = [group.tolist() for group in np.split(incidence.group_options, incidence.group_offsets[1:-1])]
    count = problem.structure.exact_group_count
    return bool(enumerate_solutions(build_clauses(groups[:count], groups[count:], problem.given.tolist()), 1))
