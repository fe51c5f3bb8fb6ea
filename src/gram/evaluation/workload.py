"""Whether an evaluation has enough work to repay compiling.

Steps differ a thousandfold between problems, so a few are decoded uncompiled first. Steps are counted, not
seconds, so that a repeated command makes the same choice.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, SolutionSet
from gram.decode.scheduler import Rollout, run_policy
from gram.evaluation.source import Source
from gram.operators.slots import Slot
from gram.problems.problem import Problem
from gramrun.compilation import BREAK_EVEN_FLOPS

_SAMPLING_STRIDE = 16  # the pilot run takes one problem in this many, and so that fraction of the time
_MAX_SAMPLE_SIZE = 256  # a few problems take most of the steps, and a smaller sample misses them


def should_compile(
    engine: Engine, decoder: Decoder, sources: Sequence[Source], seed: int, model_count: int = 1
) -> bool:
    """`engine` is uncompiled. `model_count` models will each decode `sources` with the same graph."""
    remaining_flops = BREAK_EVEN_FLOPS / model_count
    for source in sources if engine.runner.can_compile else ():
        sample_size = min(source.count // _SAMPLING_STRIDE, _MAX_SAMPLE_SIZE)
        if not sample_size:
            continue
        # What one step on the sample stands for in the whole source.
        step_flops = max(1, engine.runner.count_step_flops(source.first_problem)) * source.count / sample_size
        sample = _sample_evenly(source, sample_size)
        remaining_flops -= step_flops * _count_steps(
            engine, decoder, sample, seed, remaining_flops / step_flops
        )
        if remaining_flops <= 0:
            return True
    return False


def _sample_evenly(source: Source, sample_size: int) -> list[Problem]:
    """Files are often sorted by difficulty. Problems with no solution are left out, as in scoring."""
    stride = source.count // sample_size
    sample = list(itertools.islice(source.iterate_problems(), stride // 2, stride * sample_size, stride))
    results = source.kind.solve_exactly(sample, 1)
    return [problem for problem, result in zip(sample, results, strict=True) if not result.is_unsatisfiable]


def _count_steps(
    engine: Engine, decoder: Decoder, problems: list[Problem], seed: int, max_steps: float
) -> int:
    """The operator steps that `decoder` takes on `problems`, up to about `max_steps` in all."""
    step_count = 0

    def policy(index: int, slot: Slot, generator: np.random.Generator) -> Rollout:
        nonlocal step_count
        for _ in decoder.roll_out(slot, generator, SolutionSet(slot.problem, 1)):
            step_count += 1
            if step_count > max_steps:
                break
            yield
        return DecodeResult(slot.assignment, False)

    for _ in run_policy(engine, problems, policy, seed):
        pass
    return step_count
