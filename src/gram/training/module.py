"""One optimizer step of the cavity operator: a window on a batch of episodes.

Shapes: K steps, B episodes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.decode.trajectory import Trajectory
from gram.model import GENERAL_KIND, Model
from gram.operators import CavityOperator
from gram.problems.problem import Problem
from gram.training.base_module import SolverModule
from gram.training.episodes import Episode, TrainingProblem, advance_episode, start_episode
from gram.training.regeneration import run_regeneration_window
from gram.training.settings import ProblemTrainingSettings
from gram.training.window import run_window
from gramrun.team import Team


class CavityModule(SolverModule):
    kind = GENERAL_KIND
    operator: CavityOperator

    def __init__(
        self,
        settings: ProblemTrainingSettings,
        model: Model,
        problems: Sequence[TrainingProblem],
        splits: Mapping[str, Sequence[Problem]],
    ) -> None:
        super().__init__(settings, settings.optim, model)
        self.settings, self.problems, self.splits = settings, problems, splits
        self.decoder = (Trajectory if settings.regeneration else Backtrack)(steps=settings.validation.steps)
        self.selection_split = "validation" if "validation" in splits else "train"
        self.episodes: list[Episode | None] = [None] * (settings.window.batch * settings.window.turns)

    def training_step(self, batch: int) -> Tensor:
        settings, window = self.settings, self.settings.window
        generator = np.random.default_rng([self.seed, self.global_rank, self.global_step])
        first_row = self.global_step % window.turns * window.batch
        rows = slice(first_row, first_row + window.batch)
        episodes = [
            episode or start_episode(self.problems, settings.operator.width, settings.episodes, generator)
            for episode in self.episodes[rows]
        ]
        if settings.regeneration:
            self.episodes[rows], errors = run_regeneration_window(
                self.operator.network, episodes, window.steps, settings.regeneration, generator
            )
            losses = {"loss": errors[window.steps // 2 :].mean()}  # the first half only prepares the state
        else:
            self.episodes[rows], losses = self._run_guessing_window(episodes, generator)
        self.update_weights(losses["loss"])
        self.log_dict(losses)
        return losses["loss"].detach()

    def _run_guessing_window(
        self, episodes: list[Episode], generator: np.random.Generator
    ) -> tuple[list[Episode | None], dict[str, Tensor]]:
        settings, step_count = self.settings, self.settings.window.steps
        results, option_losses, dead_end_losses = run_window(
            self.operator.network, episodes, self.problems, step_count, settings.episodes
        )
        # Later steps weigh more. The logarithm spends the gradient on states near a solution.
        weights = torch.arange(1, step_count + 1, device=self.device)[:, None] * 2 / (step_count + 1)
        losses = (option_losses / settings.loss.log_loss_scale).log1p()
        loss = (weights * (losses + settings.loss.dead_end_weight * dead_end_losses)).mean()
        continued = [
            advance_episode(
                episode, output, self.problems[episode.problem_index].is_unique, settings.episodes, generator
            )
            for episode, output in results
        ]
        return continued, {
            "loss": loss,
            "loss/options": option_losses.mean(),
            "loss/dead_end": dead_end_losses.mean(),
        }

    def compute_metrics(self) -> dict[str, float]:
        engine = Engine(self.operator, accelerator=self.settings.trainer.accelerator)
        metrics: dict[str, float] = {}
        for name, problems in self.splits.items():
            decoded = self.decoder.decode(engine, problems)
            metrics |= {
                f"{name}/exact": float(decoded.solved.mean()),
                f"{name}/steps": float(decoded.steps.mean()),
            }
        return metrics

    def compute_score(self) -> list[float]:
        metrics = self.measure(self.global_step)
        # Mean steps count a failure at the whole budget, and vary less than an accuracy near 1.
        return [-metrics[f"{self.selection_split}/steps"], metrics[f"{self.selection_split}/exact"]]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        stored = [episode and episode.to_dict() for episode in self.episodes]
        checkpoint["episodes"] = Team(self.global_rank, self.trainer.world_size).gather(stored)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        stored = checkpoint["episodes"][self.global_rank]
        self.episodes = [values and Episode.from_dict(values, self.problems) for values in stored]
