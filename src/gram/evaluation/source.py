"""A set of problems, after a first pass that checks them before any decoding."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gram.evaluation.repeats import Repeats
from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem

GENERATED_COUNT = 200  # problems in a generated set, unless `limit` says otherwise
MAX_BLOCK_COUNT = 8192
_MAX_BLOCK_SIZE = 2**22  # options and memberships of its distinct structures


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    kind: ProblemKind
    path: Path | None  # None for generated problems
    iterate_problems: Callable[[], Iterable[Problem]]
    first_problem: Problem
    content_hashes: NDArray[np.int64]  # of each row
    fingerprints: NDArray[np.int64]
    repeats: Repeats

    @classmethod
    def load(cls, name: str, kind: ProblemKind, path: Path | None, limit: int | None) -> Self:
        """Read a file through once or, without `path`, generate the split `name`."""
        iterate_problems: Callable[[], Iterable[Problem]]
        if path:
            iterate_problems = partial(kind.read_problems, path, limit)
        else:
            iterate_problems = kind.generate_problems(
                min(limit or GENERATED_COUNT, GENERATED_COUNT), name
            ).copy
        return cls.from_problems(name, kind, path, iterate_problems)

    @classmethod
    def from_problems(
        cls,
        name: str,
        kind: ProblemKind,
        path: Path | None,
        iterate_problems: Callable[[], Iterable[Problem]],
    ) -> Self:
        columns, first_problem = [], None
        for block in _split_blocks(iterate_problems()):
            first_problem = first_problem or block[0]
            columns.append(
                (np.array([problem.content_hash for problem in block]), kind.compute_fingerprints(block))
            )
        assert first_problem
        hashes, fingerprints = map(np.concatenate, zip(*columns, strict=True))
        repeats = Repeats.from_hashes(
            hashes, fingerprints if kind.are_symmetric_images_related(first_problem) else hashes
        )
        return cls(name, kind, path, iterate_problems, first_problem, hashes, fingerprints, repeats)

    @property
    def count(self) -> int:
        return len(self.fingerprints)

    @property
    def origin(self) -> str:
        return str(self.path or f"generated {self.kind.name} problems")

    def iterate_blocks(self) -> Iterator[list[Problem]]:
        return _split_blocks(self.iterate_problems())


def _split_blocks(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    block: list[Problem] = []
    size = 0
    for problem in problems:
        if not block or problem.structure is not block[-1].structure:
            size += problem.structure.option_count + len(problem.structure.members)
        block.append(problem)
        if len(block) == MAX_BLOCK_COUNT or size > _MAX_BLOCK_SIZE:
            yield block
            block, size = [], 0
    if block:
        yield block
