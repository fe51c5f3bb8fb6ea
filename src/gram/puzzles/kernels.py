"""The compiled loops of propagation, search and generation, for one grid of any size.

Cells are flat. A cell's *mask* has bit d - 1 set while digit d is possible there. The loops share a file
because numba's disk cache does not notice a change to a function that is called from another file.
"""

# ruff: noqa: NPY002 (inside numba, np.random is a private generator for each thread)

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from gram.puzzles.grids import Geometry

Cells = NDArray[np.uint8]
Masks = NDArray[np.int32]
Indices = NDArray[np.uint16]

_TEMPERATURE = 0.3  # of hardening, on the logarithm of the guesses

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
# Numba counts references to every array of every call, with atomic operations. These loops allocate nothing.
inner = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


class Workspace(NamedTuple):
    stack: Masks  # [depth, cell]; row 0 is the root
    queue: Indices  # cells that are down to one digit, which their peers have not yet lost
    guessed: Indices  # [depth]: the cell of each open guess
    solutions: Masks  # [solution, cell]


def create_workspace(cells: int, solutions: int) -> Workspace:
    return Workspace(
        np.zeros((cells + 1, cells), np.int32),
        np.zeros(2 * cells, np.uint16),
        np.zeros(cells, np.uint16),
        np.zeros((solutions, cells), np.int32),
    )


@inner
def _is_single(mask: int) -> bool:
    return mask & (mask - 1) == 0


@inner
def _count_bits(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@inner
def _get_digit(mask: int) -> int:
    return _count_bits(mask - 1) + 1 if _is_single(mask) else 0


@inner
def _load_grid(grid: Cells, shape: Geometry, workspace: Workspace) -> int:
    """Put `grid` at the root, with its clues in the queue. Returns their number."""
    every_digit = (1 << shape.units.shape[1]) - 1
    queue_length = 0
    for cell in range(len(grid)):
        workspace.stack[0, cell] = 1 << (grid[cell] - 1) if grid[cell] else every_digit
        workspace.queue[queue_length] = cell
        queue_length += grid[cell] > 0
    return queue_length


@inner
def _propagate(
    masks: Masks, queue: Indices, queue_length: int, uses_hidden_singles: bool, shape: Geometry
) -> bool:
    """Apply naked singles, and perhaps hidden ones, to a fixed point. False on a contradiction."""
    units, peers = shape
    every_digit = (1 << units.shape[1]) - 1
    while True:
        while queue_length:
            queue_length -= 1
            cell = queue[queue_length]
            keep, emptied = ~masks[cell], False
            for index in range(peers.shape[1]):  # without branches: they would be unpredictable
                peer = peers[cell, index]
                before = masks[peer]
                after = before & keep
                masks[peer] = after
                queue[np.uint64(queue_length)] = peer
                queue_length += (after != before) & _is_single(after)
                emptied |= after == 0
            if emptied:
                return False
        for unit in range(len(units) * uses_hidden_singles):
            once, twice, placed = 0, 0, 0
            for index in range(units.shape[1]):
                mask = masks[units[unit, index]]
                twice |= once & mask
                once |= mask
                placed |= mask * _is_single(mask)
            if once != every_digit:
                return False
            hidden = once & ~twice & ~placed
            if not hidden:
                continue
            for cell in units[unit]:
                forced = masks[cell] & hidden
                if forced:
                    if not _is_single(forced):
                        return False
                    masks[cell] = forced
                    queue[queue_length] = cell
                    queue_length += 1
        if not queue_length:
            return True


@inner
def _choose_branch(masks: Masks, shape: Geometry) -> tuple[int, int]:
    """A cell and the digits to try there first; cell -1 if the grid is full."""
    units, peers = shape
    best, min_count, max_peer_count = -1, 99, -1
    for cell in range(len(masks)):
        count = _count_bits(masks[cell])
        if count == 2:  # prefer the pair that touches the most peers: it shrinks both subtrees
            peer_count = 0
            for index in range(peers.shape[1]):
                peer_count += masks[peers[cell, index]] & masks[cell] != 0
            if peer_count > max_peer_count:
                best, min_count, max_peer_count = cell, 2, peer_count
        elif 2 < count < min_count:
            best, min_count = cell, count
    if best < 0:
        return -1, 0
    if min_count > 2:  # a digit with two cells in a unit is as narrow a choice as a pair
        for unit in units:
            once, twice, thrice = 0, 0, 0
            for cell in unit:
                thrice |= twice & masks[cell]
                twice |= once & masks[cell]
                once |= masks[cell]
            for cell in unit:
                if masks[cell] & twice & ~thrice:
                    return np.int64(cell), masks[cell] & twice & ~thrice  # type: ignore[return-value]
    return best, masks[best]


@inner
def _search(
    queue_length: int,
    solution_limit: int,
    node_limit: int,
    shuffle: bool,
    shape: Geometry,
    workspace: Workspace,
) -> tuple[int, int]:
    """Find up to `solution_limit` solutions below the root. Returns their number and the node count.

    The search was cut short exactly if the nodes exceed `node_limit`.
    """
    stack, queue, guessed, solutions = workspace
    found, nodes, depth = 0, 0, 0
    while True:
        masks = stack[depth]
        if _propagate(masks, queue, queue_length, True, shape):
            cell, options = _choose_branch(masks, shape)
            if cell >= 0:
                nodes += 1
                if nodes > node_limit:
                    return found, nodes
                for _ in range(np.random.randint(_count_bits(options)) if shuffle else 0):
                    options &= options - 1
                guess = options & -options
                for other in range(len(masks)):
                    stack[depth + 1, other] = masks[other]
                masks[cell] ^= guess  # this level becomes the alternative: any digit but that one
                guessed[depth] = cell
                depth += 1
                stack[depth, cell] = guess
                queue[0], queue_length = cell, 1
                continue
            if found < len(solutions):
                for other in range(len(masks)):
                    solutions[found, other] = masks[other]
            found += 1
        if found == solution_limit or depth == 0:
            return found, nodes
        depth -= 1
        queue[0] = guessed[depth]
        queue_length = 1 if _is_single(stack[depth, queue[0]]) else 0


@inner
def _write_digits(masks: Masks, grid: Cells) -> None:
    for cell in range(len(grid)):
        grid[cell] = _get_digit(masks[cell])


@kernel
def propagate_each(grids: Cells, shape: Geometry, workspace: Workspace) -> None:
    """Fill in what singles force, in place. A contradictory grid is left as it was."""
    for grid in grids:
        if _propagate(workspace.stack[0], workspace.queue, _load_grid(grid, shape, workspace), True, shape):
            _write_digits(workspace.stack[0], grid)


@kernel
def solve_each(
    grids: Cells,
    counters: NDArray[np.int64],
    solution_limit: int,
    node_limit: int,
    shape: Geometry,
    workspace: Workspace,
) -> None:
    """Replace each grid with its first solution, if any. `counters` [grid, 2] gets solutions and nodes."""
    for index, grid in enumerate(grids):
        found, nodes = _search(
            _load_grid(grid, shape, workspace), solution_limit, node_limit, False, shape, workspace
        )
        counters[index, 0], counters[index, 1] = found, nodes
        if found:
            _write_digits(workspace.solutions[0], grid)


@inner
def _remove_redundant_clues(
    grid: Cells, order: NDArray[np.int64], node_limit: int, shape: Geometry, workspace: Workspace
) -> None:
    """Remove, in `order`, each clue that is proved unnecessary for a unique solution."""
    for cell in order:
        digit = grid[cell]
        if not digit:
            continue
        grid[cell] = 0
        queue_length = _load_grid(grid, shape, workspace)
        workspace.stack[0, cell] ^= 1 << (digit - 1)  # a second solution would have to differ here
        if _is_single(workspace.stack[0, cell]):
            workspace.queue[queue_length] = cell
            queue_length += 1
        found, nodes = _search(queue_length, 1, node_limit, False, shape, workspace)
        if found or nodes > node_limit:
            grid[cell] = digit


@kernel
def _remove_random_clue(
    grid: Cells, node_limit: int, shape: Geometry, workspace: Workspace
) -> tuple[int, int, Masks]:
    """Remove a random clue. Returns its cell, its digit, and the other clues that would each do instead."""
    cell = np.random.randint(len(grid))
    while not grid[cell]:
        cell = np.random.randint(len(grid))
    digit, grid[cell] = grid[cell], 0
    found, nodes = _search(
        _load_grid(grid, shape, workspace), len(workspace.solutions), node_limit, False, shape, workspace
    )
    once, twice = np.zeros(len(grid), np.int32), np.zeros(len(grid), np.int32)
    if 1 < found < len(workspace.solutions) and nodes <= node_limit:
        for solution in range(found):
            for other in range(len(grid)):
                twice[other] |= once[other] & workspace.solutions[solution, other]
                once[other] |= workspace.solutions[solution, other]
    twice[cell] |= 1 << (digit - 1)
    return cell, digit, once & ~twice  # a digit that only one solution has singles that solution out


@kernel
def _minimize_clue_count(
    grid: Cells, order: NDArray[np.int64], moves: int, node_limit: int, shape: Geometry, workspace: Workspace
) -> None:
    """Swap clues at random, and drop any that a swap makes unnecessary."""
    for _ in range(moves):
        cell, digit, replacements = _remove_random_clue(grid, node_limit, shape, workspace)
        choices = 0
        for other, mask in enumerate(replacements):
            while mask:
                choices += 1
                if np.random.randint(choices) == 0:
                    cell, digit = other, _get_digit(mask & -mask)
                mask &= mask - 1
        grid[cell] = digit
        if choices:
            _remove_redundant_clues(grid, order, node_limit, shape, workspace)


@kernel
def _maximize_node_count(
    grid: Cells, moves: int, node_limit: int, shape: Geometry, workspace: Workspace
) -> None:
    """Swap clues so that the search needs more guesses, by annealing at a fixed temperature."""
    cost, max_cost, hardest = 1.0, 0.0, grid.copy()
    for _ in range(moves):
        cell, digit, replacements = _remove_random_clue(grid, node_limit, shape, workspace)
        threshold = cost * np.exp(-_TEMPERATURE * np.random.exponential())
        for other, mask in enumerate(replacements):
            before = grid[other]
            while mask:
                grid[other] = _get_digit(mask & -mask)
                trial = (
                    1.0
                    + _search(_load_grid(grid, shape, workspace), 2, node_limit, False, shape, workspace)[1]
                )
                if trial >= threshold:
                    cell, digit, cost, threshold = other, grid[other], trial, trial
                mask &= mask - 1
            grid[other] = before
        grid[cell] = digit
        if cost > max_cost:
            max_cost, hardest = cost, grid.copy()
    grid[:] = hardest


@kernel
def generate_each(
    grids: Cells,
    seeds: NDArray[np.uint32],
    thin_moves: int,
    harden_moves: int,
    node_limit: int,
    shape: Geometry,
    workspace: Workspace,
) -> None:
    """Turn each empty grid into a puzzle that depends on its seed alone."""
    cells = grids.shape[1]
    for grid, seed in zip(grids, seeds):  # noqa: B905
        np.random.seed(seed)
        while not _search(_load_grid(grid, shape, workspace), 1, 4 * cells, True, shape, workspace)[0]:
            pass  # a long search is cheaper to restart than to finish
        _write_digits(workspace.solutions[0], grid)
        order = np.random.permutation(cells)
        _remove_redundant_clues(grid, order, node_limit, shape, workspace)
        _minimize_clue_count(grid, order, thin_moves, node_limit, shape, workspace)
        if harden_moves:
            _maximize_node_count(grid, harden_moves, node_limit, shape, workspace)
            _remove_redundant_clues(grid, order, node_limit, shape, workspace)
