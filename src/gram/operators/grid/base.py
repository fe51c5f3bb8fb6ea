"""What training and the decoders ask of a grid operator. `docs/operators.md` shows how to add one.

Shapes: B rollouts on N x N grids.
"""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, override

import torch
from torch import Tensor

from gram.operators.base import BaseOperator
from gram.operators.grid.carry import Carry, Readout
from gram.operators.grid.runner import GridRunner
from gram.problems import sudoku
from gram.problems.problem import Problem
from gram.puzzles.grids import get_grid_sizes
from gramrun.compilation import Compile
from gramrun.errors import UserError
from gramrun.hardware import Precision

_MASK_PENALTY = 1e4  # taken from the logit of a banned digit


class Operator(BaseOperator):
    """`init` starts rollouts and `step` advances them. A subclass gives `latent_shape` and `think`."""

    branch_order = "depth_first"
    any_size: ClassVar[bool] = False  # no weight depends on the grid's size
    noise_shape: tuple[int, ...] | None = None  # of the standard normal draws for one rollout's step

    def __init__(self, settings: Any, size: int = 9, boxes: bool = True) -> None:
        """For `size` x `size` Sudoku, or for Latin squares without `boxes`."""
        super().__init__(settings)
        self.size, self.boxes = size, boxes

    @property
    def rules(self) -> sudoku.Rules:
        return "standard" if self.boxes else "latin"

    @override
    def get_constructor_arguments(self) -> dict[str, Any]:
        return {"size": self.size, "boxes": self.boxes}

    @override
    def convert_array(self, array: Any) -> list[Problem]:
        return sudoku.build_problems(array, self.rules)

    @override
    def create_runner(self, device: torch.device, precision: Precision, compile: Compile) -> GridRunner:
        return GridRunner(self, device, precision, compile)

    @override
    def require_support(self, problem: Problem, source: str) -> None:
        size = problem.shape[0]
        is_supported_size = size in get_grid_sizes(self.boxes)
        if not (
            is_supported_size and problem.structure.digest == sudoku.build_structure(size, self.rules).digest
        ):
            raise UserError(
                f"{source}: the rules differ, since this model learned "
                f"{'Sudoku' if self.boxes else 'Latin squares'} as grids. "
                "Leave model= out to use the general model."
            )
        self.require_size(size, source)

    @abstractmethod
    def latent_shape(self, size: int) -> tuple[int, ...]:
        """The shape of one rollout's latent, which starts at zero."""

    @abstractmethod
    def think(self, carry: Carry, noise: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The next latent, the logits [B, N, N, N], and any number of alarms [B, ...] for the flag."""

    def init(self, clues: Tensor) -> Carry:
        """Start from bare clues, [B, N, N]."""
        clues = torch.as_tensor(clues).long()
        count, size, _ = clues.shape
        self.require_size(size, "These puzzles")
        device, dtype = clues.device, next(self.parameters()).dtype
        if torch.is_autocast_enabled(device.type):
            dtype = torch.get_autocast_dtype(device.type)
        latent = torch.zeros((count, *self.latent_shape(size)), dtype=dtype, device=device)
        return Carry.from_clues(clues, latent)

    def step(self, carry: Carry, noise: Tensor | None = None) -> tuple[Carry, Readout]:
        """Observe the grid, think, and rewrite its free cells."""
        latent, logits, dead_end_scores = self.think(carry, noise)
        for name, found, expected in (("latent", latent, carry.latent), ("logits", logits, carry.banned)):
            if found.shape[1:] != expected.shape[1:]:
                raise UserError(
                    f"`think` of {self.settings.name} must return {name} of shape {list(expected.shape)}, "
                    f"not {list(found.shape)}."
                )
        logits = logits.to(carry.banned.dtype) - _MASK_PENALTY * carry.banned
        # A soft maximum, since a contradiction shows in one cell first.
        dead_end_scores = dead_end_scores.reshape(len(dead_end_scores), -1).to(logits.dtype)
        flag = dead_end_scores.logsumexp(1) - math.log(dead_end_scores.shape[1])
        carry = replace(carry, latent=latent.to(carry.latent.dtype))
        return carry.with_grid(logits.argmax(-1) + 1), Readout(logits, flag)

    def require_size(self, size: int, name: str) -> None:
        if self.boxes and round(size**0.5) ** 2 != size:
            raise UserError(
                f"{name}: the grids are {size}x{size}, and the {self.settings.name} operator needs square "
                f"boxes. Evaluate without model=, or train with experiment=sudoku_{size}x{size}."
            )
        if not (self.any_size or size == self.size):
            raise UserError(
                f"{name}: the grids are {size}x{size}, and this {self.settings.name} operator has weights "
                f"for {self.size}x{self.size} alone. operator=equivariant takes any size."
            )
