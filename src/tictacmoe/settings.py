"""Everything that decides a tic-tac-toe training run."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gramrun.errors import UserError
from gramrun.settings import (
    MAX_COUNT,
    Count,
    NonNegative,
    Positive,
    Probability,
    Settings,
    as_list,
)
from gramrun.trainer import TrainingSettings
from tictacmoe.architecture import Architecture
from tictacmoe.game import Selection


class OptimSettings(Settings):
    lr: Positive
    weight_decay: NonNegative
    cycle_steps: Count
    clip_norm: Positive


class LossSettings(Settings):
    margin: Positive
    balance: NonNegative


class StopSettings(Settings):
    margin: int = Field(ge=0, le=MAX_COUNT)
    check_every: Count


class QuantizeSettings(Settings):
    int8: list[str] | Literal["all"]
    fine_tune: Probability

    @field_validator("int8", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return names if names == "all" else as_list(names)


class TrainSettings(TrainingSettings):
    net: Architecture
    data: Selection
    optim: OptimSettings
    loss: LossSettings
    quantize: QuantizeSettings
    stop: StopSettings

    @property
    def int8(self) -> tuple[str, ...]:
        return self.net.matrices if self.quantize.int8 == "all" else tuple(self.quantize.int8)

    @field_validator("data", mode="before")
    @classmethod
    def _one_number_is_a_list(cls, data: Any) -> Any:
        return {key: as_list(value) for key, value in data.items()} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not set(self.int8) <= set(self.net.matrices):
            raise UserError(f"quantize.int8 takes all, or a list from: {', '.join(self.net.matrices)}")
        for name in ("val_check_interval", "limit_val_batches"):
            if getattr(self.trainer, name) is not None:
                raise UserError(f"trainer.{name} has no effect on tic-tac-toe; set stop.check_every instead")
        if not self.data.mask().any():
            raise UserError("no board lies in both data.folds and data.plies; add a fold or a ply")
        return self
