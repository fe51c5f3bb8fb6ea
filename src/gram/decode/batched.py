"""Decoders whose state lies in tensors, and the loop that refills their finished rows.

Shapes: S rows of a `RolloutBatch`, each with room for O options.
"""

import functools
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, DecodeResultIterator, SolutionSet
from gram.decode.scheduler import derive_seed
from gram.operators.cavity.graph import LiveGraph, build_root_graph
from gram.operators.cavity.operator import CavityRunner, get_batch_size
from gram.operators.cavity.rollouts import RolloutBatch
from gram.problems.problem import Problem
from gram.problems.structure import Assignment

_NOISE_TABLE_SIZE = 2**21  # at least twice the limit on a problem's options
_NOISE_STRIDE = 648_055  # odd, and near the golden section of half the table
_MIN_SIZE_CLASS = 128


@functools.cache
def _create_noise_table(device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal(_NOISE_TABLE_SIZE, np.float32)).to(
        device
    )


class BatchPolicy(ABC):
    """One decoder on one batch. What it does in a row must depend on that row alone.

    Every tensor attribute has a row for each rollout.
    """

    def __init__(self, rollouts: RolloutBatch, max_step_count: int) -> None:
        self.rollouts, self.max_step_count = rollouts, max_step_count
        self.step_counts, self.node_counts, self.step_limits, self.seeds = (self.allocate() for _ in range(4))

    def allocate(self, dtype: torch.dtype = torch.long) -> Tensor:
        return torch.zeros(self.rollouts.row_count, dtype=dtype, device=self.rollouts.device)

    def get_noise(self, draw_indices: Tensor) -> Tensor:
        """[S, O]: standard normal values that depend on each row's seed and its draw's index alone."""
        windows = _create_noise_table(self.rollouts.device).unfold(0, self.rollouts.option_count, 1)
        return windows[(self.seeds + draw_indices * _NOISE_STRIDE) % (_NOISE_TABLE_SIZE // 2)]

    def start(self, rows: Tensor) -> None:
        """Begin on newly loaded rows."""
        self.step_counts[rows], self.node_counts[rows], self.step_limits[rows] = 0, 0, self.max_step_count
        self.rollouts.reset(rows)

    @abstractmethod
    def advance(self) -> Tensor:
        """Take one step in each running row, and return where it found a solution, [S].

        A row ends once its step count reaches its limit.
        """

    def record_solution(self, row: int, solution_count: int) -> None:  # noqa: B027
        """Learn that the row's solution is new, and that further ones are requested."""


class _Worker:
    """A batch, and the problems in its rows."""

    def __init__(self, policy: BatchPolicy) -> None:
        self.policy = policy
        self.entries: dict[int, tuple[int, LiveGraph, SolutionSet]] = {}  # by row; with the problem's index

    @torch.inference_mode()
    def fill(self, waiting: deque[tuple[int, LiveGraph, SolutionSet]], seed: int) -> None:
        rollouts = self.policy.rollouts
        if not waiting and 0 < 2 * len(self.entries) <= rollouts.row_count:
            self._drop_free_rows()
        if len(self.entries) == rollouts.row_count or not waiting:
            return
        rows, seeds = (
            [row for row in range(rollouts.row_count) if row not in self.entries][: len(waiting)],
            [],
        )
        for row in rows:
            _, graph, found = self.entries[row] = waiting.popleft()
            rollouts.load(row, graph)
            seeds.append(int(np.random.SeedSequence(derive_seed(seed, found.problem)).generate_state(1)[0]))
        indices = torch.tensor(rows, device=rollouts.device)
        self.policy.seeds[indices] = indices.new_tensor(seeds)
        self.policy.start(indices)

    def _drop_free_rows(self) -> None:
        rollouts = self.policy.rollouts
        rows = torch.tensor(list(self.entries), device=rollouts.device)
        for owner in (self.policy, rollouts):
            vars(owner).update(
                {name: value[rows] for name, value in vars(owner).items() if isinstance(value, Tensor)}
            )
        self.entries = dict(enumerate(self.entries.values()))
        for row, (_, graph, _) in self.entries.items():
            rollouts.load(row, graph)

    @torch.inference_mode()
    def advance(self) -> list[tuple[int, DecodeResult]]:
        """Take one step. Only rows that find a solution or end reach the host."""
        policy, rollouts = self.policy, self.policy.rollouts
        was_running = rollouts.is_running.clone()
        is_solved = policy.advance() & was_running
        is_spent = (policy.step_counts >= policy.step_limits) & was_running
        if not len(rows := (is_solved | is_spent).nonzero()[:, 0]):
            return []
        columns = (rows, is_solved[rows], is_spent[rows], policy.step_counts[rows], policy.node_counts[rows])
        answers, results, ended_rows = rollouts.get_answers(rows).numpy(force=True), [], []
        for answer, (row, solved, spent, step_count, node_count) in zip(
            answers, torch.stack(columns, 1).tolist(), strict=True
        ):
            index, graph, found = self.entries[row]
            options = np.concatenate([graph.options[answer[: len(graph.options)]], found.problem.given])
            assignment: Assignment = found.problem.structure.get_assignment(options)
            if solved and found.add(assignment) and not found.is_full:
                policy.record_solution(row, len(found.solutions))
                spent = step_count >= policy.step_limits[row]
            if spent or found.is_full:
                results.append(
                    (index, replace(found.build_result(assignment, node_count), step_count=step_count))
                )
                ended_rows.append(row)
                del self.entries[row]
        if ended_rows:
            rollouts.stop(rows.new_tensor(ended_rows))
        return results


def run_batches(
    engine: Engine | None,
    problems: Sequence[Problem],
    create_policy: Callable[[RolloutBatch, int], BatchPolicy],
    seed: int,
    solution_limit: int,
) -> DecodeResultIterator:
    """`create_policy` also gets the batch's size class: a bound on its problems' options and memberships."""
    if not (engine and isinstance(engine.runner, CavityRunner)):
        raise TypeError("this decoder needs an Engine with a cavity operator")
    queues: dict[int, deque[tuple[int, LiveGraph, SolutionSet]]] = defaultdict(deque)
    for index, problem in enumerate(problems):
        graph, is_contradictory = build_root_graph(problem)
        if is_contradictory or not len(graph.options):
            yield index, DecodeResult(problem.clues, not is_contradictory)
            continue
        size_class = _MIN_SIZE_CLASS
        while size_class < graph.size:
            size_class *= 4
        queues[size_class].append((index, graph, SolutionSet(problem, solution_limit)))

    with ThreadPoolExecutor(engine.worker_count, initializer=torch.set_num_threads, initargs=(1,)) as threads:
        for size_class, waiting in queues.items():
            graphs = [graph for _, graph, _ in waiting]
            max_row_count = max(
                1, get_batch_size(engine.device) // max(_MIN_SIZE_CLASS, *(graph.size for graph in graphs))
            )
            row_count = min(max_row_count, -(-len(graphs) // engine.worker_count))
            stepping: deque[tuple[_Worker, Future[list[tuple[int, DecodeResult]]] | None]] = deque(
                (
                    _Worker(create_policy(RolloutBatch(engine.runner, graphs, row_count), size_class)),
                    None,
                )
                for _ in range(min(engine.worker_count, len(graphs)))
            )
            while stepping:  # in a fixed order, so that a repeated run fills the same rows
                worker, future = stepping.popleft()
                results = future.result() if future else []
                worker.fill(waiting, seed)
                if worker.entries:
                    stepping.append((worker, threads.submit(worker.advance)))
                yield from results
