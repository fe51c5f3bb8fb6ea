"""The settings that every training run has, and the `lightning.Trainer` that follows from them."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import lightning
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from pydantic import Field, field_validator, model_validator

from gramrun.ddp import TeamEnvironment, ddp_strategy
from gramrun.errors import UserError
from gramrun.hardware import Precision, choose_device, choose_precision
from gramrun.settings import (
    INCIDENTAL_TO_TRAINING,
    MAX_COUNT,
    MAX_DEVICES,
    Count,
    NodeCount,
    Settings,
    TaskSettings,
)
from gramrun.team import ALONE, Layout, Team

_FIXED: dict[str, Any] = {
    "max_epochs": -1,  # time is counted in steps
    "min_epochs": 0,  # with min_steps, the default is 1, and an epoch never ends
    "check_val_every_n_epoch": None,
    "num_sanity_val_steps": 0,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # it would pad the data; each rank draws its own batches instead
    "inference_mode": False,  # its tensors are of another kind, and would need graphs of their own
}
_REFUSAL_HINTS = {
    **dict.fromkeys(("gradient_clip_val", "gradient_clip_algorithm"), "set optim.clip_norm"),
    "accumulate_grad_batches": "set window.batch for Sudoku; tic-tac-toe takes all boards at once",
    "overfit_batches": "to overfit, give data.train a small file, or narrow data.plies for tic-tac-toe",
    "default_root_dir": "set out=",
    **dict.fromkeys(("callbacks", "logger", "plugins"), "the run supplies its own"),
    **dict.fromkeys(
        ("max_epochs", "min_epochs", "limit_train_batches", "fast_dev_run"),
        "a run's length is trainer.max_steps",
    ),
}
_LIGHTNING_ARGUMENTS = inspect.signature(lightning.Trainer).parameters.keys()

# The default of an argument that is left out of the run's record unless it is set.
_UNSET = Field(None, exclude_if=lambda value: value is None)


class TrainerSettings(Settings):
    """The arguments of `lightning.Trainer` that take effect in a run. Any other is refused."""

    max_steps: Count
    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    precision: Precision
    # A count, -1 for all GPUs, a list of their indices, or "auto" or "0,1".
    devices: (
        Annotated[int, Field(ge=-1, le=MAX_DEVICES)]
        | list[Annotated[int, Field(ge=0, lt=MAX_DEVICES)]]
        | Annotated[str, Field(pattern=r"^(auto|(\d\d?, ?)+\d?\d?)$")]
    )
    num_nodes: NodeCount = 1
    strategy: Literal["auto", "ddp"] = "auto"  # both mean DDP on more than one device
    val_check_interval: Count | None = None
    log_every_n_steps: Count
    enable_progress_bar: bool

    max_time: str | dict[str, Annotated[int, Field(ge=0, le=10**6)]] | None = _UNSET
    min_steps: Count | None = _UNSET
    limit_val_batches: Literal[0, 1] | None = _UNSET  # validation is a single batch
    deterministic: bool | Literal["warn"] | None = _UNSET
    benchmark: bool | None = _UNSET
    detect_anomaly: bool | None = _UNSET
    sync_batchnorm: bool | None = _UNSET
    profiler: Literal["simple", "advanced", "pytorch"] | None = _UNSET

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsupported_arguments(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name in _LIGHTNING_ARGUMENTS and name not in cls.model_fields:
                hint = _REFUSAL_HINTS.get(name, "a run draws its own batches, and saves and logs by itself")
                raise ValueError(f"{name} cannot be set; {hint}")
        return values

    @field_validator("max_time")
    @classmethod
    def _check_duration(cls, duration: Any) -> Any:
        try:
            Timer(duration)
        except MisconfigurationException, OverflowError, TypeError:
            raise ValueError("write days, hours, minutes and seconds, as in 00:00:10:00") from None
        return duration

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.min_steps and self.min_steps > self.max_steps:
            raise ValueError(f"min_steps={self.min_steps} exceeds max_steps={self.max_steps}")
        # On one CPU: the machine that submits a sweep may lack the devices that its trials will have.
        self.model_copy(update={"accelerator": "cpu", "devices": 1}).layout()
        return self

    @property
    def max_seconds(self) -> float | None:
        return Timer(self.max_time).time_remaining()

    def layout(self) -> Layout:
        try:
            trainer = self.build(ALONE, logger=False)
        except (MisconfigurationException, TypeError, KeyError, ValueError) as error:
            raise UserError(str(error)) from error
        on_gpus = trainer.strategy.root_device.type == "cuda"
        return Layout(trainer.num_devices, self.num_nodes, tuple(trainer.device_ids) if on_gpus else ())

    def build(self, team: Team, plugins: Sequence[Any] = (), **parts: Any) -> lightning.Trainer:
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)  # banners and tips
        logging.getLogger("lightning.pytorch.profilers").setLevel(logging.INFO)  # the profile itself
        device = choose_device(self.accelerator)
        return lightning.Trainer(
            # Under max_time, Lightning would end the run; `Safeguard` pauses it instead.
            **self.model_dump(
                exclude={"accelerator", "precision", "enable_progress_bar", "strategy", "max_time"}
            ),
            strategy=ddp_strategy() if team.size > 1 else "auto",
            plugins=[TeamEnvironment(team, self.num_nodes), *plugins],
            accelerator=device.type,
            precision=choose_precision(self.precision, device),
            **parts,
            **_FIXED,
            enable_progress_bar=False,  # the run has its own
        )


class TrainingSettings(TaskSettings):
    incidental = (
        *INCIDENTAL_TO_TRAINING,
        # A stored run may record one of these, and must resume without it.
        *(f"trainer.{name}" for name in _LIGHTNING_ARGUMENTS - TrainerSettings.model_fields.keys()),
    )

    trainer: TrainerSettings
    checkpoint_seconds: float = Field(gt=0, le=MAX_COUNT)

    def layout(self) -> Layout:
        layout = self.trainer.layout()
        if self.trainer.sync_batchnorm and layout.size > 1 and not layout.gpus:
            raise UserError("trainer.sync_batchnorm=true needs GPUs. Remove it, or set trainer.devices=1.")
        return layout
