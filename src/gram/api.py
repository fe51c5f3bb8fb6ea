"""Solving problems from Python, with no run directory."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import InstanceOf, NonNegativeInt, validate_call

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, Status
from gram.decode.selection import Auto, select_decoder
from gram.model import GENERAL_MODEL, Model, load_model
from gram.problems.exact import solve_exactly
from gram.problems.problem import Problem
from gramrun.hardware import Accelerator


@dataclass(frozen=True)
class Answer:
    status: Status  # `invalid`: proved to have no solution
    options: list[str]  # the chosen option of each variable; if unsolved, those of the last attempt
    solutions: list[list[str]]  # different ones, of which `options` is the first; empty unless solved
    steps: int
    nodes: int


@validate_call
def solve(
    problems: Iterable[InstanceOf[Problem]],
    *,
    model: InstanceOf[Model] | Path | str = GENERAL_MODEL,
    decoder: InstanceOf[Decoder] | None = None,
    solutions: int = 1,
    seed: NonNegativeInt = 0,
    accelerator: Accelerator = "auto",
) -> list[Answer]:
    """Answer each problem with up to `solutions` different solutions, as `job=constraints` does.

    `solved` means that a check apart from the model found every rule kept.
    """
    problems, decoder, engine = list(problems), decoder or Auto(), None
    if decoder.uses_model:
        model = model if isinstance(model, Model) else load_model(model)
        for number, problem in enumerate(problems, 1):
            model.operator.require_support(problem, f"problem {number}")
        engine = Engine(model.operator, accelerator=accelerator)
    decoder = select_decoder(decoder, model if isinstance(model, Model) else None, solutions)
    # A decoder would spend its whole budget on a problem with no solution.
    indices = [index for index, problem in enumerate(problems) if not solve_exactly(problem).is_unsatisfiable]
    results = [DecodeResult(problem.clues, False, is_refuted=True) for problem in problems]
    for position, result in decoder.stream(engine, [problems[index] for index in indices], seed, solutions):
        results[indices[position]] = result.verify(problems[indices[position]].is_solution)
    return [
        Answer(
            result.status,
            problem.get_option_names(result.assignment),
            list(map(problem.get_option_names, result.solutions)),
            result.step_count,
            result.node_count,
        )
        for problem, result in zip(problems, results, strict=True)
    ]
