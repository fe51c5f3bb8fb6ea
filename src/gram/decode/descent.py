"""A negative control with no model: follow the gradient of the relaxed ruler.

Shapes: B problems of one structure, with V variables and O options.
"""

import itertools
from collections.abc import Sequence
from typing import Literal, override

import numpy as np
import torch
from torch import Tensor

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, DecodeResultIterator
from gram.decode.scheduler import derive_seed
from gram.problems.problem import Problem
from gramrun.settings import Count, Positive

_BATCH_OPTION_COUNT = 256 * 9**3
_INITIAL_LOGIT_SCALE = 0.1  # of the noise that breaks the first logits' symmetry
_MASK_PENALTY = 1e4  # taken from the logits of a given variable's other options


class Descend(Decoder):
    name: Literal["descend"] = "descend"
    steps: Count = 128
    rate: Positive = 0.3

    @property
    @override
    def logic(self) -> str:
        return "all of it: Adam on the relaxed ruler, with no model, and the ruler to stop"

    @property
    @override
    def uses_model(self) -> bool:
        return False

    @override
    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        runs = itertools.groupby(range(len(problems)), lambda index: problems[index].structure)
        for structure, indices in runs:
            batch_size = max(1, _BATCH_OPTION_COUNT // structure.option_count)
            for batch in itertools.batched(indices, batch_size, strict=False):
                yield from zip(batch, self._descend([problems[index] for index in batch], seed), strict=True)

    @torch.enable_grad()
    def _descend(self, problems: Sequence[Problem], seed: int) -> list[DecodeResult]:
        """Tensors are [O, B], so that sums over groups add whole rows."""
        structure = problems[0].structure
        variables, members, groups = (
            torch.tensor(indices).long()
            for indices in (structure.option_variables, structure.members, structure.member_groups)
        )
        is_exact = torch.tensor(structure.is_exact)[:, None]
        generators = (np.random.default_rng(derive_seed(seed, problem)) for problem in problems)
        noise = np.stack(
            [generator.normal(0, _INITIAL_LOGIT_SCALE, structure.option_count) for generator in generators], 1
        )
        logits = torch.tensor(noise, dtype=torch.float32, requires_grad=True)
        clues = torch.tensor(np.stack([problem.clues for problem in problems], 1))[variables]
        values = (
            torch.arange(structure.option_count) - torch.tensor(structure.variable_offsets)[variables] + 1
        )[:, None]
        penalties = _MASK_PENALTY * ((clues > 0) & (clues != values))

        def sum_by_group(option_values: Tensor) -> Tensor:
            return torch.zeros(len(is_exact), len(problems)).index_add(0, groups, option_values[members])

        zeros = torch.zeros(structure.variable_count, len(problems))

        def subtract_maxima(scores: Tensor) -> Tensor:
            indices = variables[:, None].expand_as(scores)
            maxima = zeros.scatter_reduce(0, indices, scores.detach(), "amax", include_self=False)
            return scores - maxima[variables]

        optimizer, results = torch.optim.Adam([logits], self.rate), dict[int, DecodeResult]()
        for step in range(1, self.steps + 1):
            weights = subtract_maxima(logits - penalties).exp()
            probabilities = weights / zeros.index_add(0, variables, weights)[variables]
            # The expected number of pairs of chosen options in a group, if options were drawn independently.
            squared_sums = sum_by_group(probabilities).square()
            pair_count = (squared_sums - sum_by_group(probabilities.square())).sum() / 2
            optimizer.zero_grad()
            pair_count.backward()
            optimizer.step()
            scores = (logits - penalties).detach()
            counts = sum_by_group((subtract_maxima(scores) == 0).float())
            is_finished = ~((counts > 1) | (is_exact & (counts == 0))).any(0) | (step == self.steps)
            for index in set(is_finished.nonzero().flatten().tolist()) - results.keys():
                assignment = structure.select_best_values(scores[:, index].numpy())
                results[index] = DecodeResult(
                    assignment, problems[index].is_solution(assignment), step_count=step
                )
        return [results[index] for index in range(len(problems))]
