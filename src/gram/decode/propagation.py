"""E0, the baseline that uses no model."""

from collections.abc import Sequence
from typing import Literal, override

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, DecodeResultIterator
from gram.problems.exact import propagate_problem
from gram.problems.problem import Problem


class Propagate(Decoder):
    """Naked and hidden singles to a fixed point: the last option of a variable or an exactly-one group."""

    name: Literal["propagate"] = "propagate"

    @property
    @override
    def logic(self) -> str:
        return "all of it: naked and hidden singles, with no model"

    @property
    @override
    def uses_model(self) -> bool:
        return False

    @override
    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        for index, problem in enumerate(problems):
            assignment = propagate_problem(problem)
            yield index, DecodeResult(assignment, bool(assignment.all()) and problem.is_solution(assignment))
