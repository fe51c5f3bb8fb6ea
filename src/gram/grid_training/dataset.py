"""The puzzles that training draws from, with the answers that it aims at.

Shapes: P puzzles on N x N grids.
"""

import torch
from torch import Generator, Tensor, nn

from gram.puzzles.grids import Grids


class PuzzleDataset(nn.Module):
    clues: Tensor  # [P, N, N]
    answers: Tensor  # [P, N, N]

    def __init__(self, clues: Grids, answers: Grids, *, answers_change: bool = False) -> None:
        super().__init__()
        self.register_buffer("clues", torch.tensor(clues), persistent=False)
        self.register_buffer("answers", torch.tensor(answers), persistent=answers_change)

    def sample_puzzles(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Random puzzles: their indices [count], and the fixed digits to start from [count, N, N]."""
        puzzles = torch.randint(len(self.clues), (count,), generator=generator, device=generator.device)
        return puzzles, self.clues[puzzles].long()
