"""The jobs and experiments of the general operator, and the example of a kind from outside."""

import csv
import json
import re
import shlex

import numpy as np
import pytest
import torch
from sudoku_support import answer_rows, same_weights, write_puzzles
from support import ROOT, run, run_script

from gram.decode.backtrack import Backtrack
from gram.decode.selection import Auto, select_decoder
from gram.model import CAVITY_MODEL, REGENERATION_MODEL, SHIPPED_MODEL, load_model
from gram.puzzles.grids import from_text
from gram.puzzles.solver import generate, solve
from gram.training.module import CavityModule
from gramrun.errors import UserError

PAGE = (ROOT / "docs/problems.md").read_text()
SHORT = [
    *("data.limit=6", "trainer.max_steps=4", "trainer.val_check_interval=2", "trainer.accelerator=cpu"),
    *("window.batch=2", "window.turns=2", "validation.puzzles=2", "validation.steps=4"),
]
RECORDS = [
    {
        "id": 'a, "quoted" <b>',
        "variables": [["x,1", "x,2"], ["$y_1", "$y_2"]],
        "exactly_one": [["x,1", "$y_1"]],
        "given": ["x,1"],
    },
    {"variables": [["a"], ["b"]], "at_most_one": [["a", "b"]]},
    {"id": "=1+1", "variables": [["p", "q", "r"]]},
]


def evaluate(output_directory, *overrides):
    return run("evaluate", *overrides, f"out={output_directory}")["results"]["sets"]


def read_solutions(output_directory):
    with (output_directory / "solutions.csv").open() as file:
        return [(row["puzzle"], row["answer"]) for row in csv.DictReader(file)]


def write_records(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def test_constraints_job_answers_each_line_and_keeps_names_as_text(tmp_path):
    file = write_records(tmp_path / "mine.jsonl", RECORDS)
    (scores,) = evaluate(tmp_path / "out", "job=constraints", f"puzzles={file}", "solutions=5")
    rows = answer_rows(tmp_path / "out")
    assert [row["puzzle"] for row in rows] == ['a, "quoted" <b>', "2", "'=1+1"]
    assert [row["status"] for row in rows] == ["solved", "invalid", "solved"]
    assert sorted(answer for _, answer in read_solutions(tmp_path / "out")) == ["p", "q", "r", "x,1 $y_2"]
    assert (scores["solved"], scores["invalid"], scores["coverage"]["value"]) == (2, 1, 1)
    page = (tmp_path / "out/report.html").read_text()
    assert "blind search" in page and "&lt;b&gt;" in page and page.count("data:image/png") == 2


def test_colouring_job_reads_a_directory_and_search_refutes(tmp_path):
    (graphs := tmp_path / "graphs").mkdir()
    for name, count in (("even.col", 6), ("odd.col", 7)):
        edges = "".join(f"e {vertex + 1} {(vertex + 1) % count + 1}\n" for vertex in range(count))
        (graphs / name).write_text(f"p edge {count} {count}\n{edges}")
    evaluate(
        tmp_path / "out", "job=colouring", f"puzzles={graphs}", "colours=2", "decode=search", "solutions=9"
    )
    even, odd = answer_rows(tmp_path / "out")
    assert even["answer"] in ("1 2 1 2 1 2", "2 1 2 1 2 1")
    assert (odd["puzzle"], odd["status"], odd["nodes"]) == ("odd.col", "invalid", "2")
    assert read_solutions(tmp_path / "out") == [("even.col", even["answer"])]


def test_interrupted_enumeration_resumes_to_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr("gram.evaluation.source.MAX_BLOCK_COUNT", 2)
    (tmp_path / "boards.txt").write_text("".join(f"{'.' * size**2}\n" for size in (4, 5, 5, 6)))
    job = "job=queens", f"puzzles={tmp_path}/boards.txt", "solutions=8"
    (expected,) = evaluate(tmp_path / "whole", *job)
    assert len(read_solutions(tmp_path / "whole")) == 2 + 8 + 8 + 4
    stream, sizes = Backtrack.stream, []

    def interrupt_second_block(decoder, engine, problems, *arguments):
        sizes.append(problems and problems[0].structure.variable_count)
        if sizes == [4, 5]:
            raise KeyboardInterrupt
        return stream(decoder, engine, problems, *arguments)

    monkeypatch.setattr(Backtrack, "stream", interrupt_second_block)
    with pytest.raises(KeyboardInterrupt):
        evaluate(tmp_path / "out", *job)
    (resumed,) = evaluate(tmp_path / "out", *job)
    assert sizes.count(4) == 1 and resumed["coverage"] == expected["coverage"]
    for name in ("answers.csv", "solutions.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize(
    ("size", "box_height", "rules"),
    [(6, 2, "standard"), (8, 2, "standard"), (12, 3, "standard"), (9, 3, "diagonal")],
)
def test_sudoku_variants_are_solved_under_their_own_rules(tmp_path, size, box_height, rules):
    puzzles = generate(2, seed=5, size=size, diagonal=rules == "diagonal")
    puzzles[:, :2] = solve(puzzles, diagonal=rules == "diagonal").grids[:, :2]  # minimal ones take seconds
    evaluate(tmp_path / "out", f"puzzles={write_puzzles(tmp_path / 'grids.txt', puzzles)}", f"rules={rules}")
    for puzzle, row in zip(puzzles, answer_rows(tmp_path / "out"), strict=True):
        (grid,) = from_text(row["answer"])
        boxes = (
            grid.reshape(-1, box_height, box_height, size // box_height).swapaxes(1, 2).reshape(size, size)
        )
        diagonals = [grid.diagonal(), grid[::-1].diagonal()] * (rules == "diagonal")
        assert (np.sort([*grid, *grid.T, *boxes, *diagonals]) == np.arange(1, size + 1)).all()
        assert row["status"] == "solved" and (grid * (puzzle > 0) == puzzle).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([f"model={SHIPPED_MODEL}"], "the rules differ, since this model learned Sudoku"),
        ([f"model={SHIPPED_MODEL}", "decode=trajectory"], "need a model of the cavity operator"),
        (["decode=greedy", "solutions=2"], "decode=greedy gives one answer"),
        (["kind=kakuro"], "no kind named kakuro"),
    ],
)
def test_unsupported_request_is_refused_before_writing(tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        evaluate(tmp_path, "job=queens", "limit=1", *overrides)
    assert not list(tmp_path.glob("[!.]*"))


@pytest.mark.parametrize(
    "experiment",
    ["constraints", "queens", "colouring", "sudoku_diagonal", "sudoku_6x6", "sudoku_8x8", "sudoku_12x12"],
)
def test_experiment_trains_on_generated_problems(tmp_path, experiment):
    results = run("train", f"experiment={experiment}", *SHORT, f"out={tmp_path}")["results"]
    assert (results["steps"], results["training_puzzles"], results["selection_split"]) == (4, 6, "validation")


def test_training_without_answers_learns_and_marks_its_problems(tmp_path):
    file = write_puzzles(tmp_path / "grids.txt", generate(60, seed=1, size=8))
    accuracies = []
    for name, steps in (("untrained", 1), ("trained", 80)):
        recipe = (
            "experiment=sudoku_6x6",
            f"data.train={file}",
            "validation.steps=2",
            "trainer.val_check_interval=null",
        )
        run("train", *recipe, f"trainer.max_steps={steps}", "window.steps=2", f"out={tmp_path}/{name}")
        job = f"model={tmp_path}/{name}/model.ckpt", f"puzzles={file}", "decode=greedy", "decode.steps=2"
        (scores,) = evaluate(tmp_path / f"{name}-scores", *job)
        assert scores["overlap"]["puzzles"] >= 54
        accuracies.append(scores["overlap"]["cell_accuracy"])
    assert load_model(tmp_path / "trained/model.ckpt").kind["size"] == 8  # the file's
    assert accuracies[1]["value"] > accuracies[0]["high"]


@pytest.mark.parametrize("objective", [[], ["regeneration={min_steps:8,max_steps:30,signal_scale:1}"]])
def test_interrupted_training_resumes_exactly_and_sweeps_score_it(tmp_path, monkeypatch, objective):
    recipe = "experiment=colouring", *objective, *SHORT, "checkpoint_seconds=1e-9"
    run("train", *recipe, f"out={tmp_path}/runs/whole")
    step = CavityModule.training_step

    def interrupt(module, batch):
        if module.global_step == 3:
            raise KeyboardInterrupt
        return step(module, batch)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        patch.setattr(CavityModule, "training_step", interrupt)
        run("train", *recipe, f"out={tmp_path}/resumed")
    run("train", *recipe, f"out={tmp_path}/resumed")
    assert same_weights(tmp_path / "runs/whole/last.ckpt", tmp_path / "resumed/last.ckpt")

    options = "limit=6", "decode.steps=40"
    (expected,) = evaluate(
        tmp_path / "scores", "job=colouring", f"model={tmp_path}/resumed/model.ckpt", *options
    )
    swept = run("evaluate", "job=sweep", f"runs={tmp_path}/runs", *options, f"out={tmp_path}/table")
    means = {mean["metric"]: mean["value"] for mean in swept["results"]["means"]}
    assert means["mean_steps"] == pytest.approx(expected["mean_steps"])


@pytest.mark.parametrize(
    ("experiment", "path", "decoder"),
    [("sudoku_cavity", CAVITY_MODEL, "backtrack"), ("sudoku_regenerate", REGENERATION_MODEL, "trajectory")],
)
def test_sudoku_recipe_matches_its_shipped_model_and_decoder(tmp_path, experiment, path, decoder):
    run("train", f"experiment={experiment}", *SHORT, f"out={tmp_path}/run")
    trained, shipped = load_model(tmp_path / "run/model.ckpt"), load_model(path)
    assert trained.operator.settings == shipped.operator.settings
    assert select_decoder(Auto(), trained).name == select_decoder(Auto(), shipped).name == decoder
    choice = "decode=trajectory" if decoder == "trajectory" else f"model={path}"
    report = run("evaluate", choice, "splits=held_out", "limit=20", f"out={tmp_path}/scores")
    (scores,) = report["results"]["sets"]
    assert str(path) in report["inputs"] and scores["solved"] == 20
    assert decoder == "backtrack" or scores["mean_nodes"] == 0


def test_two_ranks_train_on_their_own_episodes(tmp_path):
    run("train", "experiment=queens", *SHORT, "trainer.devices=2", f"out={tmp_path}")
    first, second = (
        [episode and episode["noise"].tolist() for episode in episodes]
        for episodes in torch.load(tmp_path / "last.ckpt", weights_only=True)["episodes"]
    )
    assert first != second


def test_example_kind_is_short_trains_and_solves(tmp_path):
    assert len((ROOT / "examples/futoshiki.py").read_text().splitlines()) < 60
    evaluation, training = (
        shlex.split(line)[2:] for line in re.findall("^python .*futoshiki.*", PAGE, re.MULTILINE)
    )
    (tmp_path / "puzzles.txt").write_text("3 11<12 12<13 21=2\n3 11<12 12<11\n")
    done = run_script(
        "evaluate", *evaluation, f"puzzles={tmp_path}/puzzles.txt", f"out={tmp_path}/out", cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    solved, contradictory = answer_rows(tmp_path / "out")
    assert "".join(option[-1] for option in solved["answer"].split()) == "123231312"
    assert contradictory["status"] == "invalid"
    kind_file = f"kind_file={ROOT}/examples/futoshiki.py"
    assert (
        run("train", *training, kind_file, *SHORT, f"out={tmp_path}/run")["results"]["training_puzzles"] == 6
    )


def test_documented_python_example_prints_its_stated_output(capsys):
    source = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    exec(source, {})
    assert capsys.readouterr().out.strip() == source.rstrip().rpartition("# ")[2]
