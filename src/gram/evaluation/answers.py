"""`answers.csv` and `solutions.csv`, written as the answers come, so that an interrupted job keeps them."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from gram.decode.results import DecodeResult, SolutionSet
from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gramrun.files import blaming, escape_formula

ANSWERS_FILE = "answers.csv"
SOLUTIONS_FILE = "solutions.csv"


def _format_rows(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


class _RowFile:
    """A CSV file whose rows start with a problem's label and an answer."""

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        self.file, self._extra_count = file, len(columns) - 2
        file.seek(0)
        if file.readline() != (header := _format_rows([columns])):
            file.truncate(0)
            file.write(header)

    def read_row(self, kind: ProblemKind, problem: Problem) -> tuple[Assignment, list[str]] | None:
        """The next row's answer and its other fields, if it is a whole row of `problem`."""
        start, line = self.file.tell(), self.file.readline()
        prefix = _format_rows([[escape_formula(problem.label), "x"]])[:-2]
        try:
            # Not through `csv`, whose limit on a field's length a long answer passes.
            answer, *extra = line.removeprefix(prefix).decode().rstrip("\n").rsplit(",", self._extra_count)
            text = answer[1:-1].replace('""', '"') if answer.startswith('"') else answer
            assignment = kind.parse_answer(problem, text[1:] if escape_formula(text[1:]) == text else text)
            if line == self._format(kind, problem, assignment, extra) and len(extra) == self._extra_count:
                return assignment, extra
        except ValueError, LookupError:
            pass
        self.file.seek(start)
        return None

    def append(self, kind: ProblemKind, rows: Iterable[tuple[Problem, Assignment, Sequence[object]]]) -> None:
        self.file.write(_format_rows(self._list_fields(kind, *row) for row in rows))
        self.file.flush()
        os.fsync(self.file.fileno())

    def _format(
        self, kind: ProblemKind, problem: Problem, assignment: Assignment, extra: Sequence[object]
    ) -> bytes:
        return _format_rows([self._list_fields(kind, problem, assignment, extra)])

    @staticmethod
    def _list_fields(
        kind: ProblemKind, problem: Problem, assignment: Assignment, extra: Sequence[object]
    ) -> list[object]:
        return [
            escape_formula(problem.label),
            escape_formula(kind.format_answer(problem, assignment)),
            *extra,
        ]


class AnswerLog:
    """For each block of problems in turn, `read_results`, then `append` the rest."""

    def __init__(self, answers: _RowFile, solutions: _RowFile | None, solution_limit: int) -> None:
        self._answers, self._solutions, self._solution_limit = answers, solutions, solution_limit

    def read_results(self, kind: ProblemKind, problems: Sequence[Problem]) -> list[DecodeResult]:
        """An earlier attempt's results for the first problems. The file is truncated at a partial row."""
        results, files = [], [table.file for table in (self._answers, self._solutions) if table]
        for problem in problems:
            starts = [file.tell() for file in files]
            if not (result := self._read_result(kind, problem)):
                for file, start in zip(files, starts, strict=True):
                    file.truncate(start)
                    file.seek(start)
                break
            results.append(result)
        return results

    def append(self, kind: ProblemKind, problems: Sequence[Problem], results: Sequence[DecodeResult]) -> None:
        pairs = list(zip(problems, results, strict=True))
        if self._solutions:  # first, so that a row of `answers.csv` implies all of its solutions
            self._solutions.append(
                kind, ((problem, solution, ()) for problem, result in pairs for solution in result.solutions)
            )
        rows = (
            (problem, result.assignment, (result.status, result.step_count, result.node_count))
            for problem, result in pairs
        )
        self._answers.append(kind, rows)

    def _read_result(self, kind: ProblemKind, problem: Problem) -> DecodeResult | None:
        if not (row := self._answers.read_row(kind, problem)):
            return None
        assignment, (status, steps, nodes) = row
        found = SolutionSet(problem, self._solution_limit)
        while self._solutions and status == "solved" and not found.is_full:
            start, solution = self._solutions.file.tell(), self._solutions.read_row(kind, problem)
            if not (solution and kind.is_solution(problem, solution[0]) and found.add(solution[0])):
                self._solutions.file.seek(start)  # it belongs to the next problem
                break
        if not (steps.isdecimal() and nodes.isdecimal()) or (
            self._solutions and status == "solved" and not found.solutions
        ):
            return None
        others = list(found.solutions.values())[1:]
        return DecodeResult(
            assignment, status == "solved", int(nodes), status == "invalid", int(steps), others
        )


@contextmanager
def open_answer_log(directory: Path, solution_limit: int) -> Iterator[AnswerLog]:
    directory.mkdir(parents=True, exist_ok=True)
    with blaming(directory / ANSWERS_FILE), ExitStack() as stack:

        def open_table(name: str, *columns: str) -> _RowFile:
            return _RowFile(
                stack.enter_context((directory / name).open("a+b")), ["puzzle", "answer", *columns]
            )

        answers = open_table(ANSWERS_FILE, "status", "steps", "nodes")
        yield AnswerLog(answers, open_table(SOLUTIONS_FILE) if solution_limit > 1 else None, solution_limit)
