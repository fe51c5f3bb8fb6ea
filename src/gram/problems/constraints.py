"""Any problem, as a JSON object on a line: its variables, its groups and its given options."""

import difflib
import json
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import field_validator

from gram.problems.families import FAMILIES
from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem, find_control_character
from gram.problems.text_lines import parse_lines
from gramrun.errors import UserError
from gramrun.settings import OneOrMore

MAX_LINE_LENGTH = 2**26  # characters
_KEYS = ("id", "variables", "exactly_one", "at_most_one", "given")


class Constraints(ProblemKind):
    name: Literal["constraints"] = "constraints"
    families: OneOrMore[str] | None = None  # of generated problems; None: all

    @field_validator("families")
    @classmethod
    def _check_families(cls, names: list[str] | None) -> list[str] | None:
        if not set(names or ()) <= FAMILIES.keys():
            raise ValueError(f"choose from {', '.join(FAMILIES)}")
        return names

    def read(self, path: Path) -> Iterator[Problem]:
        return parse_lines(path, _parse_problem, MAX_LINE_LENGTH)

    def generate(self, generator: np.random.Generator) -> Problem:
        functions, weights = zip(*(FAMILIES[name] for name in self.families or FAMILIES), strict=True)
        problem: Problem = functions[generator.choice(len(weights), p=np.divide(weights, sum(weights)))](
            generator
        )
        return Problem(problem.structure, problem.given, answer=problem.answer)


def _parse_problem(number: int, line: str) -> Problem:
    try:
        record = json.loads(line, object_pairs_hook=_build_record)
    except UserError:
        raise
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested too deeply, or has too long a number")
        raise UserError(f"invalid JSON ({cause}); write each problem as one object on one line") from None
    if not isinstance(record, dict):
        raise UserError(f"expected an object with the key variables, not {reprlib.repr(record)}")
    # A misspelt key would silently drop its constraints.
    for key in (key for key in record if key not in _KEYS):
        matches = difflib.get_close_matches(key[:100], _KEYS, n=1)
        hint = f"did you mean {matches[0]}?" if matches else f"the keys are {', '.join(_KEYS)}"
        raise UserError(f"{reprlib.repr(key)} is not a key; {hint}")
    fields = {key: value for key, value in record.items() if value is not None}
    if "variables" not in fields:
        raise UserError("the key variables is missing")
    label = fields.pop("id", number)
    if type(label) not in (str, int) or find_control_character(str(label)):
        raise UserError(f"id must be a whole number or a string on one line, not {reprlib.repr(label)}")
    return Problem.from_groups(**fields, label=str(label))


def _build_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key.lower() in record:  # `json` would keep the last value only
            raise UserError(f"the key {reprlib.repr(key)} appears twice")
        record[key.lower()] = value
    return record
