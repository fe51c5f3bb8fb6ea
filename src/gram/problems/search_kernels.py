"""The compiled loops of propagation and exact search on any structure.

They share a file because numba's disk cache does not notice a change to a function in another file.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from gram.problems.structure import Incidence, Indices

COMPLETE, CONTRADICTION = -1, -2
_BLOCK_BITS = 8  # a guess rescans only the blocks of 256 groups that have changed

kernel = numba.njit(cache=True, nogil=True)
# Numba counts references to every array of every call, with atomic operations. These loops allocate nothing.
inner_kernel = numba.njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]


class SearchState(NamedTuple):
    is_live: NDArray[np.bool_]  # [O]
    live_counts: Indices  # [V + G]
    trail: Indices  # the options that were removed, in order
    queue: Indices  # groups that are down to one option, which is not yet chosen
    block_groups: Indices  # the first smallest undecided group of each block; -1 if none, -2 if unknown
    sizes: Indices  # the lengths of the trail and the queue, and 1 after a contradiction


@kernel
def _create_state(incidence: Incidence, is_live: NDArray[np.bool_], queued_group_count: int) -> SearchState:
    group_count = len(incidence.is_exact)
    counts, queue = np.zeros(group_count, np.int32), np.empty(group_count + 1, np.int32)
    sizes = np.zeros(3, np.int32)
    for group in range(group_count):
        for member in range(incidence.group_offsets[group], incidence.group_offsets[group + 1]):
            counts[group] += is_live[incidence.group_options[member]]
        if incidence.is_exact[group] and group < queued_group_count:
            queue[sizes[1]] = group
            sizes[1] += counts[group] == 1
            sizes[2] |= counts[group] == 0
    block_groups = np.full((group_count >> _BLOCK_BITS) + 1, -2, np.int32)
    return SearchState(is_live, counts, np.empty(len(is_live), np.int32), queue, block_groups, sizes)


@inner_kernel
def _remove_option(incidence: Incidence, state: SearchState, option: int, queued_group_count: int) -> None:
    state.is_live[option] = False
    state.trail[state.sizes[0]] = option
    state.sizes[0] += 1
    for member in range(incidence.option_offsets[option], incidence.option_offsets[option + 1]):
        group = incidence.option_groups[member]
        state.live_counts[group] -= 1
        state.block_groups[group >> _BLOCK_BITS] = -2
        if state.live_counts[group] <= 1 and incidence.is_exact[group] and group < queued_group_count:
            state.queue[state.sizes[1]] = group
            state.sizes[1] += state.live_counts[group]
            state.sizes[2] |= state.live_counts[group] == 0


@inner_kernel
def _choose_option(incidence: Incidence, state: SearchState, option: int, queued_group_count: int) -> None:
    """Remove every option that shares a group with `option`."""
    state.sizes[2] |= not state.is_live[option]
    for member in range(incidence.option_offsets[option], incidence.option_offsets[option + 1]):
        group = incidence.option_groups[member]
        if state.live_counts[group] > 1:
            for other_member in range(incidence.group_offsets[group], incidence.group_offsets[group + 1]):
                other = incidence.group_options[other_member]
                if other != option and state.is_live[other]:
                    _remove_option(incidence, state, other, queued_group_count)


@inner_kernel
def _propagate(incidence: Incidence, state: SearchState, queued_group_count: int) -> bool:
    """Choose the last option of each queued group, to a fixed point. False on a contradiction."""
    while state.sizes[1] and not state.sizes[2]:
        state.sizes[1] -= 1
        group = state.queue[state.sizes[1]]
        for member in range(incidence.group_offsets[group], incidence.group_offsets[group + 1]):
            if state.is_live[incidence.group_options[member]]:
                _choose_option(incidence, state, incidence.group_options[member], queued_group_count)
                break
    return not state.sizes[2]


@kernel
def propagate_choices(
    incidence: Incidence, is_live: NDArray[np.bool_], chosen: Indices, uses_groups: bool, order: Indices
) -> int:
    """Choose the options `chosen`, and propagate in place: from variables, and from groups if `uses_groups`.

    Returns the first variable in `order` with the fewest live options, or `COMPLETE` or `CONTRADICTION`.
    """
    queued_group_count = len(incidence.is_exact) if uses_groups else incidence.variable_count
    state = _create_state(incidence, is_live, queued_group_count)
    for option in chosen:
        _choose_option(incidence, state, option, queued_group_count)
    if not _propagate(incidence, state, queued_group_count):
        return CONTRADICTION
    best, least_count = COMPLETE, len(is_live) + 1
    for variable in order:
        if 1 < state.live_counts[variable] < least_count:
            best, least_count = variable, state.live_counts[variable]
    if best == COMPLETE and (incidence.is_exact & (state.live_counts == 0)).any():
        return CONTRADICTION
    return best


@inner_kernel
def _find_smallest_group(incidence: Incidence, state: SearchState, block: int) -> int:
    best_group, least_count = -1, len(state.is_live) + 1
    for group in range(block << _BLOCK_BITS, min((block + 1) << _BLOCK_BITS, len(incidence.is_exact))):
        if least_count == 2 or not incidence.is_exact[group]:  # exactly-one groups come first
            break
        if 1 < state.live_counts[group] < least_count:
            best_group, least_count = group, state.live_counts[group]
    return best_group


@inner_kernel
def _select_branch(incidence: Incidence, state: SearchState, preferences: NDArray[np.float32]) -> int:
    """The most preferred option of a smallest undecided group; -1 if none."""
    best_group, least_count = -1, len(state.is_live) + 1
    for block in range(((len(incidence.is_exact) - 1) >> _BLOCK_BITS) + 1):
        if least_count == 2 or not incidence.is_exact[block << _BLOCK_BITS]:
            break
        if state.block_groups[block] == -2:
            state.block_groups[block] = _find_smallest_group(incidence, state, block)
        group = state.block_groups[block]
        if group >= 0 and state.live_counts[group] < least_count:
            best_group, least_count = group, state.live_counts[group]
    best = -1
    if best_group >= 0:
        for member in range(incidence.group_offsets[best_group], incidence.group_offsets[best_group + 1]):
            option = incidence.group_options[member]
            if state.is_live[option] and (best < 0 or preferences[option] > preferences[best]):
                best = option
    return best


@kernel
def search_solutions(
    incidence: Incidence,
    is_live: NDArray[np.bool_],
    chosen: Indices,
    preferences: NDArray[np.float32],
    solutions: Indices,
    node_limit: int,
) -> tuple[int, int]:
    """Depth-first search for `len(solutions)` solutions, each the chosen option of every variable.

    Returns their number and the guesses made. The search was cut short exactly if those exceed `node_limit`.
    """
    group_count = len(incidence.is_exact)
    state = _create_state(incidence, is_live, group_count)
    for option in chosen:
        _choose_option(incidence, state, option, group_count)
    guesses = np.empty(incidence.variable_count, np.int32)
    trail_marks = np.empty_like(guesses)
    solution_count = node_count = depth = 0
    while True:
        if _propagate(incidence, state, group_count):
            option = _select_branch(incidence, state, preferences)
            if option >= 0:
                node_count += 1
                if node_count > node_limit:
                    return solution_count, node_count
                guesses[depth], trail_marks[depth] = option, state.sizes[0]
                depth += 1
                _choose_option(incidence, state, option, group_count)
                continue
            for option in range(len(is_live)):
                if is_live[option]:
                    variable = incidence.option_groups[incidence.option_offsets[option]]
                    solutions[solution_count, variable] = option
            solution_count += 1
        if solution_count == len(solutions) or depth == 0:
            return solution_count, node_count
        depth -= 1
        for option in state.trail[trail_marks[depth] : state.sizes[0]]:
            is_live[option] = True
            for member in range(incidence.option_offsets[option], incidence.option_offsets[option + 1]):
                state.live_counts[incidence.option_groups[member]] += 1
                state.block_groups[incidence.option_groups[member] >> _BLOCK_BITS] = -2
        state.sizes[0], state.sizes[1], state.sizes[2] = trail_marks[depth], 0, 0
        _remove_option(incidence, state, guesses[depth], group_count)


@kernel
def find_decided_values(variable_offsets: Indices, is_live: NDArray[np.bool_]) -> Indices:
    values = np.zeros(len(variable_offsets) - 1, np.int32)
    for variable in range(len(values)):
        live_count = 0
        for option in range(variable_offsets[variable], variable_offsets[variable + 1]):
            if is_live[option]:
                live_count, values[variable] = live_count + 1, option - variable_offsets[variable] + 1
        values[variable] *= live_count == 1
    return values
