"""Other grid sizes, and Latin squares."""

import textwrap

import numpy as np
import pytest
import torch
from sudoku_support import answer_rows, random_operator, write_puzzles
from support import run

from gram.model import SHIPPED_MODEL, load_model
from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.grids import from_text, to_text
from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, solve
from gram.puzzles.splits import ROLES, get_split_file
from gram.ruler import ruler
from gramrun.errors import UserError

QUICK = ["compile=false", "trainer.precision=32-true", "operator.width=16", "operator.hidden=16"]


def is_latin(grid):
    return all(sorted(line) == list(range(1, len(grid) + 1)) for line in [*grid, *grid.T])


@pytest.fixture(scope="module")
def latin_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latin")
    short = ["trainer.max_steps=80", "window.steps=5", "validation.puzzles=8", "damage.guess=0.5"]
    run("train", "experiment=latin", "data.size=5", *QUICK, *short, f"out={folder}")
    return folder / "model.ckpt"


def test_a_latin_square_need_not_be_a_sudoku():
    cyclic = torch.tensor((np.add.outer(range(9), range(9)) % 9 + 1)[None])
    assert ruler(cyclic, boxes=False).item() == 0 < ruler(cyclic).item()


def test_a_latin_step_commutes_with_any_order_of_rows_and_columns():
    operator, random = random_operator(boxes=False).double(), np.random.default_rng(0)
    clues = torch.tensor(generate(1, seed=0, size=9, boxes=False)).long()
    rows, columns = random.permutation(9), random.permutation(9)

    def move(grids):
        return grids[:, rows][:, :, columns].transpose(1, 2)

    plain, moved = (operator.step(operator.init(grids))[1].logits for grids in (clues, move(clues)))
    torch.testing.assert_close(moved, move(plain))
    assert fingerprints(clues.numpy(), False) == fingerprints(move(clues).numpy(), False)


@pytest.mark.parametrize("size", [4, 5, 6, 9, 10, 12, 16, 17, 25])
@pytest.mark.parametrize("layout", ["line", "with answer", "rows"])
def test_latin_squares_of_any_size_are_read(tmp_path, size, layout):
    random = np.random.default_rng(size)
    answers = np.array([random.permutation(np.add.outer(range(size), range(size)) % size + 1) for _ in "abc"])
    answers = answers.astype(np.uint8)
    puzzles = answers * (random.random(answers.shape) < 0.6)
    lines = to_text(puzzles)
    if layout == "with answer":
        lines = ["puzzle,answer", *map(",".join, zip(lines, to_text(answers), strict=True))]
    if layout == "rows":
        lines = [" ".join(line[start : start + size]) for line in lines for start in range(0, size**2, size)]
    (tmp_path / "latin.txt").write_text("\n".join(lines))
    read = read_puzzles(tmp_path / "latin.txt", boxes=False)
    assert np.array_equal(read.grids, puzzles)
    assert np.array_equal(read.answers, answers * (layout == "with answer"))


def test_rows_that_are_mostly_letters_are_read(tmp_path):
    square = (np.add.outer(range(20), range(20)) % 20 + 1).astype(np.uint8)[None]
    (tmp_path / "latin.txt").write_text("\n".join(textwrap.wrap(to_text(square)[0], 20)))
    assert np.array_equal(read_puzzles(tmp_path / "latin.txt", boxes=False).grids, square)


def test_a_0_that_may_be_a_digit_is_refused(tmp_path):
    (tmp_path / "latin.txt").write_text("0.2.." + "." * 20)
    with pytest.raises(UserError, match="0 may be a digit"):
        read_puzzles(tmp_path / "latin.txt", boxes=False)


def test_separated_cells_may_be_numbers_past_9(tmp_path):
    (tmp_path / "latin.txt").write_text("1 . 10 . . 4 . . . 2\n" * 10)
    assert read_puzzles(tmp_path / "latin.txt", boxes=False).grids[0, 9].tolist() == [
        1,
        0,
        10,
        0,
        0,
        4,
        0,
        0,
        0,
        2,
    ]


def test_a_latin_file_read_as_sudoku_names_the_way_out(tmp_path):
    with pytest.raises(UserError, match=r"data\.boxes=false"):
        read_puzzles(write_puzzles(tmp_path / "latin.txt", generate(2, seed=0, size=7, boxes=False)))


@pytest.mark.parametrize(("size", "boxes"), [(4, True), (4, False), (5, False), (7, False)])
def test_built_in_splits_of_other_tasks_are_unique_and_apart(size, boxes):
    splits = {role: read_puzzles(get_split_file(role, size, boxes), boxes=boxes).grids for role in ROLES[:4]}
    assert all(
        len(grids) == 1000 and (solve(grids, boxes=boxes).counts == 1).all() for grids in splits.values()
    )
    assert not set(fingerprints(splits["train"], boxes)) & set(fingerprints(splits["held_out"], boxes))
    with pytest.raises(UserError, match="no built-in target_ood split"):
        get_split_file("target_ood", size, boxes)


@pytest.mark.parametrize("decode", ["greedy", "sample", "backtrack", "search", "propagate", "descend"])
def test_every_decoder_follows_the_rules_that_the_model_learned(latin_model, tmp_path, decode):
    budget = ["decode.steps=64"] if decode in ("backtrack", "sample") else []
    report = run(
        "evaluate", f"model={latin_model}", f"decode={decode}", *budget, "limit=12", f"out={tmp_path}"
    )
    assert [found["name"] for found in report["results"]["sets"]] == ["held_out", "weak_ood"]
    assert all(found["wrong_accepts"] == found["invalid"] == 0 for found in report["results"]["sets"])
    rows = answer_rows(tmp_path)
    solved = [row["status"] == "solved" for row in rows]
    assert solved == [is_latin(from_text(row["answer"])[0]) for row in rows] and any(solved)
    assert "<h1>Latin-square evaluation</h1>" in (tmp_path / "report.html").read_text()


def test_a_model_refuses_rules_that_it_did_not_learn(tmp_path):
    with pytest.raises(UserError, match="this model learned Sudoku"):
        run("evaluate", f"model={SHIPPED_MODEL}", "data.boxes=false", "limit=1", f"out={tmp_path}")


def test_a_size_without_square_boxes_is_refused(tmp_path):
    for size, message in ((7, "there is no 7x7 Sudoku"), (6, "train with experiment=sudoku_6x6")):
        with pytest.raises(UserError, match=message):
            run("train", "experiment=sudoku_quick", f"data.size={size}", f"out={tmp_path}")


def test_the_shipped_weights_take_other_sizes(tmp_path):
    report = run("evaluate", "data.size=4", "limit=20", f"out={tmp_path}")
    assert [found["solved"] for found in report["results"]["sets"]] == [20, 20]


def test_sixteen_by_sixteen_trains(tmp_path):
    file = write_puzzles(tmp_path / "puzzles.txt", generate(2, seed=0, size=16))
    short = ["trainer.max_steps=1", "window.steps=2", "validation.steps=1"]
    report = run(
        "train",
        "experiment=sudoku_16x16",
        *QUICK,
        *short,
        *(f"data.{role}={file}" for role in ROLES),
        f"out={tmp_path}/run",
    )
    assert report["results"]["splits"]["train"]["loss"] == pytest.approx(np.log(16), abs=0.5)
    assert load_model(tmp_path / "run/model.ckpt").operator.size == 16
