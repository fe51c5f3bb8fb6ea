"""N queens: complete a board so that no two share a row, a column or a diagonal."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
lazy from matplotlib.axes import Axes

from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem
from gram.problems.structure import Assignment, Structure
from gram.problems.text_lines import parse_lines
from gramrun.errors import UserError
from gramrun.settings import OneOrMore

MAX_SIZE = 256
_MAX_GENERATED_QUEENS = 3

_find_fields = re.compile(r"[^\s,;|\"']+").findall
_find_word = re.compile(r"[^\W\d_]{2}").search


@functools.lru_cache(maxsize=64)
def build_structure(size: int) -> Structure:
    """A variable for each row, whose options are its squares."""
    squares = np.arange(size * size).reshape(size, size)
    offsets = range(2 - size, size - 1)
    diagonals = [
        board.diagonal(offset).tolist() for board in (squares, squares[:, ::-1]) for offset in offsets
    ]
    return Structure.from_indices(np.full(size, size), squares.T, diagonals)


def build_problem(size: int, squares: Sequence[int] | NDArray[np.integer] = ()) -> Problem:
    """`squares` hold the given queens, and count along the rows from 0."""
    given = np.sort(np.asarray(squares, np.int32))
    return Problem(build_structure(size), given, _format_board(size, given))


def _format_board(size: int, squares: NDArray[np.integer]) -> str:
    board = np.full(size * size, ord("."), np.uint8)
    board[squares] = ord("Q")
    return board.tobytes().decode()


def _find_queens(board: str) -> list[int]:
    return [match.start() for match in re.finditer("Q", board)]


def _find_boards(line: str) -> list[str]:
    """The fields that are meant as boards, even with wrong symbols. Separated squares form one field."""
    runs = itertools.groupby(_find_fields(line.upper()), lambda field: field in (".", "Q"))
    fields = [field for are_squares, run in runs for field in (["".join(run)] if are_squares else run)]
    return [
        field
        for field in fields
        if 2 * (field.count(".") + field.count("Q")) > len(field) > 3
        or (len(field) >= 16 and "Q" in field and len(set(field)) <= 3)
    ]


def _parse_board(boards: list[str]) -> Problem:
    board, *answers = sorted(boards, key=lambda board: board.count("Q"))
    size, queens = math.isqrt(len(board)), _find_queens(board)
    if symbols := sorted(set(board) - set(".Q")):
        raise UserError(f"{symbols[0]!r} is not a square; a board takes . and Q")
    if len(answers) > 1:
        raise UserError(
            f"{len(boards)} fields have . and Q; write one board, with no spaces between its rows"
        )
    if size < 4 or any(len(other) != size * size for other in boards):
        lengths = " and ".join(str(len(other)) for other in boards)
        raise UserError(f"found {lengths} squares; a line needs a whole board, with a square number from 16")
    if answers and not set(queens) <= set(_find_queens(answers[0])):
        raise UserError("there are two boards, and neither completes the other; keep one a line")
    if size > MAX_SIZE:
        raise UserError(f"the board is {size}x{size}, and the limit is {MAX_SIZE}x{MAX_SIZE}")
    return build_problem(size, queens)


class Queens(ProblemKind):
    name: Literal["queens"] = "queens"
    # Of generated boards. Published test sets have 8 and 10, which therefore stay unseen.
    sizes: OneOrMore[Annotated[int, Field(ge=4, le=MAX_SIZE)]] = (6, 7, 9, 11, 12, 13, 14, 16, 20, 24)  # type: ignore[assignment]

    def read(self, path: Path) -> Iterator[Problem]:
        has_started, sizes, queen_counts = False, set(), Counter[int]()

        def parse_line(number: int, line: str) -> Problem | None:
            nonlocal has_started
            boards = _find_boards(line)
            if not boards and not has_started and _find_word(line):  # a title or a header
                return None
            if not boards:
                raise UserError(f"there is no board of . and Q in {line[:100]!r}")
            has_started = True
            return _parse_board(boards)

        for problem in parse_lines(path, parse_line):
            sizes.add(problem.structure.option_count)
            queen_counts[len(problem.given)] += 1
            yield problem
        # A row of a 16x16 board has the length of a 4x4 board. Rows without a queen repeat, as boards do not.
        are_rows = len(sizes) == 1 and queen_counts.total() % max(sizes) == 0 and max(queen_counts) <= 1
        if are_rows and queen_counts[0] > 1:
            raise UserError(
                f"{path}: the lines may be rows of {max(sizes)}x{max(sizes)} boards. Write a whole board on "
                "each line or, if they are boards, remove the repeated empty ones."
            )

    def generate(self, generator: np.random.Generator) -> Problem:
        size = int(generator.choice(self.sizes))
        count = generator.integers(_MAX_GENERATED_QUEENS + 1 if generator.random() < 0.5 else size // 2 + 1)
        rows, columns = (generator.choice(size, count, replace=False) for _ in range(2))
        return build_problem(size, rows * size + columns)

    def is_solution(self, problem: Problem, assignment: Assignment) -> bool:
        size = len(assignment)
        rows, columns = np.arange(size), assignment - 1
        is_safe = all(len(np.unique(line)) == size for line in (columns, rows + columns, rows - columns))
        return (
            is_safe and bool(columns.min() >= 0) and bool(np.isin(problem.given, rows * size + columns).all())
        )

    def format_answer(self, problem: Problem, assignment: Assignment) -> str:
        return _format_board(len(assignment), problem.structure.get_options(assignment))

    def parse_answer(self, problem: Problem, text: str) -> Assignment:
        return problem.structure.get_assignment(np.array(_find_queens(text), np.int32))

    def draw(self, axes: Axes, problem: Problem, assignment: Assignment) -> str:
        size = len(assignment)
        axes.imshow(np.indices((size, size)).sum(0) % 2, cmap="Greys", vmin=-0.3, vmax=4)
        for squares, colour in (
            (problem.structure.get_options(assignment), "#1558b0"),
            (problem.given, "black"),
        ):
            rows, columns = np.divmod(squares, size)
            axes.scatter(columns, rows, s=(200 / size) ** 2, c=colour)
        return "Given queens are black, and those of the answer blue."
