"""What an operator hands from one step to the next, and what it reads out.

Shapes: B rollouts on N x N grids.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor


class Readout(NamedTuple):
    logits: Tensor  # [B, N, N, N]: each cell's digit
    flag: Tensor  # [B]: the log-odds that a guess is wrong, which makes this a dead end


@dataclass(frozen=True)
class Carry:
    fixed: Tensor  # [B, N, N]: the clues, and any digit pinned like one; 0 where the operator is free
    banned: Tensor  # [B, N, N, N]: 1.0 for a digit that a guess has excluded from a cell
    grid: Tensor  # [B, N, N]: the current discrete answer, which agrees with `fixed`
    latent: Tensor  # [B, ...]: the operator's own

    @classmethod
    def from_clues(cls, clues: Tensor, latent: Tensor) -> Self:
        return cls(clues, torch.zeros((*clues.shape, clues.shape[-1]), device=clues.device), clues, latent)

    def map(self, function: Callable[..., Tensor], *others: Self) -> Self:
        """Apply `function` to each tensor, followed by its counterparts in `others`."""
        names = [field.name for field in fields(self)]
        return type(self)(*(function(*(getattr(carry, name) for carry in (self, *others))) for name in names))

    def with_grid(self, digits: Tensor) -> Self:
        """Write `digits` into the free cells."""
        return replace(self, grid=torch.where(self.fixed > 0, self.fixed, digits))
