"""Futoshiki, as a kind of problem from outside the package: a Latin square with inequalities.

A line of a file has the size, and then clues such as `23=4` (row 2, column 3) and `11<12`.
"""

import itertools
import re

import numpy as np

from gram import Problem
from gram.problems.kind import ProblemKind
from gram.problems.text_lines import parse_lines
from gramrun.errors import UserError


def build_problem(line):
    if not re.fullmatch(r"[2-9](\s+\d\d(=\d|<\d\d))*", line):
        raise UserError("expected a size from 2 to 9, and then clues such as 23=4 and 11<12")
    size, *clues = line.split()
    digits = range(1, int(size) + 1)
    options = np.array([[[f"{row}{column}={d}" for d in digits] for column in digits] for row in digits])
    lines = np.concatenate([options.transpose(0, 2, 1), options.transpose(1, 2, 0)])
    # For each digit: the lesser cell is at least that digit, or the greater is at most it, but not both.
    inequalities = [
        [f"{lesser}={d}" for d in digits if d >= pivot] + [f"{greater}={d}" for d in digits if d <= pivot]
        for lesser, greater in (clue.split("<") for clue in clues if "<" in clue)
        for pivot in digits
    ]
    return Problem.from_groups(
        options.reshape(-1, len(digits)).tolist(),
        exactly_one=lines.reshape(-1, len(digits)).tolist(),
        at_most_one=inequalities,
        given=[clue for clue in clues if "=" in clue],
        label=line,
    )


class Futoshiki(ProblemKind):
    name: str = "futoshiki"
    size: int = 5  # of generated puzzles

    def read(self, path):
        return parse_lines(path, lambda number, line: build_problem(line))

    def generate(self, generator):
        rows, columns = (generator.permutation(self.size) for _ in range(2))
        square = np.add.outer(rows, columns) % self.size
        clues = [
            f"{first[0] + 1}{first[1] + 1}<{second[0] + 1}{second[1] + 1}"
            for first, second in itertools.permutations(np.ndindex(square.shape), 2)
            if np.abs(np.subtract(first, second)).sum() == 1
            if square[first] < square[second] and generator.random() < 0.4
        ]
        return build_problem(" ".join([str(self.size), *clues]))
