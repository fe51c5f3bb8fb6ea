"""Gold answers: the file's where it has them, the exact solver's otherwise."""

from dataclasses import replace

import numpy as np

from gram.puzzles.puzzle_set import PuzzleSet
from gram.puzzles.solver import NODE_LIMIT, Solutions, is_solution, solve


def check_answers(puzzles: PuzzleSet, *, diagonal: bool = False) -> None:
    """Refuse an answer that does not solve its puzzle, unless nothing does: that puzzle is merely invalid."""
    given = puzzles[np.flatnonzero(puzzles.answers.any(axis=(1, 2)))]
    wrong = given[~is_solution(given.answers, given.grids, boxes=puzzles.boxes, diagonal=diagonal)]
    solvable = ~solve(wrong.grids, boxes=puzzles.boxes, diagonal=diagonal).is_unsatisfiable
    wrong.refuse(solvable, "the answer does not solve the puzzle; correct or remove it")


def find_gold_answers(puzzles: PuzzleSet) -> Solutions:
    """The solver's verdict on each puzzle, with the file's answer (check it first) as its grid."""
    solutions = solve(puzzles.grids, boxes=puzzles.boxes)
    given = puzzles.answers.any(axis=(1, 2)) & ~solutions.is_unsatisfiable
    return replace(
        solutions,
        grids=np.where(given[:, None, None], puzzles.answers, solutions.grids),
        counts=np.maximum(solutions.counts, given),
    )


def attach_unique_answers(puzzles: PuzzleSet) -> PuzzleSet:
    """Fill in the answers, and refuse any puzzle that does not have exactly one."""
    check_answers(puzzles)
    solutions = solve(puzzles.grids, boxes=puzzles.boxes)
    for faulty, fault in (
        (solutions.is_unsatisfiable, "has no solution"),
        (solutions.counts > 1, "has several solutions"),
        (solutions.gave_up, f"could not be proved unique within {NODE_LIMIT:,} guesses"),
    ):
        puzzles.refuse(
            faulty, f"the puzzle {fault} ({faulty.sum()} such); training needs exactly one, so remove it"
        )
    return replace(puzzles, answers=solutions.grids)
