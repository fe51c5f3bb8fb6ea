"""The rollouts in progress. They are buffers, so a checkpoint holds them and a resumed run continues them.

Shapes: P puzzles, S rollouts, of which B train at a time, on N x N grids.
"""

from dataclasses import dataclass, fields
from typing import cast

import torch
from torch import Generator, Tensor, nn

from gram.grid_training.augmentation import apply_symmetry, sample_symmetries
from gram.grid_training.damage import Damage, is_dead_end, sample_uniform
from gram.grid_training.dataset import PuzzleDataset
from gram.operators import Operator
from gram.operators.grid.carry import Carry

_CHECKPOINT_KEY = "lessons"  # of the dataset
_DEAD_END_LOGIT_THRESHOLD = 3.0  # log-odds of the flag at which a dead end has nothing left to teach


@dataclass(frozen=True)
class Batch:
    rows: Tensor  # [B]: which rollouts
    carry: Carry
    answers: Tensor  # [B, N, N]
    ages: Tensor  # [B]: windows so far
    honest: Tensor  # [B]: all its guesses will be correct


class Rollouts(nn.Module):
    puzzle: Tensor  # [S]
    ages: Tensor  # [S]: 0 marks a rollout that has ended
    honest: Tensor  # [S]
    pool: Tensor  # [P, N, N]: where each puzzle's last rollout ended
    symmetry: Tensor  # [S, ...]: the symmetry applied to each rollout's puzzle, under augmentation

    def __init__(self, count: int, operator: Operator, dataset: PuzzleDataset, damage: Damage) -> None:
        super().__init__()
        self.damage = damage
        self.add_module(_CHECKPOINT_KEY, dataset)
        self.register_buffer("puzzle", torch.zeros(count, dtype=torch.long))
        self.register_buffer("ages", torch.zeros(count, dtype=torch.long))
        self.register_buffer("honest", torch.zeros(count, dtype=torch.bool))
        self.register_buffer("pool", torch.zeros_like(dataset.clues), persistent=damage.pool > 0)
        symmetries = sample_symmetries(count, operator.size, operator.boxes, Generator())
        self.register_buffer("symmetry", symmetries, persistent=damage.augment)
        blank = operator.init(dataset.clues[self.puzzle].long())
        for field in fields(Carry):
            self.register_buffer(field.name, getattr(blank, field.name).clone())

    @property
    def dataset(self) -> PuzzleDataset:
        return cast(PuzzleDataset, self.get_submodule(_CHECKPOINT_KEY))

    def take_batch(self, rows: Tensor, operator: Operator, generator: Generator) -> Batch:
        """These rollouts, with a new one in place of each that has ended."""
        ages = self.ages[rows]
        ended = ages == 0
        drawn, clues = self.dataset.sample_puzzles(len(rows), generator)
        self.puzzle[rows] = puzzles = torch.where(ended, drawn, self.puzzle[rows])
        self.honest[rows] = torch.where(
            ended, sample_uniform(generator, len(rows)) < self.damage.honest, self.honest[rows]
        )
        answers, earlier = self.dataset.answers[puzzles].long(), self.pool[puzzles].long()
        if self.damage.augment:
            drawn = sample_symmetries(len(rows), operator.size, operator.boxes, generator)
            self.symmetry[rows] = symmetries = torch.where(ended[:, None], drawn, self.symmetry[rows])
            clues, answers, earlier = (
                apply_symmetry(grids, symmetries) for grids in (clues, answers, earlier)
            )
        fresh = operator.init(clues).with_grid(self.damage.start(answers, earlier, generator))

        def choose(new: Tensor, kept: Tensor) -> Tensor:
            return torch.where(ended.reshape(-1, *[1] * (new.ndim - 1)), new, kept[rows].to(new.dtype))

        return Batch(rows, fresh.map(choose, self._get_carry()), answers, ages, self.honest[rows])

    @torch.no_grad()
    def store_batch(self, batch: Batch, carry: Carry, flag: Tensor) -> None:
        """Keep where a window left the batch, and end the rollouts that are solved, refuted or old."""
        self._get_carry().map(lambda kept, new: kept.index_copy_(0, batch.rows, new.to(kept.dtype)), carry)
        solved = (carry.grid == batch.answers).flatten(1).all(1)
        refuted = is_dead_end(carry, batch.answers) & (flag > _DEAD_END_LOGIT_THRESHOLD)
        ended = solved | refuted | (batch.ages + 1 >= self.damage.carry)
        self.ages[batch.rows] = (batch.ages + 1) * ~ended
        if self.damage.pool:
            grids = carry.grid
            if self.damage.augment:
                grids = apply_symmetry(grids, self.symmetry[batch.rows], undo=True)
            # One by one: an indexed write with repeated indices is nondeterministic.
            for puzzle, grid in zip(self.puzzle[batch.rows][ended], grids[ended], strict=True):
                self.pool[puzzle] = grid

    def _get_carry(self) -> Carry:
        return Carry(*(getattr(self, field.name) for field in fields(Carry)))
