"""Decoders that follow the operator forward and never look back."""

from typing import Literal, override

import numpy as np

from gram.decode.base import Decoder
from gram.decode.results import DecodeResult, SolutionSet
from gram.decode.scheduler import Rollout
from gram.operators.slots import Slot
from gramrun.settings import Count, NonNegative


class Greedy(Decoder):
    """One trajectory, which stops early once the ruler is 0."""

    name: Literal["greedy"] = "greedy"
    steps: Count = 128

    @property
    @override
    def logic(self) -> str:
        return "the observation, and the ruler to stop"

    @override
    def roll_out(self, slot: Slot, generator: np.random.Generator, found: SolutionSet) -> Rollout:
        yield from slot.run_steps(self.steps)
        return DecodeResult(slot.assignment, slot.is_solved)


class Sample(Decoder):
    """Best of `samples` trajectories that observe sampled values, and take the operator's latent noise."""

    can_enumerate = True

    name: Literal["sample"] = "sample"
    steps: Count = 128
    samples: Count = 16
    temperature: NonNegative = 1.0

    @property
    @override
    def logic(self) -> str:
        return "the observation, and the ruler to stop and to pick among the samples"

    @override
    def roll_out(self, slot: Slot, generator: np.random.Generator, found: SolutionSet) -> Rollout:
        structure, least_violation_count, best = slot.problem.structure, np.inf, slot.problem.clues
        for _ in range(self.samples):
            slot.restart()
            for step in range(self.steps):
                if step:
                    noise = self.temperature * generator.gumbel(size=structure.option_count)
                    slot.write(structure.select_best_values(slot.logits + noise))
                slot.sample_latent_noise(generator)
                yield
                if slot.is_solved:
                    found.add(slot.assignment)
                    break
            if found.is_full:
                break
            if slot.violation_count < least_violation_count:
                least_violation_count, best = slot.violation_count, slot.assignment
        return found.build_result(best)
