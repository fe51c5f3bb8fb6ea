"""Many problems through a few batches: a finished problem makes room for the next.

A decoder is written for one problem, as a generator that acts on its `Slot`. Each `yield` is one step.
"""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import torch

from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, DecodeResultIterator
from gram.operators.base import evaluation_mode
from gram.operators.slots import Slot, SlotBatch
from gram.problems.problem import Problem

Rollout = Generator[None, None, DecodeResult]
Policy = Callable[[int, Slot, np.random.Generator], Rollout]  # takes the problem's index
_Entry = tuple[int, Slot, Rollout]


def derive_seed(seed: int, problem: Problem) -> list[int]:
    """From the problem's clues, so that its answer does not depend on its position in a file."""
    return [seed, zlib.crc32(problem.clues.astype(np.uint8).tobytes())]


def run_policy(
    engine: Engine, problems: Sequence[Problem], policy: Policy, seed: int = 0
) -> DecodeResultIterator:
    """Run `policy` on every problem. Only the steps run on other threads, so the order of events is fixed."""
    waiting = deque(range(len(problems)))
    finished: list[tuple[int, DecodeResult]] = []
    stepping: deque[tuple[Future[None], SlotBatch, list[_Entry]]] = deque()

    def resume(batch: SlotBatch, entry: _Entry) -> bool:
        index, slot, rollout = entry
        try:
            next(rollout)
        except StopIteration as stop:
            finished.append((index, replace(stop.value, step_count=slot.step_count)))
            batch.remove_slot(slot)
            return False
        slot.step_count += 1
        return True

    def fill_and_submit(batch: SlotBatch, entries: list[_Entry]) -> None:
        while waiting and batch.has_room:
            index = waiting.popleft()
            problem_seed = derive_seed(seed, problems[index])
            slot = batch.add_slot(problems[index], problem_seed)
            if resume(
                batch, entry := (index, slot, policy(index, slot, np.random.default_rng(problem_seed)))
            ):
                entries.append(entry)
        if entries:
            stepping.append((workers.submit(batch.step), batch, entries))

    workers = ThreadPoolExecutor(engine.worker_count, initializer=torch.set_num_threads, initargs=(1,))
    # The mode is set here, once: the workers share the operator, so none may switch it.
    with evaluation_mode(engine.operator), workers:
        for _ in range(engine.worker_count if problems else 0):
            fill_and_submit(engine.runner.create_batch(problems, engine.worker_count), [])
            wait(
                [step for step, *_ in stepping]
            )  # a first step may compile, which must not happen twice at once
        while stepping:
            step, batch, entries = stepping.popleft()
            step.result()
            fill_and_submit(batch, [entry for entry in entries if resume(batch, entry)])
            yield from finished
            finished.clear()
    yield from finished
