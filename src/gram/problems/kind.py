"""What a kind of problem supplies. `docs/problems.md` shows how to add one."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from gram.problems.exact import ExactResult, solve_exactly
from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gramrun.errors import UserError
from gramrun.settings import Settings

_DRAWN_VARIABLE_COUNT, _DRAWN_OPTION_COUNT = 30, 10
_GENERATION_NODE_LIMIT = 20_000
_MAX_GENERATION_ATTEMPTS = 200


class ProblemKind(Settings):
    """Reading, generating, checking and drawing. A subclass's `name` has its name as the default.

    Its other fields are settings of its jobs and experiments. Only `read` is required.
    """

    named: ClassVar[dict[str, type[ProblemKind]]] = {}

    name: str

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        name = cls.model_fields["name"].default
        if not isinstance(name, str):
            raise UserError(f'{cls.__name__} needs a name, as in name: str = "mine"')
        ProblemKind.named[name] = cls

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def read(self, path: Path) -> Iterator[Problem]:
        """Yield the problems of a file. A fault is a `UserError` that names the file and the line."""
        raise NotImplementedError

    def generate(self, generator: np.random.Generator) -> Problem:
        """Return a random problem. Those without a known solution are discarded afterwards."""
        raise UserError(f"the kind {self.name} has no generator. Give a file.")

    def is_solution(self, problem: Problem, assignment: Assignment) -> bool:
        """The check behind the status `solved`. No decoder calls it."""
        return problem.is_solution(assignment)

    def format_answer(self, problem: Problem, assignment: Assignment) -> str:
        return " ".join(problem.get_option_names(assignment))

    def parse_answer(self, problem: Problem, text: str) -> Assignment:
        """The inverse of `format_answer`, with which an interrupted evaluation resumes."""
        names = problem.option_names or map(str, range(problem.structure.option_count))
        indices = {name: index for index, name in enumerate(names)}
        return problem.structure.get_assignment(np.array([indices[name] for name in text.split()], np.int32))

    def draw(self, axes: Axes, problem: Problem, assignment: Assignment) -> str:
        """Draw a problem with its answer, and return a caption. By default, a table of the choices."""
        structure, names = problem.structure, problem.option_names
        row_count = min(structure.variable_count, _DRAWN_VARIABLE_COUNT)
        column_count = min(int(structure.variable_sizes[:row_count].max()), _DRAWN_OPTION_COUNT)
        for variable in range(row_count):
            size, value = int(structure.variable_sizes[variable]), int(assignment[variable]) - 1
            first = max(0, min(value - column_count // 2, size - column_count))  # keeps the choice in view
            for column, position in enumerate(range(first, min(size, first + column_count))):
                option = int(structure.variable_offsets[variable]) + position
                axes.text(
                    column + 0.5, variable + 0.5, (names[option] if names else str(option))[:14],
                    ha="center", va="center", size=7, parse_math=False,
                    weight="bold" if option in problem.given else "normal",
                    bbox={"fc": "#bcd7f5" if position == value else "white", "ec": "#999", "pad": 2},
                )  # fmt: skip
        axes.set(xlim=(0, column_count), ylim=(row_count, 0))
        return (
            f"A row for each of the first {row_count} of {structure.variable_count:,} variables. "
            "Chosen options are shaded, and given ones bold."
        )

    def compute_fingerprints(self, problems: Sequence[Problem]) -> NDArray[np.int64]:
        """Hashes that are equal for problems that count as the same one, such as symmetric images."""
        return np.array([problem.content_hash for problem in problems], np.int64)

    def are_symmetric_images_related(self, problem: Problem) -> bool:
        """False where there are so few fingerprints that independent problems share them too."""
        return True

    def solve_exactly(
        self, problems: Sequence[Problem], solution_limit: int, node_limit: int | None = None
    ) -> list[ExactResult]:
        """Blind search. A kind may have a faster solver."""
        return [solve_exactly(problem, solution_limit, node_limit) for problem in problems]

    def configure_for(self, problem: Problem) -> Self:
        """Return the kind with the settings that a file's problem implies, such as its size."""
        return self

    def get_file(self, choice: Path | str) -> Path:
        """The file that a `data.` setting names. A string is `builtin:` and the name of a split."""
        if isinstance(choice, str):
            raise UserError(f"the kind {self.name} has no split {choice}. Give a file.")
        return choice

    def get_input(self, path: Path) -> Path:
        """The file or directory that reading `path` depends on, which a run hashes."""
        return path

    def read_problems(self, path: Path, limit: int | None = None) -> Iterator[Problem]:
        problems = itertools.islice(self.read(path), limit)
        if (first := next(problems, None)) is None:
            raise UserError(f"{path} holds no problems.")
        return itertools.chain([first], problems)

    def generate_problems(self, count: int, split: str) -> list[Problem]:
        """Satisfiable problems that depend on the settings and the split's name alone."""
        return [self._generate_satisfiable(split, index) for index in range(count)]

    def _generate_satisfiable(self, split: str, index: int) -> Problem:
        generator = np.random.default_rng([zlib.crc32(split.encode()), index])
        for _ in range(_MAX_GENERATION_ATTEMPTS):
            try:
                problem = self.generate(generator)
            except UserError as error:
                raise UserError(f"cannot generate a problem with {self}: {error}") from None
            if problem.answer is None:
                solutions = solve_exactly(problem, node_limit=_GENERATION_NODE_LIMIT).solutions
                problem = replace(problem, answer=solutions[0] if len(solutions) else None)
            if problem.answer is not None:
                return replace(problem, label=problem.label or f"{split}-{index + 1}")
        raise UserError(
            f"{_MAX_GENERATION_ATTEMPTS} generated {self.name} problems in succession had no known solution. "
            "Choose easier settings, or give a file."
        )
