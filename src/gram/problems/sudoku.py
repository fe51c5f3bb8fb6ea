"""Sudoku, diagonal Sudoku and Latin squares. `gram.puzzles` has their files and their bit-mask solver."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
lazy from matplotlib.axes import Axes

from gram.problems.exact import NODE_LIMIT, ExactResult
from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem
from gram.problems.structure import Assignment, Structure
from gram.puzzles import solver
from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.gold import check_answers
from gram.puzzles.grids import (
    MAX_SIZE,
    SYMBOLS,
    Grids,
    build_geometry,
    from_text,
    get_box_shape,
    get_grid_sizes,
    require_grids,
    to_text,
)
from gram.puzzles.reader import get_puzzle_source, stream_puzzles
from gram.puzzles.splits import BUILT_IN_PREFIX, FEW_CLASSES_MAX_SIZE, Split, get_split_file
from gramrun.errors import UserError

Rules = Literal["standard", "diagonal", "latin"]


@functools.cache
def build_structure(size: int, rules: Rules) -> Structure:
    """A variable for each cell, and an exactly-one group for each unit and digit."""
    units = build_geometry(size, rules != "latin", rules == "diagonal").units.astype(np.int32)
    groups = (units[:, None, :] * size + np.arange(size)[:, None]).reshape(-1, size)
    return Structure.from_indices(np.full(size * size, size), groups)


def build_problems(
    grids: ArrayLike, rules: Rules = "standard", answers: Grids | None = None
) -> list[Problem]:
    """`grids` [puzzles, N, N] has 0 for a blank. An answer of all 0 means that none is known."""
    grids = require_grids(grids)
    count, size, _ = grids.shape
    structure, cells = build_structure(size, rules), grids.reshape(count, size * size)
    options = structure.variable_offsets[:-1] + cells - 1
    known = (
        [None] * count
        if answers is None
        else [row if row[0] else None for row in answers.reshape(cells.shape).astype(np.int32)]
    )
    return [
        Problem(structure, row[clues > 0], label, data=clues, answer=answer, shape=(size, size))
        for row, clues, label, answer in zip(options, cells, to_text(grids), known, strict=True)
    ]


def stack_grids(problems: Sequence[Problem]) -> Grids:
    return np.array([problem.data for problem in problems]).reshape(len(problems), *problems[0].shape)


class Sudoku(ProblemKind):
    name: Literal["sudoku"] = "sudoku"
    rules: Rules = "standard"
    size: int = Field(default=9, ge=4, le=MAX_SIZE)  # of generated puzzles; a file has its own

    @property
    def title(self) -> str:
        return {"standard": "Sudoku", "diagonal": "Diagonal Sudoku", "latin": "Latin-square"}[self.rules]

    @property
    def _solver_options(self) -> dict[str, bool]:
        return {"boxes": self.rules != "latin", "diagonal": self.rules == "diagonal"}

    def read(self, path: Path, limit: int | None = None) -> Iterator[Problem]:
        for chunk in stream_puzzles(path, limit, boxes=self.rules != "latin"):
            check_answers(chunk, diagonal=self.rules == "diagonal")
            yield from build_problems(chunk.grids, self.rules, chunk.answers)

    def configure_for(self, problem: Problem) -> Self:
        return self.model_copy(update={"size": problem.shape[0]})

    def get_file(self, choice: Path | str) -> Path:
        if isinstance(choice, Path) or self.rules == "diagonal":
            return super().get_file(choice)
        return get_split_file(
            cast(Split, choice.removeprefix(BUILT_IN_PREFIX)), self.size, self.rules != "latin"
        )

    def get_input(self, path: Path) -> Path:
        return get_puzzle_source(path)

    def read_problems(self, path: Path, limit: int | None = None) -> Iterator[Problem]:
        return self.read(path, limit)  # the reader must know `limit`, since it parses a chunk at a time

    def generate(self, generator: np.random.Generator) -> Problem:
        if self.size not in get_grid_sizes(self.rules != "latin"):
            raise UserError(
                f"there is no {self.size}x{self.size} Sudoku. Choose a size from {get_grid_sizes(True)}."
            )
        grids = solver.generate(
            1, seed=int(generator.integers(2**63)), size=self.size, **self._solver_options
        )
        return build_problems(grids, self.rules, solver.solve(grids, **self._solver_options).grids)[0]

    def is_solution(self, problem: Problem, assignment: Assignment) -> bool:
        size = problem.shape[0]
        units = build_geometry(size, **self._solver_options).units
        keeps_clues = ((problem.data == 0) | (problem.data == assignment)).all()
        return bool(keeps_clues and (np.sort(assignment[units]) == np.arange(1, size + 1)).all())

    def format_answer(self, problem: Problem, assignment: Assignment) -> str:
        return to_text(assignment.reshape(problem.shape))[0]

    def parse_answer(self, problem: Problem, text: str) -> Assignment:
        return from_text(text).ravel().astype(np.int32)

    def compute_fingerprints(self, problems: Sequence[Problem]) -> NDArray[np.int64]:
        # Without square boxes, a Latin square's symmetries stand in; they include those of the boxes.
        size = problems[0].shape[0]
        return fingerprints(stack_grids(problems), self.rules != "latin" and round(size**0.5) ** 2 == size)

    def are_symmetric_images_related(self, problem: Problem) -> bool:
        return problem.shape[0] > FEW_CLASSES_MAX_SIZE

    def solve_exactly(
        self, problems: Sequence[Problem], solution_limit: int, node_limit: int | None = None
    ) -> list[ExactResult]:
        found = solver.solve(
            stack_grids(problems),
            count_up_to=solution_limit,
            node_limit=NODE_LIMIT if node_limit is None else node_limit,
            **self._solver_options,
        )
        rows = zip(
            found.grids.reshape(len(problems), 1, -1),
            found.counts.tolist(),
            found.nodes.tolist(),
            found.gave_up.tolist(),
            strict=True,
        )
        return [
            ExactResult(first[:count], count, node_count, gave_up)
            for first, count, node_count, gave_up in rows
        ]

    def draw(self, axes: Axes, problem: Problem, assignment: Assignment) -> str:
        size = problem.shape[0]
        height, width = (size, size) if self.rules == "latin" else get_box_shape(size)
        is_shaded = (np.eye(size) + np.eye(size)[::-1] > 0) * (self.rules == "diagonal")
        axes.imshow(is_shaded, cmap="Greys", vmin=0, vmax=6, extent=(0, size, size, 0))
        for row_step, column_step, line_width in ((1, 1, 0.4), (height, width, 1.8)):
            axes.hlines(range(0, size + 1, row_step), 0, size, "black", linewidth=line_width, clip_on=False)
            axes.vlines(
                range(0, size + 1, column_step), 0, size, "black", linewidth=line_width, clip_on=False
            )
        for cell in np.flatnonzero(assignment):
            is_clue = bool(problem.data[cell])
            axes.text(
                cell % size + 0.5, cell // size + 0.55, SYMBOLS[assignment[cell]], ha="center", va="center",
                size=170 / size, weight="bold" if is_clue else "normal",
                color="black" if is_clue else "#1558b0",
            )  # fmt: skip
        return "Clues are bold, and the digits of the answer blue."
