"""Running Lightning so that a run can stop at any moment and resume exactly."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO

from gramrun.callbacks import ProgressBar, Safeguard, TimeLimitReached
from gramrun.checkpoint import LAST_FILE, MODEL_FILE, CheckpointSchema, load_checkpoint, save_checkpoint
from gramrun.console import say
from gramrun.errors import UserError
from gramrun.files import blaming
from gramrun.module import BestWeights, TrainingModule
from gramrun.run import Run
from gramrun.settings import Count
from gramrun.trainer import TrainingSettings

_NEEDLESS_WARNINGS = (
    # Both concern data loaders, and a module draws its batches from the step number instead.
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*LeafSpec.*is deprecated",
    "`broadcast_buffers` is deprecated",  # it goes on to advise keeping it for buffers that differ by rank
    ".*sync_dist=True",  # every rank measures the same
    ".*callbacks used to create the checkpoint",  # a stored run may hold the state of Lightning's timer
)


class _ResumeSchema(CheckpointSchema):
    """Lightning skips some of these if they are missing, and would then restart or repeat steps."""

    global_step: Count
    state_dict: dict[str, torch.Tensor]
    loops: dict[str, dict[str, Any]]
    callbacks: dict[str, dict[str, Any]]
    optimizer_states: list[dict[str, Any]]
    lr_schedulers: list[dict[str, Any]]
    best: BestWeights | None = None


class _CheckpointIO(TorchCheckpointIO):
    """Lightning's own save stages in `$TMPDIR` and swallows permission errors."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_checkpoint(Path(path), self.kind, checkpoint)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return load_checkpoint(Path(path), self.kind)


class _TensorBoardLogger(TensorBoardLogger):
    @property
    def log_dir(self) -> str:
        """Lightning's expands a `$NAME` in the path, and would write outside the run's directory."""
        return self.root_dir


def fit(module: TrainingModule, settings: TrainingSettings, run: Run, *outputs: str) -> int:
    """Train `module`, from `last.ckpt` if there is one. Then load its best weights, and write `model.ckpt`.

    This starts the run; `outputs` names any further files that the task will write. Returns the step of the
    best weights.
    """
    run.start(MODEL_FILE, LAST_FILE, "tensorboard/events.*", *outputs, resumable=True)
    last = run.folder.resolve() / LAST_FILE
    first_step = load_checkpoint(last, module.kind, _ResumeSchema)["global_step"] if last.exists() else 0
    if first_step:
        say(f"Resuming from step {first_step}.")
    trainer = settings.trainer.build(
        run.team,
        # purge_step hides what an earlier attempt logged after its last checkpoint.
        logger=_TensorBoardLogger(
            last.parent, "tensorboard", version="", default_hp_metric=False, purge_step=first_step + 1
        ),
        callbacks=[
            ProgressBar(module.headline, enabled=settings.trainer.enable_progress_bar),
            Safeguard(last, settings.checkpoint_seconds, settings.trainer.max_seconds, run),
        ],
        plugins=[_CheckpointIO(module.kind)],
    )
    try:
        # Modules seed the default generator, whose state the caller gets back.
        with _without_noise(), blaming(run.folder), torch.random.fork_rng([]):
            trainer.fit(module, ckpt_path=last if first_step else None)
    except TimeLimitReached:
        run.paused = True
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if first_step and trainer.global_step <= first_step and _is_state_error(error):
            raise UserError(
                f"cannot resume from {last} ({type(error).__name__}: {error}). "
                "If that file is damaged, restore it or choose another out=."
            ) from error
        raise
    best_step = module.restore_best()
    if run.team.leads:
        save_checkpoint(run.folder / MODEL_FILE, module.kind, {"model": module.export()})
    return best_step


def _is_state_error(error: Exception) -> bool:
    """Other runtime errors, such as a lost rank or a failed allocation, have handlers of their own."""
    if isinstance(error, RuntimeError):
        return "state_dict" in str(error)
    return not isinstance(error, UserError)


@contextmanager
def _without_noise() -> Iterator[None]:
    report = threading.excepthook

    def unless_raised_again(failure: threading.ExceptHookArgs) -> None:
        # TensorBoard's writer thread hands a disk error on to the training thread.
        if not (isinstance(failure.exc_value, OSError) and "tensorboard" in type(failure.thread).__module__):
            report(failure)

    threading.excepthook = unless_raised_again
    try:
        with warnings.catch_warnings():
            for message in _NEEDLESS_WARNINGS:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        threading.excepthook = report
