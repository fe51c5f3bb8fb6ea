"""Everything that decides a training run of the cavity operator."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from gram.operators.cavity.network import CavitySettings
from gram.problems.registry import KindSettings
from gram.puzzles.splits import SplitChoice
from gram.training.episodes import EpisodeSettings
from gram.training.optimizers import OptimizerSettings
from gram.training.regeneration import RegenerationSettings
from gramrun.settings import MAX_MAGNITUDE, Count, NonNegative, Settings
from gramrun.trainer import TrainingSettings

MAX_ROLLOUTS = 2**18  # on each device


class WindowSettings(Settings):
    steps: int = Field(ge=1, le=1024)  # K
    batch: int = Field(ge=1, le=65536)
    # Batches of rollouts that take turns, so that consecutive updates see other problems.
    turns: int = Field(ge=1, le=65536)

    @model_validator(mode="after")
    def _check_rollout_count(self) -> Self:
        if (rollout_count := self.batch * self.turns) > MAX_ROLLOUTS:
            raise ValueError(
                f"batch times turns is {rollout_count:,} rollouts; the limit is {MAX_ROLLOUTS:,}"
            )
        return self


class ValidationSettings(Settings):
    puzzles: Count
    steps: Count


class DataSettings(Settings):
    train: SplitChoice | None
    validation: SplitChoice | None
    limit: int = Field(ge=1, le=1_000_000)


class LossSettings(Settings):
    log_loss_scale: float = Field(ge=1e-12, le=MAX_MAGNITUDE)
    dead_end_weight: NonNegative


class ProblemTrainingSettings(KindSettings, TrainingSettings):
    data: DataSettings
    operator: CavitySettings
    window: WindowSettings
    episodes: EpisodeSettings
    loss: LossSettings
    regeneration: RegenerationSettings | None = None  # replaces guesses
    optim: OptimizerSettings
    validation: ValidationSettings
    compile: Literal["auto", False] = "auto"

    def inputs(self) -> list[Path]:
        files = [
            self.kind.get_input(self.kind.get_file(path))
            for path in (self.data.train, self.data.validation)
            if path
        ]
        return [*files, *filter(None, [self.kind_file])]

    @model_validator(mode="after")
    def _check_precision(self) -> Self:
        if self.trainer.precision != "32-true":
            raise ValueError("the cavity operator trains in float32; leave trainer.precision at 32-true")
        return self
