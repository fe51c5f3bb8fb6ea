"""Puzzles that remember where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gram.puzzles.grids import Grids
from gramrun.errors import UserError

CHUNK = 8192  # puzzles that a reader yields at a time


class PuzzleError(UserError):
    def __init__(self, source: Path, line: int, cause: str, unit: str = "line") -> None:
        super().__init__(source, line, cause, unit)  # all in args, so that it survives pickling

    def __str__(self) -> str:
        source, line, cause, unit = self.args
        return f"{source}, {unit} {line}: {cause}"


@dataclass(frozen=True)
class PuzzleSet:
    source: Path
    lines: NDArray[np.int64]  # where each puzzle starts, counted from 1
    grids: Grids
    answers: Grids  # as the file gives them; all 0 where it gives none
    boxes: bool  # they are Sudoku, rather than Latin squares
    unit: str = "line"  # what `lines` counts: "line", "record" or "row"

    def __len__(self) -> int:
        return len(self.grids)

    @property
    def size(self) -> int:
        return int(self.grids.shape[1])

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return replace(self, lines=self.lines[rows], grids=self.grids[rows], answers=self.answers[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((part.lines, part.grids, part.answers) for part in parts), strict=True)
        lines, grids, answers = map(np.concatenate, columns)
        return replace(parts[0], lines=lines, grids=grids, answers=answers)

    def refuse(self, faulty: NDArray[np.bool_], cause: str) -> None:
        """Raise for the first faulty puzzle, if there is one."""
        if faulty.any():
            raise PuzzleError(self.source, int(self.lines[faulty.argmax()]), cause, self.unit)
