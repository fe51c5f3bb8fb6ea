"""Generators of the kinds that the general model never trained on. Each puzzle has exactly one solution."""

import itertools

import numpy as np

from gram.problems import sudoku
from gram.problems.exact import solve_exactly
from gram.problems.families import add_minimal_clues, encode_precedence, sample_solution
from gram.problems.problem import Problem
from gram.problems.structure import Structure

_NEWSPAPER_CLUE_COUNT = 112  # of a 16x16 puzzle; a minimal one has about 93


def _list_adjacent_cells(size):
    cells = np.arange(size * size).reshape(size, size)
    return [pair for grid in (cells, cells.T) for line in grid.tolist() for pair in itertools.pairwise(line)]


def _is_connected(cells, pairs):
    reached = {min(cells)}
    for _ in cells:
        reached |= {cell for pair in pairs if reached & set(pair) for cell in pair if cell in cells}
    return reached == cells


def generate_jigsaw(generator):
    """9x9 with irregular regions: boxes that exchange cells of one digit, and stay connected."""
    answer, pairs = sample_solution(sudoku.build_structure(9, "standard"), generator), _list_adjacent_cells(9)
    rows, columns = np.divmod(np.arange(81), 9)
    regions = rows // 3 * 3 + columns // 3
    for _ in range(600):
        cells = generator.choice(np.flatnonzero(answer == generator.integers(1, 10)), 2, replace=False)
        changed = regions.copy()
        changed[cells] = regions[cells[::-1]]
        members = (set(np.flatnonzero(changed == region).tolist()) for region in regions[cells])
        if all(_is_connected(part, [pair for pair in pairs if set(pair) <= part]) for part in members):
            regions = changed
    options = np.arange(729).reshape(81, 9)
    groups = [options[unit == index].T for unit in (rows, columns, regions) for index in range(9)]
    return add_minimal_clues(Structure.from_indices([9] * 81, np.concatenate(groups)), answer, generator)


def generate_diagonal(generator):
    return sudoku.Sudoku(rules="diagonal").generate(generator)


def generate_minimal_16x16(generator):
    return sudoku.Sudoku(size=16).generate(generator)


def generate_newspaper_16x16(generator):
    problem = generate_minimal_16x16(generator)
    blanks = generator.permutation(np.flatnonzero(problem.clues == 0))
    clues = problem.answer.copy()
    clues[blanks[: 256 - _NEWSPAPER_CLUE_COUNT]] = 0
    return sudoku.build_problems(clues.reshape(1, 16, 16))[0]


def generate_futoshiki(generator):
    """5x5 to 9x9, in one of three encodings, with as few clues and then as few inequalities as suffice."""
    size, encoding = int(generator.integers(5, 10)), int(generator.integers(3))
    latin = sudoku.build_structure(size, "latin")
    answer, options = sample_solution(latin, generator), np.arange(size**3).reshape(-1, size).tolist()

    def build_structure(pairs):
        groups = [
            group for low, high in pairs for group in encode_precedence(options[low], options[high], encoding)
        ]
        return Structure.from_indices(latin.variable_sizes, latin.members.reshape(-1, size), groups)

    pairs = [tuple(sorted(pair, key=answer.__getitem__)) for pair in _list_adjacent_cells(size)]
    pairs = [pairs[index] for index in generator.permutation(len(pairs))[: round(0.6 * len(pairs))]]
    given = add_minimal_clues(build_structure(pairs), answer, generator).given
    for pair in list(pairs):
        others = [other for other in pairs if other != pair]
        result = solve_exactly(Problem(build_structure(others), given), 2, node_limit=200)
        if result.solution_count == 1 and not result.is_truncated:
            pairs = others
    return Problem(build_structure(pairs), given)
