"""What every decoder offers."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from gram.decode.engine import Engine
from gram.decode.results import Decoded, DecodeResultIterator, SolutionSet, sort_results
from gram.decode.scheduler import Rollout, run_policy
from gram.operators.base import BaseOperator
from gram.operators.slots import Slot
from gram.problems.problem import Problem
from gramrun.settings import Settings


class Decoder(Settings):
    """A decoder's settings, and its policy for one problem."""

    name: str
    can_refute: ClassVar[bool] = False  # it can prove that a problem has no solution
    can_enumerate: ClassVar[bool] = False  # it can return several solutions

    @property
    def logic(self) -> str:
        """The hand-written logic that takes part, and so shares the credit."""
        raise NotImplementedError

    @property
    def uses_model(self) -> bool:
        return True

    def configure_for(self, operator: BaseOperator) -> Decoder:
        """Return the decoder with the settings that are left to the operator filled in."""
        return self

    def get_baseline_decoders(self) -> dict[str, Decoder]:
        """Model-free decoders that reports set beside this one, as well as E0 and blind search."""
        return {}

    def decode(self, engine: Engine | None, problems: Any, *, seed: int = 0) -> Decoded:
        """Answer a list of `Problem` or, with a grid operator, an array of grids."""
        if not (isinstance(problems, Sequence) and all(isinstance(item, Problem) for item in problems)):
            if not engine:
                raise TypeError("an array needs an Engine; without one, pass a list of Problem")
            problems = engine.operator.convert_array(problems)
        return Decoded.from_results(problems, sort_results(self.stream(engine, problems, seed)))

    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        """Yield each problem's result as soon as it is known."""
        if engine is None:
            raise ValueError(f"the {self.name} decoder needs an Engine")
        decoder = self.configure_for(engine.operator)

        def policy(index: int, slot: Slot, generator: np.random.Generator) -> Rollout:
            return decoder.roll_out(slot, generator, SolutionSet(slot.problem, solution_limit))

        return run_policy(engine, problems, policy, seed)

    def roll_out(self, slot: Slot, generator: np.random.Generator, found: SolutionSet) -> Rollout:
        raise NotImplementedError
