"""The exact solver, propagation and the generator, for batches, on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gram.puzzles import kernels
from gram.puzzles.grids import Grids, build_geometry, require_grids
from gramrun.threads import thread_count

NODE_LIMIT = 200_000  # guesses a puzzle
_REMOVAL_NODE_LIMIT = 1_000  # guesses to prove one clue unnecessary
_SWAP_SOLUTIONS = 128  # local search skips a clue whose removal admits this many solutions


@dataclass(frozen=True)
class Solutions:
    grids: Grids  # the first solution found, or the puzzle itself if none was
    counts: NDArray[np.int64]  # solutions found, up to the number requested
    nodes: NDArray[np.int64]  # guesses made
    gave_up: NDArray[np.bool_]  # the node limit ended the search, so `counts` is only a lower bound

    @property
    def is_unsatisfiable(self) -> NDArray[np.bool_]:
        return (self.counts == 0) & ~self.gave_up


def solve(
    puzzles: ArrayLike,
    *,
    count_up_to: int = 2,
    node_limit: int = NODE_LIMIT,
    boxes: bool = True,
    diagonal: bool = False,
) -> Solutions:
    """Solve exactly. Counting up to 2, the default, proves a solution unique."""
    if count_up_to < 1:
        raise ValueError("count_up_to must be at least 1")
    grids = require_grids(puzzles).copy()
    shape, cells = build_geometry(grids.shape[1], boxes, diagonal), _flatten_grids(grids)
    counters = np.zeros((len(grids), 2), np.int64)

    def solve_part(part: slice) -> None:
        workspace = kernels.create_workspace(cells.shape[1], 1)
        kernels.solve_each(cells[part], counters[part], count_up_to, node_limit, shape, workspace)

    _run_in_parallel(solve_part, len(grids))
    counts, nodes = counters.T
    return Solutions(grids, counts, np.minimum(nodes, node_limit), nodes > node_limit)


def is_solution(
    answers: ArrayLike, puzzles: ArrayLike, *, boxes: bool = True, diagonal: bool = False
) -> NDArray[np.bool_]:
    """Which answers are full, keep their puzzle's clues and break no rule."""
    answers, puzzles = require_grids(answers), require_grids(puzzles)
    if puzzles.shape not in (answers.shape, (1, *answers.shape[1:])):
        raise ValueError(f"answers have shape {answers.shape}, and puzzles have shape {puzzles.shape}")
    fits = ((answers > 0) & ((puzzles == 0) | (puzzles == answers))).all(axis=(1, 2))
    return fits & (solve(answers, node_limit=0, boxes=boxes, diagonal=diagonal).counts > 0)


def propagate(puzzles: ArrayLike, *, boxes: bool = True) -> Grids:
    """E0: naked and hidden singles to a fixed point. A puzzle that they refute comes back unchanged."""
    grids = require_grids(puzzles).copy()
    shape, cells = build_geometry(grids.shape[1], boxes), _flatten_grids(grids)
    _run_in_parallel(
        lambda part: kernels.propagate_each(cells[part], shape, kernels.create_workspace(cells.shape[1], 0)),
        len(grids),
    )
    return grids


def generate(
    count: int,
    *,
    seed: int | tuple[int, ...],
    size: int = 9,
    boxes: bool = True,
    thin: int = 0,
    harden: int = 0,
    diagonal: bool = False,
) -> Grids:
    """Random puzzles with one solution each. A larger `count` extends the same sequence.

    A clue stays unless it is proved unnecessary within a node limit, so a 9x9 puzzle is minimal and a larger
    one nearly so. Local search then swaps one clue for another: `thin` times towards fewer clues, and
    `harden` times towards more guesses for the exact solver.
    """
    shape = build_geometry(size, boxes, diagonal)
    grids = np.zeros((count, size, size), np.uint8)
    seeds = np.random.SeedSequence(seed).generate_state(count).astype(np.uint32)

    def generate_part(part: slice) -> None:
        workspace = kernels.create_workspace(size * size, _SWAP_SOLUTIONS)
        kernels.generate_each(
            _flatten_grids(grids)[part], seeds[part], thin, harden, _REMOVAL_NODE_LIMIT, shape, workspace
        )

    _run_in_parallel(generate_part, count)
    return grids


def _flatten_grids(grids: Grids) -> Grids:
    return grids.reshape(len(grids), grids.shape[1] ** 2)


def _run_in_parallel(workspace: Callable[[slice], None], count: int) -> None:
    # Threads around kernels that release the GIL, in small parts: they balance, and Ctrl-C gets through.
    threads = thread_count()
    step = min(256, count // (16 * threads) + 1)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(workspace, (slice(start, start + step) for start in range(0, count, step))))
