"""One optimizer step: a window of K operator steps on damaged states, with a loss at each.

Shapes: B rollouts on N x N grids.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gram.decode.engine import Engine
from gram.grid_training.damage import apply_guesses, is_dead_end, overwrite_digits, sample_digits
from gram.grid_training.dataset import PuzzleDataset
from gram.grid_training.distillation import PseudoLabelDataset
from gram.grid_training.losses import compute_digit_loss, compute_flag_loss
from gram.grid_training.rollouts import Rollouts
from gram.grid_training.settings import SudokuSettings
from gram.grid_training.validation import measure_splits
from gram.model import KIND, Model
from gram.operators import Operator
from gram.operators.grid.carry import Carry, Readout
from gram.operators.grid.energy import compute_energy
from gram.puzzles.puzzle_set import PuzzleSet
from gram.training.base_module import SolverModule
from gramrun.compilation import BREAK_EVEN_FLOPS, CompiledFunction


class SudokuModule(SolverModule):
    kind = KIND
    operator: Operator
    per_rank = ("rollouts.",)

    def __init__(
        self,
        settings: SudokuSettings,
        model: Model,
        dataset: PuzzleDataset,
        splits: dict[str, PuzzleSet],
    ) -> None:
        super().__init__(settings, settings.optim, model)
        self.settings, self.splits = settings, splits
        self.selection_split = "validation" if "validation" in splits else "train"  # for the best weights
        self.rollouts = Rollouts(
            settings.window.batch * settings.window.turns, self.operator, dataset, settings.damage
        )
        build_engine = partial(
            Engine,
            self.operator,
            accelerator=settings.trainer.accelerator,
            precision=settings.trainer.precision,
        )
        step_count = settings.trainer.max_steps * settings.window.batch * settings.window.steps
        [blank] = self.operator.convert_array(np.zeros((1, self.operator.size, self.operator.size), np.uint8))
        exceeds_break_even = step_count * build_engine().runner.count_step_flops(blank) >= BREAK_EVEN_FLOPS
        choice = False if settings.compile == "auto" and not exceeds_break_even else settings.compile
        self._engine = build_engine(compile=choice)
        # A function, since `torch.compile(module)` would rename the keys of the state dict.
        self.step_function = CompiledFunction(_compute_step_losses, choice)

    def compute_score(self) -> list[float]:
        metrics = self.measure(self.global_step)
        exact, cell, loss = (metrics[f"{self.selection_split}/{name}"] for name in ("exact", "cell", "loss"))
        return [exact, cell, -loss]

    def on_train_batch_start(self, batch: int, index: int) -> None:
        if isinstance(self.rollouts.dataset, PseudoLabelDataset):
            self.rollouts.dataset.search_if_due(self._engine, self.seed, self.global_step)

    def training_step(self, batch: int) -> Tensor:
        self.seed_default_generator()
        digits, flags = self._run_window()
        loss = self.settings.loss.combine_losses(digits, flags)
        self.update_weights(loss)
        self.log_dict({"loss": loss, "loss/digits": digits.mean(), "loss/flag": flags.mean()})
        return loss.detach()

    def compute_metrics(self) -> dict[str, float]:
        return measure_splits(self._engine, self.splits, self.settings.validation.steps)

    def _run_window(self) -> tuple[Tensor, Tensor]:
        """The digit losses and the flag losses, each [K, B]."""
        window, damage, generator = self.settings.window, self.settings.damage, self.step_generator()
        rows = self.global_step % window.turns * window.batch + torch.arange(window.batch, device=self.device)
        batch = self.rollouts.take_batch(rows, self.operator, generator)
        corruptions = sample_digits((window.steps, *batch.answers.shape), damage.redamage, generator)
        guess_times = damage.sample_guess_times(batch.ages * window.steps, window.steps, generator)

        carry, losses, noise, by_energy = batch.carry, [], None, self.settings.loss.objective == "energy"
        carry.latent.requires_grad_()  # as at the later steps, so that one compiled graph serves all
        for corruption, is_due, has_guess in zip(
            corruptions, guess_times, guess_times.any(1).tolist(), strict=True
        ):
            if shape := self.operator.noise_shape:
                noise = torch.randn((window.batch, *shape), generator=generator, device=self.device)
            carry, readout, loss = self.step_function(
                self.operator, carry, batch.answers, corruption, noise, by_energy
            )
            losses.append(loss)
            if has_guess:
                carry = apply_guesses(carry, readout.logits, batch.answers, is_due, batch.honest, generator)
        self.rollouts.store_batch(batch, carry, readout.flag)
        digits, flags = torch.stack(losses, 1)
        return digits, flags


def _compute_step_losses(
    operator: Operator,
    carry: Carry,
    answers: Tensor,
    corruption: Tensor,
    noise: Tensor | None,
    by_energy: bool,
) -> tuple[Carry, Readout, Tensor]:
    """Damage, step and score. The last result is the digit loss and the flag loss, [2, B]."""
    dead_end = is_dead_end(carry, answers)
    carry, (logits, flag) = operator.step(carry.with_grid(overwrite_digits(carry.grid, corruption)), noise)
    if by_energy:
        digits = compute_energy(logits, carry.fixed, operator.boxes) / answers[0].numel()
    else:
        digits = compute_digit_loss(logits, answers, carry.fixed)
    losses = torch.stack(
        [digits * ~dead_end, compute_flag_loss(flag, dead_end)]
    )  # a dead end has no correct digits
    return carry, Readout(logits.detach(), flag.detach()), losses
