from dataclasses import astuple

import numpy as np
import pytest
import sudoku_oracles as oracle
import torch
from hypothesis import given
from hypothesis import strategies as st
from sudoku_support import random_operator

import gram.decode.search
from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.decode.propagation import Propagate
from gram.decode.search import Search
from gram.decode.selection import Auto, select_decoder
from gram.decode.trajectories import Greedy, Sample
from gram.decode.trajectory import Trajectory
from gram.model import Model, load_model
from gram.problems import search_kernels
from gram.problems.sudoku import build_problems
from gram.puzzles import kernels
from gram.puzzles.grids import from_text
from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, is_solution, solve
from gramrun.cli import compose
from gramrun.errors import UserError


def engine_of(operator):
    return Engine(operator, accelerator="cpu", precision="32-true")


@pytest.fixture(scope="module")
def shipped():
    return engine_of(load_model().operator)


@pytest.fixture(scope="module")
def hard():
    return generate(12, seed=77, harden=150)


@pytest.mark.parametrize("kind", [Auto, Greedy, Trajectory, Sample, Backtrack, Search, Propagate])
def test_library_and_command_have_the_same_defaults(kind):
    assert compose("evaluate", [f"decode={kind().name}"])["decode"] == kind().model_dump()


def test_the_default_is_the_best_decoder_that_the_model_supports():
    plain, flagging = (Model(random_operator(), np.zeros(1, np.int64), flags) for flags in (False, True))
    assert select_decoder(Auto(), flagging) == Backtrack()
    assert select_decoder(Auto(steps=7), plain) == Greedy(steps=7)
    with pytest.raises(UserError, match="flag dead ends"):
        select_decoder(Backtrack(), plain)


@pytest.mark.parametrize("worker_count", [1, 2])
def test_slots_give_each_puzzle_what_a_plain_loop_gives_it(shipped, monkeypatch, worker_count):
    monkeypatch.setattr(Engine, "worker_count", worker_count)
    puzzles = generate(11, seed=3)
    monkeypatch.setattr(shipped.runner, "get_max_row_count", lambda size: 3)
    decoded = Greedy(steps=10).decode(shipped, puzzles)
    assert 0 < decoded.solved.sum() < len(puzzles)
    for puzzle, answer, solved, steps in zip(
        puzzles, decoded.answers, decoded.solved, decoded.steps, strict=True
    ):
        carry, conflicts = shipped.operator.init(torch.tensor(puzzle[None]).long()), []
        for _ in range(steps):
            carry, _ = shipped.operator.step(carry)
            conflicts.append(oracle.conflicts(carry.grid[0].numpy()))
        assert np.array_equal(carry.grid[0], answer)
        assert all(conflicts[:-1]) and solved == (conflicts[-1] == 0) and (solved or steps == 10)


@pytest.mark.parametrize("decoder", [Sample(steps=6, samples=3), Backtrack(steps=40), Search(nodes=5)])
def test_an_answer_does_not_depend_on_its_place_in_the_batch(shipped, hard, decoder):
    forward, backward = decoder.decode(shipped, hard[:4]), decoder.decode(shipped, hard[3::-1])
    assert all(np.array_equal(a, b[::-1]) for a, b in zip(astuple(forward), astuple(backward), strict=True))


def test_sampling_follows_the_seed_and_spends_its_whole_budget_on_a_failure(shipped, hard):
    first, second = (Sample(steps=3, samples=2).decode(shipped, hard, seed=seed) for seed in (0, 1))
    assert not np.array_equal(first.answers, second.answers)
    assert set(first.steps[~first.solved]) == {6}


def test_backtracking_solves_what_greedy_cannot_with_no_solver_to_call(shipped, hard, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("solve_each", "propagate_each"):
            patch.delattr(kernels, name)
        for name in ("propagate_choices", "search_solutions"):
            patch.delattr(search_kernels, name)
        greedy, backtrack = Greedy(steps=64).decode(shipped, hard), Backtrack().decode(shipped, hard)
    assert is_solution(backtrack.answers, hard).all() and backtrack.solved.all()
    assert greedy.solved.sum() < len(hard) and backtrack.nodes.sum() > 0


def test_backtracking_escapes_a_start_on_which_the_operator_misleads_itself(shipped):
    # With the same start at each restart, every branch of this puzzle is flagged.
    puzzle = from_text(".2.1..4...7......359.48.....316..7..........4..5.....9....96.......1..2...3.4.1..")
    assert Backtrack(steps=2000).decode(shipped, puzzle).solved.all()


@pytest.mark.parametrize("alarm", [-50, 50, np.nan])
def test_backtracking_keeps_its_budget_and_the_clues_whatever_the_flag_says(hard, alarm):
    operator = random_operator()
    operator.alarm.data.fill_(alarm)
    decoded = Backtrack(steps=400, patience=1).decode(engine_of(operator), hard[:2])
    assert decoded.steps.tolist() == [400, 400] and not decoded.solved.any()
    assert np.array_equal(decoded.answers * (hard[:2] > 0), hard[:2])


@pytest.mark.parametrize("propagation", ["naked", "singles"])
@pytest.mark.parametrize("guide", ["none", "uniform", "untrained", "nan"])
@given(clues=st.dictionaries(st.integers(0, 15), st.integers(1, 4), max_size=6))
def test_search_without_a_budget_is_complete_whatever_the_model_says(propagation, guide, clues):
    puzzle = np.zeros((1, 4, 4), np.uint8)
    puzzle.flat[list(clues)] = list(clues.values())
    operator = random_operator()
    operator.readout.data *= np.nan if guide == "nan" else 30
    search = Search(
        guide=guide if guide in ("none", "uniform") else "model",
        propagation=propagation,
        nodes=None,
        root_steps=1,
        node_steps=1,
    )
    decoded = search.decode(engine_of(operator), puzzle)
    solvable = oracle.count_solutions(puzzle[0]) > 0
    assert (decoded.solved[0], decoded.refuted[0]) == (solvable, not solvable)
    assert is_solution(decoded.answers, puzzle)[0] == solvable


@pytest.mark.parametrize("max_open_count", [2, 512])
def test_a_refutation_visits_the_same_tree_guided_or_blind(shipped, hard, monkeypatch, max_open_count):
    monkeypatch.setattr(gram.decode.search, "_MAX_OPEN_BRANCHES", max_open_count)
    corrupted = np.repeat(hard[:1], 9, axis=0)
    corrupted.reshape(9, 81)[:, np.argmin(hard[0])] = np.arange(1, 10)
    corrupted = corrupted[solve(corrupted).is_unsatisfiable]
    guided, blind = (
        Search(guide=guide, nodes=None, node_steps=1).decode(shipped, corrupted)
        for guide in ("model", "none")
    )
    assert guided.refuted.all() and blind.refuted.all() and blind.nodes.max() > 4
    assert np.array_equal(guided.nodes, blind.nodes)


def test_blind_search_matches_a_naive_recursion():
    units = oracle.units(9)

    def nodes_to_solve(grid):
        """(solved, branches tried), with naked singles."""
        grid = grid.copy()
        while blanks := {
            cell: oracle.candidates(grid, cell, units) for cell in np.ndindex(9, 9) if not grid[cell]
        }:
            cell = min(blanks, key=lambda cell: len(blanks[cell]))
            if len(blanks[cell]) != 1:
                total = 0
                for digit in sorted(blanks[cell]):
                    grid[cell] = digit
                    solved, below = nodes_to_solve(grid)
                    total += 1 + below
                    if solved:
                        return True, total
                return False, total
            grid[cell] = min(blanks[cell])
        return True, 0

    puzzles = generate(4, seed=4)
    decoded = Search(guide="none", propagation="naked", nodes=None).decode(None, build_problems(puzzles))
    assert decoded.nodes.tolist() == [nodes_to_solve(puzzle)[1] for puzzle in puzzles]


def test_blind_search_gives_the_published_baselines(shared_data):
    puzzles = read_puzzles(shared_data / "sudoku/extreme-test-5k.csv").grids
    naked, singles = (
        Search(guide="none", propagation=kind).decode(None, build_problems(puzzles))
        for kind in ("naked", "singles")
    )
    assert (naked.solved.mean(), singles.solved.mean()) == pytest.approx((0.28, 0.56), abs=0.03)


@pytest.mark.parametrize("order", ["best_first", "depth_first"])
def test_search_keeps_to_its_budgets(shipped, hard, order):
    decoded = Search(order=order, propagation="naked", nodes=6, root_steps=5, node_steps=2).decode(
        shipped, hard
    )
    assert set(decoded.nodes[~decoded.solved]) == {6} and decoded.nodes.max() == 6
    assert (decoded.steps <= 5 + 2 * decoded.nodes).all() and not decoded.refuted.any()


def test_guidance_saves_nodes(shipped, hard):
    guided, blind = (Search(guide=guide, nodes=None).decode(shipped, hard) for guide in ("model", "none"))
    assert guided.solved.all() and guided.nodes.sum() < blind.nodes.sum()


@pytest.mark.parametrize("decoder", [Greedy(), Backtrack(), Search(), Search(guide="none"), Propagate()])
def test_a_finished_grid_and_an_empty_batch(shipped, decoder):
    answer = from_text(oracle.ANSWER)
    assert decoder.decode(shipped, answer).solved.all()
    assert len(decoder.decode(shipped, answer[:0]).answers) == 0
