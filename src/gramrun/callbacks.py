"""Lightning callbacks that every training run uses."""

import math
import signal
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from lightning import Callback, LightningModule, Trainer

from gramrun.console import progress_bar, say
from gramrun.errors import UserError
from gramrun.run import Run


class TimeLimitReached(Exception):
    """Leaves `Trainer.fit` after a save. Lightning's `should_stop` would mark the run as complete."""


class Safeguard(Callback):
    """Keeps `last.ckpt` fresh and sound: saved on a timer, at each stop, and never after a NaN."""

    def __init__(self, path: Path, interval_seconds: float, max_seconds: float | None, run: Run) -> None:
        self.run = run
        self.path = path
        self.interval_seconds = interval_seconds
        self._saved_at = time.monotonic()
        self._max_seconds = math.inf if max_seconds is None else max_seconds
        self._deadline = math.inf
        self._signal = 0
        self._stopped_early = False

    def state_dict(self) -> dict[str, Any]:
        return {"stopped_early": self._stopped_early}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._stopped_early = state_dict["stopped_early"]

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.should_stop = self._stopped_early

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._deadline = time.monotonic() + self._max_seconds
        # Replaces Lightning's handling, which saves nothing. Lightning restores the handlers afterwards.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._note_signal)
            signal.signal(signal.SIGINT, self._note_signal)
        if trainer.received_sigterm:
            self._signal = signal.SIGTERM

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *args: Any) -> None:
        due = time.monotonic() - self._saved_at >= self.interval_seconds
        last_step = (trainer.min_steps or 0) if trainer.should_stop else trainer.max_steps
        expired = time.monotonic() >= self._deadline and trainer.global_step < last_step
        self._act_together(trainer, due=due, finite=bool(outputs["loss"].isfinite()), expired=expired)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._act_together(trainer, due=True, finite=True, expired=False)

    def _note_signal(self, number: int, frame: FrameType | None) -> None:
        self._signal = number
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait for the step

    def _act_together(self, trainer: Trainer, *, due: bool, finite: bool, expired: bool) -> None:
        """Save or stop on all ranks at one step, though each has its own clock, signals and loss."""
        states = self.run.team.gather((self._signal, due, finite, expired))
        signals, dues, finites, expiries = zip(*states, strict=True)
        stop, saving = max(signals), any(signals) or any(dues) or any(expiries)
        weights = trainer.lightning_module.parameters() if saving else ()
        if not (all(finites) and all(weight.isfinite().all() for weight in weights)):
            raise UserError(
                f"training diverged at step {trainer.global_step}: the loss or a weight is NaN or infinite. "
                "Lower the learning rate."
            )
        if saving:
            self._stopped_early = trainer.should_stop
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved_at = time.monotonic()
        if stop:
            say(f"Stopped at step {trainer.global_step}. {self.run.resume_hint}")
            raise SystemExit(128 + stop)
        if any(expiries):
            raise TimeLimitReached


class ProgressBar(Callback):
    """One bar over all steps, with the figures that the module keeps up to date in `headline`."""

    def __init__(self, headline: Mapping[str, float], *, enabled: bool) -> None:
        self._headline = headline
        self._bar = progress_bar(enabled=enabled)
        self._task = self._bar.add_task("training")

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar.reset(self._task, total=trainer.max_steps, completed=trainer.global_step)
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step >= self._bar.tasks[0].completed + 10:
            self._refresh(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not (self._bar.disable or self._bar.console.is_terminal):  # a log file shows no bar until the end
            say(f"step {trainer.global_step}/{trainer.max_steps}: {self._figures()}")

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._refresh(trainer)
        self._bar.stop()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._bar.stop()

    def _refresh(self, trainer: Trainer) -> None:
        self._bar.update(self._task, completed=trainer.global_step, description=self._figures())

    def _figures(self) -> str:
        return "  ".join(f"{name} {value:.3g}" for name, value in self._headline.items())
