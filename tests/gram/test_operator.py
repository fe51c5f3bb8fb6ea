from dataclasses import replace

import numpy as np
import pytest
import sudoku_oracles as oracle
import torch
from hypothesis import given
from hypothesis import strategies as st
from sudoku_support import random_operator

import gram.operators.grid.equivariant
from gram.decode.engine import Engine
from gram.operators.grid.guessing import compute_runner_up_probability
from gram.puzzles.grids import from_text
from gram.puzzles.solver import generate
from gram.ruler import is_solved, one_hot, ruler, violation_map

seeds = st.integers(0, 2**32 - 1)


def tensor(grids):
    return torch.tensor(np.ascontiguousarray(grids)).long()


@given(st.sampled_from([4, 9]), st.floats(0, 1), seeds)
def test_ruler_and_violation_map_match_a_naive_count(size, filled, seed):
    random = np.random.default_rng(seed)
    grid = random.integers(1, size + 1, (size, size)) * (random.random((size, size)) < filled)
    assert ruler(tensor(grid[None])).item() == oracle.conflicts(grid)
    found, units = violation_map(tensor(grid[None]))[0], oracle.units(size)
    for cell in np.ndindex(grid.shape):
        own = [unit for unit in units if cell in unit]  # row, column, box
        clashes = [sum(other != cell and 0 < grid[other] == grid[cell] for other in unit) for unit in own]
        assert found[cell].tolist() == [*clashes, len(oracle.candidates(grid, cell, units))]


def test_solved_means_full_legal_and_true_to_the_clues():
    puzzle, answer = tensor(from_text(oracle.PUZZLE)), tensor(from_text(oracle.ANSWER))
    relabelled, clashing = answer % 9 + 1, answer.clone()
    clashing[0, 0, 1] = clashing[0, 0, 2]
    grids = torch.cat([answer, puzzle, relabelled, clashing])
    assert is_solved(grids, puzzle).tolist() == [True, False, False, False]


@pytest.mark.parametrize("size", [4, 9, 16])
@pytest.mark.parametrize("seed", range(4))
def test_the_step_commutes_with_every_symmetry(size, seed):
    operator, symmetry = random_operator(rounds=2).double(), oracle.Symmetry(size, seed)
    random = np.random.default_rng(seed)
    clues, grids, bans = random.integers(1, size + 1, (3, 2, size, size)) * (
        random.random((3, 2, size, size)) < 0.3
    )

    def readout(move):
        carry = replace(operator.init(tensor(move(clues))), banned=one_hot(tensor(move(bans))).double())
        for _ in range(3):  # the grid is given, since an argmax among equals has no symmetry
            carry, result = operator.step(carry.with_grid(tensor(move(grids))))
        return result

    plain, moved = readout(lambda grids: grids), readout(symmetry)
    expected = symmetry.move_cells(plain.logits.detach().numpy())
    np.testing.assert_allclose(moved.logits.detach()[..., symmetry.digits[1:] - 1], expected, atol=1e-8)
    torch.testing.assert_close(moved.flag, plain.flag)
    assert plain.logits.clamp(min=-100).std(-1).min() > 1e-4  # it tells digits apart at all


def test_the_operator_reads_the_violation_map_and_no_gradient_reaches_it(monkeypatch):
    operator, clues = random_operator(), tensor(generate(2, seed=0))
    first, _ = operator.step(operator.init(clues))

    def next_logits():
        return operator.step(replace(first, latent=first.latent.detach()))[1].logits

    # With the latent cut, only the grid and its violation map lead back to the first step.
    gradient = torch.autograd.grad(next_logits().sum(), [first.latent, operator.readout], allow_unused=True)
    assert gradient[0] is None and gradient[1].any()
    seeing = next_logits()
    monkeypatch.setattr(
        gram.operators.grid.equivariant, "violation_map", lambda grid, boxes: 0 * violation_map(grid)
    )
    assert not torch.allclose(seeing, next_logits())


def test_a_step_fills_the_grid_keeps_what_is_fixed_and_avoids_what_is_banned():
    operator, clues = random_operator(), tensor(generate(4, seed=0))
    first, _ = operator.step(operator.init(clues))
    second, _ = operator.step(replace(operator.init(clues), banned=one_hot(first.grid)))
    assert (first.grid > 0).all()
    assert torch.equal(second.grid == first.grid, clues > 0)
    assert torch.equal(second.grid * (clues > 0), clues)


def test_hand_written_gradients_match_finite_differences():
    message_round = random_operator(width=3, hidden=4).round.double()
    latent = torch.randn(1, 2, 2, 2, 2, 4, 3, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(message_round, latent, fast_mode=True)


def test_doubt_is_the_second_chance_of_each_free_cell():
    torch.manual_seed(0)
    logits, fixed = torch.randn(2, 9, 9, 9), tensor(generate(2, seed=0))
    torch.testing.assert_close(
        compute_runner_up_probability(logits, fixed), logits.softmax(-1).topk(2).values[..., 1] * (fixed == 0)
    )


def test_flops_match_a_count_by_hand():
    width, hidden, rounds = 8, 12, 3
    mlp = 2 * width * hidden
    a_round = 729 * (width * width + mlp) + 4 * 81 * mlp + 2 * 243 * 2 * width * width
    engine = Engine(random_operator(width=width, hidden=hidden, rounds=rounds), accelerator="cpu")
    assert engine.runner.count_grid_flops(9) == 2 * (rounds * a_round + 81 * 6 * 2 * width)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "i8"])
def test_the_ruler_and_init_take_arrays_of_any_integer_type(dtype):
    puzzle, answer = (from_text(text).astype(dtype) for text in (oracle.PUZZLE, oracle.ANSWER))
    assert is_solved(answer, puzzle).tolist() == [True] and ruler(puzzle).tolist() == [0]
    assert random_operator().init(puzzle).grid.tolist() == puzzle.tolist()
