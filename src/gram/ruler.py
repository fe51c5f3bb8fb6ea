"""The ruler and the violation map: counts on a discrete grid, which no gradient can enter or leave.

Shapes: B grids of N x N cells, holding 0 for a blank or a digit from 1 to N. A Latin square has no `boxes`.
"""

from typing import Literal

import torch
from torch import Tensor

from gram.puzzles.grids import get_band_shape

CHANNELS = ("row conflicts", "column conflicts", "box conflicts", "candidates")
# What an operator sees of the rules: nothing, the violation map, or that and the mask of candidates.
Observation = Literal["none", "violations", "candidates"]


def one_hot(grid: Tensor) -> Tensor:
    """[B, N, N] -> [B, N, N, N], all zero for a blank."""
    grid = torch.as_tensor(grid).long()
    digits = torch.arange(1, grid.shape[-1] + 1, device=grid.device)
    return (grid[..., None] == digits).float()


def peer_counts(held: Tensor, boxes: bool) -> list[Tensor]:
    """How much of each digit the other cells of a cell's row, column and box hold. All are [B, N, N, N]."""
    size = held.shape[-1]
    split = held.reshape(-1, *2 * get_band_shape(size, boxes), size)  # [B, band, row, stack, column, digit]
    row, column, box = (
        (split.sum(axes, keepdim=True) - split).reshape(held.shape) for axes in ((3, 4), (1, 2), (2, 4))
    )
    return [row, column, box if boxes else torch.zeros_like(box)]


def candidates(grid: Tensor, boxes: bool = True) -> Tensor:
    """[B, N, N] -> [B, N, N, N]: 1.0 for each digit that no peer of the cell holds."""
    return _mask_unused_digits(*peer_counts(one_hot(grid), boxes))


def violation_map(grid: Tensor, boxes: bool = True) -> Tensor:
    """[B, N, N] -> [B, N, N, 4].

    For each cell: how many other cells of its row, of its column and of its box hold its digit (0 for a
    blank), and how many digits none of those cells holds.
    """
    held = one_hot(grid)
    peers = peer_counts(held, boxes)
    return torch.stack(
        [*((counts * held).sum(-1) for counts in peers), _mask_unused_digits(*peers).sum(-1)], -1
    )


def ruler(grid: Tensor, boxes: bool = True) -> Tensor:
    """[B, N, N] -> [B]: pairs of equal digits, counted over all rows, columns and boxes."""
    return violation_map(grid, boxes)[..., :3].sum((1, 2, 3)).long() // 2


def is_solved(grid: Tensor, clues: Tensor, boxes: bool = True) -> Tensor:
    """[B]: the grid is full, keeps its clues and has no conflict."""
    grid, clues = torch.as_tensor(grid).long(), torch.as_tensor(clues).long()
    fits = (grid > 0) & ((clues == 0) | (clues == grid))
    return fits.flatten(1).all(1) & (ruler(grid, boxes) == 0)


def _mask_unused_digits(row: Tensor, column: Tensor, box: Tensor) -> Tensor:
    return (1 - row - column - box).relu()
