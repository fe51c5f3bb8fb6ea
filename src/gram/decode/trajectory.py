"""One trajectory under input noise: no guess, no stack and no restart."""

from collections.abc import Sequence
from typing import Literal, override

from torch import Tensor

from gram.decode.base import Decoder
from gram.decode.batched import BatchPolicy, run_batches
from gram.decode.engine import Engine
from gram.decode.results import DecodeResultIterator
from gram.operators.cavity.rollouts import RolloutBatch
from gram.problems.problem import Problem
from gramrun.settings import Count, NonNegative


class Trajectory(Decoder):
    """Each step's input is `feedback` times the last probabilities, plus `noise` times a standard normal."""

    name: Literal["trajectory"] = "trajectory"
    steps: Count = 32768
    feedback: NonNegative = 0.15
    noise: NonNegative = 1.0

    @property
    @override
    def logic(self) -> str:
        return "the observation, dropping the options that a clue rules out directly, and the ruler to stop"

    @override
    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        return run_batches(engine, problems, lambda rollouts, _: _TrajectoryPolicy(rollouts, self), seed, 1)


class _TrajectoryPolicy(BatchPolicy):
    def __init__(self, rollouts: RolloutBatch, settings: Trajectory) -> None:
        super().__init__(rollouts, settings.steps)
        self._settings = settings

    @override
    def advance(self) -> Tensor:
        rollouts, settings = self.rollouts, self._settings
        output = rollouts.step(
            settings.feedback * rollouts.probabilities + settings.noise * self.get_noise(self.step_counts)
        )
        self.step_counts += rollouts.is_running
        return output.is_solved
