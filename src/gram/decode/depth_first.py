"""Backtracking with a stack: a flagged branch is given up for the other side of the latest guess."""

from collections.abc import Generator
from typing import Any

import numpy as np

from gram.decode.budget import StepBudget

_BRANCH_SCORE_NOISE = 0.6  # the most by which a restart may scale down a variable's runner-up probability
_THRESHOLD_CYCLE = 8  # restarts; a threshold that rose for ever would pass the highest flag, and never prune


def search_depth_first(
    budget: StepBudget,
    steps_per_branch: int,
    threshold: float,
    threshold_increment: float,
    generator: np.random.Generator,
) -> Generator[None, None, int]:
    """Returns the number of branches tried."""
    slot = budget.slot
    node_count = yield from _search_tree(
        budget, 2 * steps_per_branch, steps_per_branch, threshold, 0, generator
    )
    restart_count = 0
    while budget.remaining_steps > 0:
        # Every branch was flagged, so a flag was false or the operator had misled itself before it guessed.
        # Another first answer, moment of the first guess and choice of variables grow another tree.
        restart_count += 1
        slot.restart()
        slot.write(generator.integers(1, slot.problem.structure.variable_sizes + 1))
        raised_threshold = threshold + restart_count % _THRESHOLD_CYCLE * threshold_increment
        root_steps = int(generator.integers(2 * steps_per_branch)) + 1
        node_count += yield from _search_tree(
            budget, root_steps, steps_per_branch, raised_threshold, _BRANCH_SCORE_NOISE, generator
        )
    return node_count


def _search_tree(
    budget: StepBudget,
    root_steps: int,
    steps_per_branch: int,
    threshold: float,
    score_noise: float,
    generator: np.random.Generator,
) -> Generator[None, None, int]:
    """Search until the stack is empty or the budget is spent."""
    slot, offsets = budget.slot, budget.slot.problem.structure.variable_offsets
    stack: list[tuple[Any, int]] = []  # pins whose other side, the ban, is still to try
    node_count, steps_to_guess = 0, root_steps
    while True:
        yield
        steps_to_guess -= 1
        if slot.is_solved:
            budget.record_solution()
        if budget.remaining_steps <= 0:
            return node_count
        is_closed = (
            slot.is_solved or slot.is_contradictory or (node_count > 0 and slot.dead_end_logit > threshold)
        )
        if steps_to_guess and not is_closed:
            continue
        scores = slot.runner_up_probabilities
        if not is_closed and scores.max() > 0:
            variable = int(np.argmax(scores * generator.uniform(1 - score_noise, 1, scores.shape)))
            option = int(offsets[variable] + slot.assignment[variable] - 1)
            stack.append((slot.snapshot(), option))
            slot.restrict(pins=[option])
        elif stack:
            snapshot, option = stack.pop()
            slot.restore(snapshot)
            slot.restrict(bans=[option])
        else:
            return node_count
        node_count, steps_to_guess = node_count + 1, steps_per_branch
