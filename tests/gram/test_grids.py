import subprocess
import sys

import numpy as np
import pytest
import torch
from sudoku_oracles import ANSWER, PUZZLE

from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.grids import from_text, require_grids, to_text
from gram.puzzles.solver import is_solution, propagate, solve

INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FUNCTIONS = [
    to_text,
    solve,
    propagate,
    fingerprints,
    require_grids,
    lambda grids: is_solution(grids, from_text(PUZZLE)),
    lambda grids: is_solution(from_text(ANSWER), grids),
]


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, torch.from_numpy])
def test_arrays_and_tensors_of_any_integer_type_give_the_same_values(dtype, convert):
    puzzle, answer, incomplete = (
        convert(from_text(text).astype(dtype)) for text in (PUZZLE, ANSWER, "." + ANSWER[1:])
    )
    assert to_text(puzzle) == to_text(puzzle[0]) == [PUZZLE]
    assert to_text(solve(puzzle).grids) == to_text(propagate(incomplete)) == [ANSWER]
    assert is_solution(answer, puzzle).tolist() == [True]
    assert is_solution(incomplete, puzzle).tolist() == [False]
    assert fingerprints(puzzle).tolist() == [951916775603715782]
    assert require_grids(puzzle).dtype == np.uint8


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs an accelerator")
def test_a_tensor_on_an_accelerator_is_copied_to_the_host():
    assert to_text(torch.tensor(from_text(PUZZLE), device=torch.accelerator.current_accelerator())) == [
        PUZZLE
    ]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("grids", "cause"),
    [
        (np.full((1, 9, 9), 257), "digit from 1 to 9; found values from 257"),
        (torch.full((1, 9, 9), -1), "digit from 1 to 9; found values from -1"),
        (np.zeros((1, 9, 9)), "integers, not float64"),
        (np.zeros((1, 9, 9), bool), "integers, not bool"),
        (torch.zeros(1, 9, 9, dtype=torch.bfloat16), "integers, not torch.bfloat16"),
        (np.zeros((1, 81), int), r"not of shape \(1, 81\)"),
        (np.zeros((1, 26, 26), int), "not 26x26"),
    ],
)
def test_invalid_grids_are_refused(function, grids, cause):
    with pytest.raises(ValueError, match=cause):
        function(grids)


def test_is_solution_refuses_batches_of_different_shapes():
    with pytest.raises(ValueError, match=r"\(2, 9, 9\).*\(3, 9, 9\)"):
        is_solution(from_text(ANSWER, ANSWER), from_text(PUZZLE, PUZZLE, PUZZLE))


def test_importing_puzzles_loads_neither_torch_nor_pyarrow():
    code = (
        "import sys, gram.puzzles.reader, gram.puzzles.gold, gram.puzzles.fingerprint\n"
        "print([name for name in ('torch', 'pyarrow') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
