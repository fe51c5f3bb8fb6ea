"""The decoders whose state lies in tensors."""

from dataclasses import astuple

import numpy as np
import pytest
import torch

from gram.decode import best_first
from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.decode.trajectory import Trajectory
from gram.model import GENERAL_MODEL, load_model
from gram.operators.cavity.graph import GraphBatch
from gram.operators.cavity.rollouts import RolloutBatch
from gram.operators.cavity.state import CavityState
from gram.problems.constraints import Constraints
from gram.problems.families import FAMILIES
from gram.problems.sudoku import build_problems
from gram.puzzles.solver import generate


@pytest.fixture(scope="module")
def engine():
    return Engine(load_model(GENERAL_MODEL).operator, accelerator="cpu")


@pytest.fixture(scope="module")
def hard_problems():
    return build_problems(generate(7, seed=77, harden=150))


@pytest.mark.parametrize("family", FAMILIES)
def test_guesses_in_tensors_give_the_graphs_that_training_sees(engine, family):
    generator = np.random.default_rng(0)
    states = [
        CavityState.create(problem, 0, generator)
        for problem in Constraints(families=[family]).generate_problems(3, "test")
    ]
    root_options = [state.graph.options for state in states]
    rollouts, rows = RolloutBatch(engine.runner, [state.graph for state in states], 3), [0, 1, 2]
    for row, state in enumerate(states):
        rollouts.load(row, state.graph)
    rollouts.reset(torch.tensor(rows))
    while rows:
        expected = GraphBatch.join([states[row].graph for row in rows], torch.device("cpu"))
        expected = expected._replace(graph_count=3, node_graphs=torch.tensor(rows)[expected.node_graphs])
        torch.testing.assert_close(rollouts._select_live().graphs, expected)
        options, pins = (
            [generator.choice(states[row].graph.options) for row in rows],
            generator.random(len(rows)) < 0.6,
        )
        for row, option, pin in zip(rows, options, pins, strict=True):
            states[row] = states[row].restrict(pins=[option]) if pin else states[row].restrict(bans=[option])
        positions = [
            root_options[row].searchsorted(option) for row, option in zip(rows, options, strict=True)
        ]
        is_contradictory = rollouts.guess(*map(torch.tensor, (rows, positions, pins)))
        assert is_contradictory.tolist() == [states[row].is_contradictory for row in rows]
        rows = [row for row in rows if not states[row].is_contradictory and len(states[row].graph.options)]
        rollouts.stop(torch.tensor([row for row in range(3) if row not in rows], dtype=torch.long))


@pytest.mark.parametrize("decoder", [Backtrack(steps=60, restart_steps=30), Trajectory(steps=40)], ids=repr)
def test_result_is_independent_of_batch_neighbours(engine, hard_problems, monkeypatch, decoder):
    problems = [
        *hard_problems,
        *Constraints(families=["colouring", "timetable"]).generate_problems(5, "test"),
    ]
    alone = [decoder.decode(engine, [problem]) for problem in problems]
    assert max(decoded.steps[0] for decoded in alone) > 30
    monkeypatch.setattr(Engine, "worker_count", 2)
    for batch_size in (3000, 10**6):
        monkeypatch.setattr("gram.decode.batched.get_batch_size", lambda device, size=batch_size: size)
        together = decoder.decode(engine, problems[::-1])
        for index, expected in enumerate(reversed(alone)):
            for values, expected_values in zip(astuple(together), astuple(expected), strict=True):
                assert np.array_equal(values[index], expected_values[0])


def test_pool_memory_is_bounded_and_a_full_pool_still_solves(engine, hard_problems, monkeypatch):
    monkeypatch.setattr(best_first, "MAX_POOL_BYTES", 2**19)
    advance, pool_bytes, has_dropped = best_first.BestFirstPolicy.advance, set(), []

    def measure(policy):
        pool_bytes.add(sum(state[0].nbytes for state in policy._states))
        has_dropped.append(not policy._is_complete.all())
        return advance(policy)

    monkeypatch.setattr(best_first.BestFirstPolicy, "advance", measure)
    assert Backtrack(steps=2000).decode(engine, hard_problems).solved.all()
    assert any(has_dropped) and len(pool_bytes) == 1 and max(pool_bytes) <= 2**19
