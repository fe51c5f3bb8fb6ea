"""Distillation (CA-2): the operator proposes, verified search filters, and its paths are the training data.

Shapes: P puzzles, each with up to M paths, on N x N grids.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Generator, Tensor

from gram.decode.engine import Engine
from gram.decode.results import SolutionSet
from gram.decode.scheduler import Rollout, run_policy
from gram.decode.search import Search
from gram.grid_training.damage import sample_uniform
from gram.grid_training.dataset import PuzzleDataset
from gram.operators.slots import Slot
from gram.puzzles.grids import Grids
from gramrun.errors import UserError
from gramrun.settings import Count, Probability, Settings


class DistillSettings(Settings):
    every: Count
    puzzles: Count
    paths: int = Field(ge=1, le=256)
    nodes: Count
    along_path: Probability


class PseudoLabelDataset(PuzzleDataset):
    """A dataset without gold answers. A puzzle is drawn only once search has solved it."""

    depths: Tensor  # [P, M, N, N]: for each cell that a path branched on, its index in the path, from 1
    found: Tensor  # [P]: paths verified so far; the last M are kept

    def __init__(self, clues: Grids, settings: DistillSettings) -> None:
        super().__init__(clues, np.zeros_like(clues), answers_change=True)
        self.settings = settings
        self.register_buffer(
            "depths", torch.zeros((len(clues), settings.paths, *clues.shape[1:]), dtype=torch.int16)
        )
        self.register_buffer("found", torch.zeros(len(clues), dtype=torch.long))

    def search_if_due(self, engine: Engine, seed: int, step: int) -> None:
        """Every so often, search the next few puzzles in turn."""
        turn, remainder = divmod(step, self.settings.every)
        if remainder:
            return
        total, count = len(self.clues), min(self.settings.puzzles, len(self.clues))
        generator = np.random.default_rng([seed, step])
        for start in range(turn * count, turn * count + total, count):  # until there is something to learn
            self._search(engine, np.arange(start, start + count) % total, generator)
            if self.found.any():
                return
        raise UserError(
            f"search solved no training puzzle within {self.settings.nodes} nodes, so there is nothing "
            "to distil. Raise distill.nodes, or add easier puzzles."
        )

    def sample_puzzles(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        def sample_below(limits: Tensor) -> Tensor:
            return (sample_uniform(generator, count) * limits).long()

        puzzles = torch.multinomial((self.found > 0).float(), count, replacement=True, generator=generator)
        depths = self.depths[puzzles, sample_below(self.found[puzzles].clamp(max=self.settings.paths))]
        taken = sample_below(depths.amax((1, 2)) + 1) * (
            sample_uniform(generator, count) < self.settings.along_path
        )
        pinned = (depths > 0) & (depths <= taken[:, None, None])
        return puzzles, (self.clues[puzzles] + self.answers[puzzles] * pinned).long()

    def _search(self, engine: Engine, puzzles: np.ndarray, generator: np.random.Generator) -> None:
        search = Search(nodes=self.settings.nodes, root_steps=8, node_steps=2)
        problems, paths, size = (
            engine.operator.convert_array(self.clues[puzzles].cpu().numpy()),
            {},
            self.clues.shape[1],
        )

        def policy(index: int, slot: Slot, _: np.random.Generator) -> Rollout:
            # Each visit breaks ties between cells in another way, and so finds another path.
            cell_order = generator.permutation(size * size).astype(np.int32)
            result, paths[index] = yield from search.search_problem(
                SolutionSet(slot.problem, 1), slot, cell_order
            )
            return result

        for index, result in run_policy(engine, problems, policy):
            if result.verify(problems[index].is_solution).is_solved:
                cells = [option // size for option in paths[index]]
                self._store_path(puzzles[index], result.assignment.reshape(size, size), cells)

    def _store_path(self, puzzle: int, answer: np.ndarray, cells: list[int]) -> None:
        depths = np.zeros(answer.shape, np.int16)
        depths.flat[cells] = np.arange(1, len(cells) + 1)
        self.answers[puzzle] = torch.tensor(answer)
        self.depths[puzzle, int(self.found[puzzle]) % self.settings.paths] = torch.tensor(depths)
        self.found[puzzle] += 1
