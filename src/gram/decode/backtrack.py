"""Guess and flag: search in which the operator makes every decision.

A guess takes the variable whose second option is likeliest, and either pins its first option or bans it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Self, override

import numpy as np
from pydantic import Field

from gram.decode.base import Decoder
from gram.decode.batched import run_batches
from gram.decode.best_first import BestFirstPolicy
from gram.decode.budget import StepBudget
from gram.decode.depth_first import search_depth_first
from gram.decode.engine import Engine
from gram.decode.results import DecodeResultIterator, SolutionSet
from gram.decode.scheduler import Rollout
from gram.operators.base import BaseOperator
from gram.operators.slots import Slot
from gram.problems.problem import Problem
from gramrun.settings import MAX_MAGNITUDE, Count, NonNegative


class Backtrack(Decoder):
    """The operator picks each guess and flags its own dead ends. `configs/decode/` explains the settings."""

    can_enumerate = True

    name: Literal["backtrack"] = "backtrack"
    steps: Count = 32768
    order: Literal["auto", "depth_first", "best_first"] = "auto"
    steps_per_solution: Count = 256

    patience: Count = 8
    threshold: float = Field(default=1.5, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)
    caution: NonNegative = 0.15

    steps_per_branch: Count = 2
    path_weight: NonNegative = 0.5
    restart_steps: Count = 4096

    @property
    @override
    def logic(self) -> str:
        if self.order == "best_first":
            return (
                "the observation, a pool of open branches, dropping the options that a clue or guess rules "
                "out directly and any branch that this empties, damping the messages if the bare clues "
                "are flagged, and the ruler to stop"
            )
        return "the observation, a stack, and the ruler to stop"

    @override
    def configure_for(self, operator: BaseOperator) -> Self:
        return self.model_copy(update={"order": operator.branch_order}) if self.order == "auto" else self

    @override
    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        if not engine or self.configure_for(engine.operator).order == "depth_first":
            return super().stream(engine, problems, seed, solution_limit)
        settings = self.model_dump(exclude={"name", "order", "patience", "threshold", "caution"})
        return run_batches(engine, problems, partial(BestFirstPolicy, **settings), seed, solution_limit)

    @override
    def roll_out(self, slot: Slot, generator: np.random.Generator, found: SolutionSet) -> Rollout:
        budget = StepBudget(slot, found, self.steps, self.steps_per_solution)
        node_count = yield from search_depth_first(
            budget, self.patience, self.threshold, self.caution, generator
        )
        return found.build_result(slot.assignment, node_count)
