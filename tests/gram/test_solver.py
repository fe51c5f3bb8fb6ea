import numpy as np
import pytest
import sudoku_oracles as oracle
from hypothesis import given
from hypothesis import strategies as st

from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.grids import from_text, to_text
from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, is_solution, propagate, solve
from gram.puzzles.splits import SPLITS, generate_split, get_split_file

seeds = st.integers(0, 2**32 - 1)


@given(st.dictionaries(st.integers(0, 15), st.integers(1, 4), max_size=7), st.booleans())
def test_solution_counts_match_brute_force(clues, boxes):
    grid = np.array([clues.get(cell, 0) for cell in range(16)], np.uint8).reshape(4, 4)
    assert solve(grid[None], count_up_to=1000, boxes=boxes).counts[0] == oracle.count_solutions(grid, boxes)


@pytest.mark.parametrize(("size", "boxes", "total"), [(4, True, 288), (4, False, 576), (5, False, 161_280)])
def test_empty_grids_have_the_known_number_of_solutions(size, boxes, total):
    empty = np.zeros((1, size, size), np.uint8)
    assert solve(empty, count_up_to=10**6, node_limit=10**6, boxes=boxes).counts[0] == total


def test_counts_and_solutions_match_tdoku(shared_data):
    lines = (shared_data / "sudoku/formats/solution-counts.txt").read_text().split()
    rows = [line.split(":") for line in lines]
    found = solve(from_text(*(row[0] for row in rows)), count_up_to=10**6, node_limit=10**7)
    assert found.counts.tolist() == [int(row[1]) for row in rows]
    assert to_text(found.grids[found.counts == 1]) == [row[2] for row in rows if row[1] == "1"]


def test_extreme_answers_are_found_and_proved_unique(shared_data):
    puzzles = read_puzzles(shared_data / "sudoku/extreme-train-1k.csv")
    found = solve(puzzles.grids)
    assert (found.grids == puzzles.answers).all()
    assert (found.counts == 1).all() and not found.gave_up.any()


def test_the_node_limit_is_not_mistaken_for_a_proof():
    found = solve(np.zeros((1, 16, 16), np.uint8), node_limit=5)
    assert (found.gave_up[0], found.is_unsatisfiable[0], found.counts[0], found.nodes[0]) == (
        True,
        False,
        0,
        5,
    )


def test_propagation_matches_naive_singles():
    puzzles = generate(12, seed=1)
    assert (propagate(puzzles) == [oracle.singles(puzzle) for puzzle in puzzles]).all()


@pytest.mark.parametrize(
    ("size", "boxes", "thin"), [(4, True, 0), (9, True, 0), (9, True, 20), (6, False, 0), (7, False, 5)]
)
def test_generated_puzzles_are_unique_and_minimal(size, boxes, thin):
    puzzles = generate(8, seed=2, size=size, boxes=boxes, thin=thin)
    found = solve(puzzles, boxes=boxes)
    assert (found.counts == 1).all()
    assert all(grid.all() and oracle.conflicts(grid, boxes) == 0 for grid in found.grids)
    clues = np.argwhere(puzzles)
    lacking_one = puzzles[clues[:, 0]]
    lacking_one[np.arange(len(clues)), clues[:, 1], clues[:, 2]] = 0
    assert (solve(lacking_one, boxes=boxes).counts == 2).all()


def test_a_generated_16x16_is_unique():
    found = solve(generate(1, seed=0, size=16))
    assert found.counts[0] == 1 and not found.gave_up[0] and oracle.conflicts(found.grids[0]) == 0


def test_generation_depends_on_the_seed_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    puzzles = generate(100, seed=3)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (generate(40, seed=3) == puzzles[:40]).all()
    assert not set(to_text(generate(40, seed=4))) & set(to_text(puzzles))


def test_only_a_full_legal_grid_that_keeps_the_clues_is_a_solution():
    relabelled = oracle.ANSWER.translate(str.maketrans("12", "21"))
    swapped = "471" + oracle.ANSWER[3:]
    answers = from_text(oracle.ANSWER, relabelled, swapped, oracle.ANSWER[:-1] + ".")
    assert is_solution(answers, from_text(*[oracle.PUZZLE] * 4)).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    "grids", [np.zeros((9, 9), int), np.full((1, 9, 9), 10), np.full((1, 9, 9), -1), np.zeros((1, 7, 7), int)]
)
def test_bad_arrays_never_reach_the_compiled_loops(grids):
    with pytest.raises(ValueError, match=r"grid|cells"):
        solve(grids)


@given(st.sampled_from([4, 9, 16]), seeds)
def test_a_fingerprint_sees_through_every_disguise(size, seed):
    random = np.random.default_rng(seed)
    grids = random.integers(1, size + 1, (3, size, size)) * (random.random((3, size, size)) < 0.3)
    assert (fingerprints(oracle.Symmetry(size, seed)(grids)) == fingerprints(grids)).all()


def test_fingerprints_tell_apart_puzzles_that_differ_in_one_clue():
    puzzle, answer = from_text(oracle.PUZZLE, oracle.ANSWER)
    neighbours = np.where(np.eye(81, dtype=bool).reshape(81, 9, 9), answer, puzzle)[puzzle.ravel() == 0]
    assert len(set(fingerprints(neighbours))) == len(neighbours) == 64


def test_fingerprints_never_change_since_checkpoints_store_them():
    assert fingerprints(from_text(oracle.PUZZLE)).tolist() == [951916775603715782]


def test_built_in_splits_are_disjoint_and_as_described():
    splits = {name: read_puzzles(get_split_file(name)).grids for name in SPLITS}
    assert all(len(grids) == 1000 and (solve(grids).counts == 1).all() for grids in splits.values())
    assert len(set(fingerprints(np.concatenate(list(splits.values()))))) == 1000 * len(SPLITS)
    easy = {name: propagate(grids).all(axis=(1, 2)).mean() for name, grids in splits.items()}
    assert easy["train"] == easy["validation"] == easy["held_out"] == 0.15
    assert 0.35 < easy["weak_ood"] < 0.5
    assert (splits["target_ood"] > 0).sum(axis=(1, 2)).mean() < 20.5


def test_a_split_is_written_to_the_cache_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAM_CACHE", str(tmp_path))
    path = get_split_file("weak_ood")
    written = path.stat().st_mtime_ns
    assert tmp_path in path.parents and get_split_file("weak_ood").stat().st_mtime_ns == written


@pytest.mark.parametrize("split", SPLITS)
def test_packaged_splits_are_what_the_generator_gives(split, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAM_CACHE", str(tmp_path))
    packaged = read_puzzles(get_split_file(split)).grids
    if split == "mined":  # local search is slow, and a shorter split has a prefix of each of its two parts
        assert (generate_split(split, 10) == packaged[[*range(9), 900]]).all()
    else:
        count = 10 if split == "target_ood" else len(packaged)
        assert (generate_split(split, count) == packaged[:count]).all()
