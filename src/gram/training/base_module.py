"""What the training modules of all solver operators share: the update, validation and the saved model."""

from typing import Any

import torch

from gram.model import Model
from gram.operators import BaseOperator
from gram.training.optimizers import OptimizerSettings
from gramrun.module import TrainingModule
from gramrun.trainer import TrainingSettings


class SolverModule(TrainingModule):
    """A subclass gives `training_step`, `compute_metrics` and `compute_score`."""

    def __init__(self, settings: TrainingSettings, optim: OptimizerSettings, model: Model) -> None:
        super().__init__(settings.seed)
        self.model, self.operator = model, model.operator
        self._optim, self._trainer_settings = optim, settings.trainer
        self._metrics: dict[int, dict[str, float]] = {}  # by step

    @property
    def network(self) -> BaseOperator:
        return self.operator

    def export(self) -> dict[str, Any]:
        return self.model.export()

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return self._optim.build(self.operator)

    def compute_metrics(self) -> dict[str, float]:
        """`split/metric` for each split."""
        raise NotImplementedError

    def measure(self, step: int) -> dict[str, float]:
        """The metrics of the operator's present weights, which are those of `step`."""
        if step not in self._metrics:
            self.operator.to(self.trainer.strategy.root_device)  # Lightning moves it to the CPU at the end
            self._metrics[step] = self.compute_metrics()
        return self._metrics[step]

    def on_train_start(self) -> None:
        # A checkpoint is saved before the validation of its step, which Lightning then skips.
        step, interval = self.global_step, self._trainer_settings.val_check_interval
        if step and interval and step % interval == 0 and self.trainer.enable_validation:
            self.update_best(self.compute_score())

    def val_dataloader(self) -> list[int]:
        return [0]

    def validation_step(self, batch: int) -> None:
        metrics = self.measure(self.global_step)
        self.update_best(self.compute_score())
        self.log_dict(metrics, batch_size=1)
        prefix = "validation/"
        self.headline.update(
            {name.removeprefix(prefix): metrics[name] for name in metrics if name.startswith(prefix)}
        )

    def update_weights(self, loss: torch.Tensor) -> None:
        self.backpropagate(loss)
        torch.nn.utils.clip_grad_norm_(self.operator.parameters(), self._optim.clip_norm, foreach=True)
        learning_rate = self._optim.get_learning_rate(self.global_step, self._trainer_settings.max_steps)
        # Lightning counts a step for each of its wrappers that steps.
        wrappers = self.optimizers()
        counted = wrappers[0] if isinstance(wrappers, list) else wrappers
        optimizers: list[Any] = [counted, *self.trainer.optimizers[1:]]
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self.operator.zero_grad()
