"""The ways in which training corrupts a state, so that the operator learns to regenerate it.

Shapes: B rollouts on N x N grids. Every function draws only from the generator that it is given.
"""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from gram.operators.grid.carry import Carry
from gram.operators.grid.guessing import compute_runner_up_probability
from gram.ruler import one_hot
from gramrun.settings import Count, Probability, Settings


class Damage(Settings):
    """The sources of damage. Each works alone or with any of the others; `configs/damage/` explains them."""

    init_div: bool
    fill: Probability
    corruption: Probability
    clue_p: Probability
    pool: Probability
    redamage: Probability
    carry: Count
    guess: Probability
    guess_every: Count
    honest: Probability
    augment: bool = False

    def start(self, answers: Tensor, earlier: Tensor, generator: Generator) -> Tensor:
        """[B, N, N]: first digits for the free cells. `earlier` is where each puzzle last ended, or all 0."""
        count = len(answers)
        grid = torch.zeros_like(answers)
        if self.init_div:
            fill, corruption = (
                limit * sample_uniform(generator, count, 1, 1) for limit in (self.fill, self.corruption)
            )
            grid = answers * (sample_uniform(generator, *answers.shape) < fill)
            grid = overwrite_digits(grid, sample_digits(answers.shape, corruption, generator))
        grid = overwrite_digits(grid, earlier * (sample_uniform(generator, count, 1, 1) < self.pool))
        return grid * (sample_uniform(generator, count, 1, 1) >= self.clue_p)

    def sample_guess_times(self, ages: Tensor, steps: int, generator: Generator) -> Tensor:
        """[steps, B]: whether a guess follows each coming step of rollouts that have taken `ages` steps."""
        after = ages + torch.arange(1, steps + 1, device=ages.device)[:, None]
        # The clues alone get twice as long.
        due = (after % self.guess_every == 0) & (after > self.guess_every)
        return due & (sample_uniform(generator, *after.shape) < self.guess)


def sample_uniform(generator: Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def sample_digits(shape: tuple[int, ...], fraction: Tensor | float, generator: Generator) -> Tensor:
    """A random digit in `fraction` of the cells, and 0 elsewhere."""
    digits = torch.randint(1, shape[-1] + 1, shape, generator=generator, device=generator.device)
    return digits * (sample_uniform(generator, *shape) < fraction)


def overwrite_digits(grid: Tensor, digits: Tensor) -> Tensor:
    return torch.where(digits > 0, digits, grid)


def apply_guesses(
    carry: Carry, logits: Tensor, answers: Tensor, is_due: Tensor, honest: Tensor, generator: Generator
) -> Carry:
    """Where `is_due`, pin or ban the likeliest digit of the most doubtful cell.

    An `honest` rollout takes the correct side. Any other takes a side with the probability that the operator
    gives it, and its wrong guesses are the damage. `is_due` and `honest` are [B].
    """
    runner_up_probabilities = compute_runner_up_probability(logits, carry.fixed).flatten(1)
    cells = torch.arange(runner_up_probabilities.shape[1], device=runner_up_probabilities.device)
    chosen = (
        (cells == runner_up_probabilities.argmax(1, keepdim=True))
        & (runner_up_probabilities > 0)
        & is_due[:, None]
    )
    chosen = chosen.reshape(answers.shape)
    sampled_pins = sample_uniform(generator, len(is_due), 1, 1) < logits.softmax(-1).amax(-1)
    pin = torch.where(honest[:, None, None], carry.grid == answers, sampled_pins)
    return replace(
        carry,
        fixed=carry.fixed + carry.grid * (chosen & pin),
        banned=carry.banned + one_hot(carry.grid * (chosen & ~pin)),
    )


def is_dead_end(carry: Carry, answers: Tensor) -> Tensor:
    """[B]: a guess has pinned a wrong digit, or banned a correct one."""
    wrong_pins = (carry.fixed * (carry.fixed - answers)).abs().sum((1, 2))
    return wrong_pins + (carry.banned * one_hot(answers)).sum((1, 2, 3)) > 0
