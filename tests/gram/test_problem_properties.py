"""Arbitrary problems, against python-sat."""

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from operation_counter import ArithmeticCounter
from sat_oracle import build_clauses, enumerate_solutions, solve_with_sat

import gram
from gram.decode.backtrack import Backtrack
from gram.decode.descent import Descend
from gram.decode.engine import Engine
from gram.decode.propagation import Propagate
from gram.decode.results import sort_results
from gram.decode.search import Search
from gram.decode.trajectories import Greedy, Sample
from gram.decode.trajectory import Trajectory
from gram.model import GENERAL_MODEL, load_model
from gram.operators.cavity.state import CavityState, join_states
from gram.problems import colouring, queens, search_kernels
from gram.problems.constraints import Constraints
from gram.problems.exact import count_solutions, solve_exactly
from gram.problems.families import FAMILIES
from gram.problems.problem import Problem
from gram.problems.structure import Structure


@pytest.fixture(scope="module")
def engine():
    return Engine(load_model(GENERAL_MODEL).operator, accelerator="cpu")


@st.composite
def problems_with_solutions(draw):
    """A problem, with empty groups and contradictory clues too, and all its solutions by python-sat."""
    sizes = draw(st.lists(st.integers(1, 4), min_size=1, max_size=5))
    variables = [part.tolist() for part in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])]
    options = st.integers(0, sum(sizes) - 1)
    exactly_one = draw(st.lists(st.lists(options, unique=True, max_size=4), max_size=2))
    at_most_one = draw(st.lists(st.lists(options, unique=True, max_size=4), max_size=6))
    clues = draw(st.lists(options, unique=True, max_size=2))

    def name_groups(groups):
        return [list(map(str, group)) for group in groups]

    problem = Problem.from_groups(
        name_groups(variables),
        exactly_one=name_groups(exactly_one),
        at_most_one=name_groups(at_most_one),
        given=map(str, clues),
    )
    return problem, set(enumerate_solutions(build_clauses(variables + exactly_one, at_most_one, clues)))


def get_option_sets(problem, assignments):
    return [frozenset(problem.structure.get_options(assignment).tolist()) for assignment in assignments]


@settings(max_examples=300)
@given(problems_with_solutions())
def test_exact_solver_enumerates_the_same_solutions(case):
    problem, expected = case
    found = get_option_sets(problem, solve_exactly(problem, 2000).solutions)
    assert set(found) == expected and len(found) == len(expected) == count_solutions(problem, 2000)


@pytest.mark.parametrize(
    "decoder",
    [
        Greedy(steps=3),
        Sample(steps=2, samples=2),
        Backtrack(steps=12),
        Trajectory(steps=3),
        Backtrack(steps=12, order="depth_first", patience=1),
        Propagate(),
        Descend(steps=5),
    ],
    ids=repr,
)
@given(case=problems_with_solutions())
def test_decoder_claims_only_true_solutions(engine, decoder, case):
    problem, expected = case
    (result,) = sort_results(decoder.stream(engine, [problem], solution_limit=1 + 2 * decoder.can_enumerate))
    assert set(get_option_sets(problem, result.solutions)) <= expected
    assert not result.is_refuted


@pytest.mark.parametrize("guide", ["model", "none"])
@pytest.mark.parametrize("propagation", ["naked", "singles"])
@given(case=problems_with_solutions())
def test_search_finds_solutions_or_proves_that_there_are_none(engine, guide, propagation, case):
    problem, expected = case
    search = Search(guide=guide, propagation=propagation, nodes=None, root_steps=1, node_steps=1)
    (result,) = sort_results(search.stream(engine, [problem], solution_limit=4))
    found = get_option_sets(problem, result.solutions)
    assert set(found) <= expected and len(set(found)) == len(found) == min(4, len(expected))
    assert result.is_refuted == (not expected)


def test_random_graphs_at_the_threshold_agree_with_python_sat(engine):
    generator = np.random.default_rng(0)
    pairs = np.transpose(np.triu_indices(20, 1))
    problems = [colouring.build_problem(20, generator.permutation(pairs)[:41], 3) for _ in range(30)]
    expected = np.array(list(map(solve_with_sat, problems)))
    assert 5 < expected.sum() < 25
    searched = Search(nodes=None, root_steps=2, node_steps=1).decode(engine, problems)
    assert (searched.solved == expected).all() and (searched.refuted == ~expected).all()
    assert (Backtrack(steps=100).decode(engine, problems).solved == expected).all()


@given(st.lists(problems_with_solutions(), max_size=4))
def test_api_answers_mixed_problems_in_order(engine, cases):
    answers = gram.solve([problem for problem, _ in cases], solutions=3, accelerator="cpu")
    for answer, (_, expected) in zip(answers, cases, strict=True):
        found = {frozenset(map(int, options)) for options in answer.solutions}
        assert answer.status == ("solved" if expected else "invalid")
        assert found <= expected and len(found) == len(answer.solutions) == min(3, len(expected))


def test_backtracking_calls_no_solver_and_reads_no_answer(engine, monkeypatch):
    problems = [queens.build_problem(size) for size in (8, 10, 30)]
    for name in ("propagate_choices", "search_solutions"):
        monkeypatch.delattr(search_kernels, name)
    decoded = Backtrack(steps=200).decode(engine, problems)
    assert all(map(queens.Queens().is_solution, problems, decoded.answers, strict=True))


@pytest.mark.parametrize(("size", "expected_count"), [(4, 2), (5, 10), (6, 4), (7, 40), (8, 92)])
def test_queens_have_the_known_numbers_of_solutions(size, expected_count):
    assert count_solutions(queens.build_problem(size), 100) == expected_count


def test_colourings_are_counted_up_to_a_permutation_of_colours():
    cycle = colouring.build_problem(5, [[vertex, (vertex + 1) % 5] for vertex in range(5)], 3)
    assert count_solutions(cycle, 100) == (2**5 - 2) // 6  # by the chromatic polynomial
    assert len(gram.solve([cycle], solutions=20)[0].solutions) == 5


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_problems_are_seeded_and_keep_their_answers(family):
    first, second = (Constraints(families=[family]).generate_problems(2, "train") for _ in range(2))
    assert [problem.content_hash for problem in first] == [problem.content_hash for problem in second]
    assert all(problem.is_solution(problem.answer) and solve_with_sat(problem) for problem in first)


def test_exact_solver_finishes_a_large_problem_without_backtracking():
    path = colouring.build_problem(60_000, np.arange(60_000).reshape(-1, 2), 3)
    result = solve_exactly(path)
    assert result.node_count == 60_000 and path.is_solution(result.solutions[0])


def test_search_memory_is_linear_in_its_depth():
    search, peaks = Search(guide="none", nodes=None), []
    search.decode(None, [queens.build_problem(4)])  # loads the compiled loops
    for variable_count in (500, 2000):
        tracemalloc.start()
        assert search.decode(None, [Problem(Structure.from_indices([2] * variable_count))]).solved.all()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 6 * peaks[0]


def test_search_stays_complete_without_room_for_snapshots(engine, monkeypatch):
    monkeypatch.setattr("gram.decode.search._MAX_SNAPSHOT_BYTES", 0)
    search = Search(nodes=None, root_steps=1, node_steps=1)
    (result,) = sort_results(search.stream(engine, [queens.build_problem(6)], solution_limit=9))
    assert len(result.solutions) == 4


@pytest.mark.parametrize("arguments", [{"decoder": "search"}, {"solutions": 2.5}, {"problems": [{}]}])
def test_api_refuses_an_argument_of_the_wrong_type(arguments):
    with pytest.raises(ValueError, match="Input should be"):
        gram.solve(**{"problems": [queens.build_problem(4)]} | arguments)


def test_damping_solves_a_dense_graph_on_which_plain_steps_oscillate(engine):
    pairs = np.random.default_rng(0).integers(300, size=(4000, 2))
    problem = colouring.build_problem(300, pairs[pairs[:, 0] % 4 != pairs[:, 1] % 4], 4)
    assert not Greedy(steps=24).decode(engine, [problem]).solved[0]
    assert problem.is_solution(Backtrack(steps=24).decode(engine, [problem]).answers[0])


def run_network(network, states):
    graphs, carry = join_states(states, torch.device("cpu"))
    return network(graphs, carry)[1]


def test_step_is_independent_of_option_order_and_of_batch_neighbours(engine):
    problem, generator = (
        Constraints(families=["groups"]).generate_problems(1, "train")[0],
        np.random.default_rng(0),
    )
    structure, network = problem.structure, engine.operator.network
    groups = np.split(structure.option_count - 1 - structure.members, np.cumsum(structure.group_sizes)[:-1])
    count = int(structure.is_exact.sum())
    mirrored = Problem(Structure.from_indices(structure.variable_sizes[::-1], groups[:count], groups[count:]))
    state, mirrored_state, neighbour = (
        CavityState.create(item, network.settings.width, generator)
        for item in (problem, mirrored, queens.build_problem(6))
    )
    mirrored_state.noise[:] = state.noise[::-1]
    alone, batched = run_network(network, [state]), run_network(network, [neighbour, mirrored_state])
    torch.testing.assert_close(
        batched.log_probabilities[36:].flip(0).exp(), alone.log_probabilities.exp(), atol=2e-3, rtol=0
    )
    torch.testing.assert_close(batched.dead_end_logits[1:], alone.dead_end_logits, atol=0.02, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_flop_formula_bounds_the_executed_arithmetic_closely(engine, family):
    (problem,), network = Constraints(families=[family]).generate_problems(1, "test"), engine.operator.network
    with torch.inference_mode(), ArithmeticCounter() as counter:
        run_network(network, [CavityState.create(problem, network.settings.width, np.random.default_rng(0))])
    assert 1 <= engine.runner.count_step_flops(problem) / counter.float_count < 1.02
