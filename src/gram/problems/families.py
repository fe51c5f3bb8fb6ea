"""Random problems of many structures, on which the general model trains.

Jigsaw, diagonal and 16x16 Sudoku, Futoshiki, and queens at 8x8 and 10x10 are left out, to measure transfer.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gram.problems import sudoku
from gram.problems.colouring import Colouring
from gram.problems.exact import solve_exactly
from gram.problems.problem import Problem
from gram.problems.queens import Queens
from gram.problems.structure import Assignment, Structure, compute_offsets
from gram.puzzles import solver

_REMOVAL_NODE_LIMIT = 200


def generate_sudoku(generator: Generator) -> Problem:
    size = int(generator.choice([6, 8, 9, 12], p=[0.03, 0.07, 0.55, 0.35]))
    grids = solver.generate(1, seed=int(generator.integers(2**63)), size=size, harden=100 * (size == 9))
    return sudoku.build_problems(grids, "standard", solver.solve(grids).grids)[0]


def generate_latin_square(generator: Generator) -> Problem:
    """A Latin square with holes, at a density at which completing it is hardest."""
    size = int(generator.integers(8, 19))
    structure = sudoku.build_structure(size, "latin")
    answer = sample_solution(structure, generator)
    is_clue = generator.random(size * size) > generator.uniform(1.5, 1.9) * size**-0.45
    return Problem(structure, structure.get_options(answer * is_clue), answer=answer)


def generate_colouring(generator: Generator) -> Problem:
    colours = int(generator.choice([3, 4, 5, 6, 7, 8], p=[0.55, 0.2, 0.13, 0.05, 0.04, 0.03]))
    return Colouring(colours=colours).generate(generator)


def generate_timetable(generator: Generator) -> Problem:
    """Tasks take time slots. Tasks that share a resource differ, and some must precede others."""
    slot_count, layer_count = int(generator.integers(5, 10)), int(generator.integers(4, 10))
    count = slot_count * layer_count
    slots = np.tile(np.arange(slot_count), layer_count)
    options = np.arange(count * slot_count).reshape(count, slot_count)
    exactly_one, at_most_one = [], []
    for _ in range(generator.integers(2, 4)):  # each divides the tasks among resources that are always busy
        layers = generator.permuted(np.tile(np.arange(layer_count), (slot_count, 1)), axis=1).T
        for tasks in layers * slot_count + np.arange(slot_count):
            if generator.random() < 0.9:
                exactly_one += options[tasks].T.tolist()
            else:  # a resource with an idle slot
                at_most_one += options[generator.permutation(tasks)[1:]].T.tolist()
    encoding = generator.choice(3, p=[0.45, 0.35, 0.2])
    # Precedences mostly join tasks that share a resource.
    for _ in range(int(count * generator.uniform(0.15, 0.7))):
        group = np.array(exactly_one[generator.integers(len(exactly_one))] if exactly_one else options[:, 0])
        tasks = group // slot_count if generator.random() < 0.7 else np.arange(count)
        first, second = sorted(generator.choice(tasks, 2, replace=False), key=slots.__getitem__)
        if slots[first] < slots[second]:
            at_most_one += encode_precedence(options[first].tolist(), options[second].tolist(), encoding)
    structure = Structure.from_indices(np.full(count, slot_count), exactly_one, at_most_one)
    return add_minimal_clues(structure, (slots + 1).astype(np.int32), generator)


def encode_precedence(earlier: list[int], later: list[int], encoding: int) -> list[list[int]]:
    slots = range(len(earlier))
    if encoding == 0:  # for each threshold, the two tails that cannot both hold
        return [earlier[slot:] + later[: slot + 1] for slot in slots]
    if encoding == 1:  # for each option, all that it excludes
        return [[earlier[slot], *later[: slot + 1]] for slot in slots]
    return [[earlier[slot], other] for slot in slots for other in later[: slot + 1]]


def generate_packing(generator: Generator) -> Problem:
    """Each piece takes one of its placements, which cover cells. A planted choice covers every cell once."""
    piece_count, piece_size = int(generator.integers(12, 36)), int(generator.integers(2, 5))
    sizes = generator.integers(3, 4 + 2 * piece_size, piece_count)
    offsets, cell_count = compute_offsets(sizes), piece_count * piece_size
    answer = generator.integers(sizes)
    placements = generator.random((offsets[-1], cell_count)).argsort(1)[:, :piece_size]
    placements[offsets[:-1] + answer] = generator.permutation(cell_count).reshape(piece_count, piece_size)
    groups = [np.flatnonzero((placements == cell).any(1)).tolist() for cell in range(cell_count)]
    exact_count = int(cell_count * generator.choice([1, 0.7, 0]))
    structure = Structure.from_indices(sizes, groups[:exact_count], groups[exact_count:])
    return Problem(structure, answer=(answer + 1).astype(np.int32))


def generate_satisfiability(generator: Generator) -> Problem:
    """Random 3-SAT. A clause is a variable that picks one literal, which excludes that literal's negation."""
    count = int(generator.integers(15, 45))
    clause_count = round(count * generator.uniform(3.6, 4.4))
    literals = 2 * generator.random((clause_count, count)).argsort(1)[:, :3] + generator.integers(
        2, size=(clause_count, 3)
    )
    groups = np.stack([2 * count + np.arange(literals.size), literals.ravel() ^ 1], 1)
    return Problem(Structure.from_indices([2] * count + [3] * clause_count, at_most_one=groups))


def generate_random_groups(generator: Generator) -> Problem:
    """Groups of arbitrary options and sizes, which a planted solution keeps."""
    sizes = generator.integers(2, generator.integers(4, 10), generator.integers(20, 70))
    answer, option_count = generator.integers(sizes), int(sizes.sum())
    chosen = compute_offsets(sizes)[:-1] + answer
    others = np.setdiff1d(np.arange(option_count), chosen)
    max_size, exact_fraction = int(generator.integers(3, 10)), generator.choice([0, 0.3, 0.8])
    exactly_one: list[list[int]] = []
    at_most_one: list[list[int]] = []
    membership_count = option_count * generator.uniform(1.5, 4) * (2 - 1.5 * exact_fraction)
    for _ in range(int(membership_count / (max_size / 2 + 1))):
        size = min(len(others), int(generator.integers(2, max_size + 1)))
        group = generator.choice(others, size, replace=False)
        is_exact = generator.random() < exact_fraction
        if is_exact or generator.random() < len(group) * len(sizes) / option_count:
            group[0] = generator.choice(chosen)
        (exactly_one if is_exact else at_most_one).append(group.tolist())
    return Problem(
        Structure.from_indices(sizes, exactly_one, at_most_one), answer=(answer + 1).astype(np.int32)
    )


def sample_solution(structure: Structure, generator: Generator) -> Assignment:
    while True:  # a long search is cheaper to restart than to finish
        preferences = generator.random(structure.option_count, np.float32)
        result = solve_exactly(
            Problem(structure), node_limit=2 * structure.variable_count, preferences=preferences
        )
        if len(result.solutions):
            return result.solutions[0]


def add_minimal_clues(structure: Structure, answer: Assignment, generator: Generator) -> Problem:
    """Give all of `answer`, and remove each clue that is proved unnecessary for a unique solution."""
    given = structure.get_options(answer)
    for option in generator.permutation(given):
        problem, is_live = (
            Problem(structure, given[given != option]),
            np.arange(structure.option_count) != option,
        )
        if solve_exactly(problem, node_limit=_REMOVAL_NODE_LIMIT, is_live=is_live).is_unsatisfiable:
            given = problem.given
    return Problem(structure, given, answer=answer)


FAMILIES: dict[
    str, tuple[Callable[[Generator], Problem], float]
] = {  # each with its fraction of the problems
    "sudoku": (generate_sudoku, 0.30),
    "colouring": (generate_colouring, 0.24),
    "timetable": (generate_timetable, 0.18),
    "queens": (Queens().generate, 0.09),
    "latin": (generate_latin_square, 0.05),
    "packing": (generate_packing, 0.05),
    "groups": (generate_random_groups, 0.05),
    "satisfiability": (generate_satisfiability, 0.04),
}
