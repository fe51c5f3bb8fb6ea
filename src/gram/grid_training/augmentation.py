"""Random symmetries: relabelled digits, permuted bands, stacks and lines, and transposition.

Shapes: B grids of N x N cells. A symmetry is [N * N + N + 1] integers: the source of each cell, and then
the new name of each digit, where the blank keeps its 0.
"""

import torch
from torch import Generator, Tensor

from gram.grid_training.damage import sample_uniform
from gram.puzzles.grids import get_band_shape


def sample_symmetries(count: int, size: int, boxes: bool, generator: Generator) -> Tensor:
    groups, lines = get_band_shape(size, boxes)

    def sample_permutations(*shape: int) -> Tensor:
        return sample_uniform(generator, count, *shape).argsort(-1)

    rows, columns = (
        (sample_permutations(groups)[..., None] * lines + sample_permutations(groups, lines)).flatten(1)
        for _ in "rc"
    )
    cells = rows[:, :, None] * size + columns[:, None, :]
    cells = torch.where(sample_uniform(generator, count, 1, 1) < 0.5, cells, cells.mT)
    return torch.cat([cells.flatten(1), torch.nn.functional.pad(sample_permutations(size) + 1, (1, 0))], 1)


def apply_symmetry(grids: Tensor, symmetries: Tensor, *, undo: bool = False) -> Tensor:
    size = grids.shape[-1]
    parts = symmetries.split([size * size, size + 1], 1)
    cells, digits = (part.argsort(1) if undo else part for part in parts)
    return digits.gather(1, grids.flatten(1).gather(1, cells)).reshape(grids.shape)
