import re

import matplotlib.figure
import numpy as np
import pytest
import sudoku_oracles as oracle
import torch
from sudoku_support import answer_rows, random_operator, tiny_training, write_puzzles
from support import run

import gram.evaluation.scoring
import gram.jobs.sudoku
from gram.decode.results import DecodeResult
from gram.decode.trajectories import Greedy
from gram.evaluation.metrics import MetricAccumulator, Outcomes
from gram.model import KIND, Model
from gram.problems.sudoku import build_problems
from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.grids import from_text, to_text
from gram.puzzles.solver import generate, is_solution, solve
from gramrun.checkpoint import save_checkpoint
from gramrun.errors import UserError
from gramrun.report import Figure

BLOCK_COUNT = "gram.evaluation.source.MAX_BLOCK_COUNT"
PUZZLES = generate(10, seed=11)
IMPOSSIBLE, OPEN = "11" + "." * 79, "." * 18 + oracle.ANSWER[18:]


@pytest.fixture
def evaluate(tmp_path):
    def call(puzzles, *overrides, out="out"):
        return run("evaluate", "job=sudoku", f"puzzles={puzzles}", f"out={tmp_path / out}", *overrides)[
            "results"
        ]

    return call


@pytest.fixture
def file(tmp_path):
    return write_puzzles(tmp_path / "puzzles.txt", PUZZLES)


@pytest.fixture
def no_repair_figure(monkeypatch):
    """It takes a second to draw."""
    blank = Figure("", "", matplotlib.figure.Figure())
    monkeypatch.setattr(gram.jobs.sudoku, "draw_repair", lambda *arguments: blank)


def test_the_shipped_model_answers_each_row_in_order(evaluate, tmp_path, file):
    (odd := tmp_path / "odd.txt").write_text(f"{IMPOSSIBLE}\n{OPEN}\n{oracle.PUZZLE.replace('.', '0')}\n")
    results = evaluate(f"[{file},{odd}]")
    rows = answer_rows(tmp_path / "out")
    assert list(rows[0]) == ["puzzle", "answer", "status", "steps", "nodes"]
    assert [row["puzzle"] for row in rows] == [*to_text(PUZZLES), IMPOSSIBLE, OPEN, oracle.PUZZLE]
    assert [row["status"] for row in rows] == 10 * ["solved"] + ["invalid", "solved", "solved"]
    puzzles, answers = (from_text(*(row[column] for row in rows)) for column in ("puzzle", "answer"))
    assert is_solution(answers, puzzles).sum() == 12

    first, second = results["sets"]
    assert results["decoder"]["name"] == "backtrack"
    assert first["mean_steps"] == np.mean([int(row["steps"]) for row in rows[:10]])
    assert first["baselines"]["E0"]["solved"] == sum(oracle.singles(puzzle).all() for puzzle in PUZZLES)
    assert sum(group["puzzles"] for group in first["by_difficulty"].values()) == 10
    assert (second["invalid"], second["several_solutions"], second["exact_accuracy"]["n"]) == (1, 1, 2)
    assert second["cell_accuracy"]["value"] == 1
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") == 3


@pytest.mark.usefixtures("no_repair_figure")
def test_training_puzzles_under_a_symmetry_are_scored_apart(evaluate, tmp_path, file):
    trained_on = np.sort(fingerprints(oracle.Symmetry(9, 1)(PUZZLES[:3])))
    save_checkpoint(
        tmp_path / "model.ckpt", KIND, {"model": Model(random_operator(), trained_on, False).export()}
    )
    results = evaluate(file, f"model={tmp_path}/model.ckpt", "decode.steps=2", "limit=8")
    (scores,) = results["sets"]
    assert results["decoder"] == {"name": "greedy", "steps": 2}
    assert (scores["rows"], scores["puzzles"], scores["overlap"]["puzzles"]) == (8, 5, 3)
    answers, gold = (
        from_text(*(row["answer"] for row in answer_rows(tmp_path / "out"))),
        solve(PUZZLES[:8]).grids,
    )
    assert scores["cell_accuracy"]["value"] == pytest.approx((answers == gold)[3:][PUZZLES[3:8] == 0].mean())


@pytest.mark.usefixtures("no_repair_figure")
def test_an_interrupted_evaluation_keeps_its_answers_and_continues(evaluate, tmp_path, file, monkeypatch):
    monkeypatch.setattr(gram.evaluation.scoring, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(BLOCK_COUNT, 6)
    file.write_text(f"{IMPOSSIBLE}\n{file.read_text()}")
    options = "decode=greedy", "decode.steps=6"
    whole = evaluate(file, *options, out="whole")
    stream, asked = Greedy.stream, []

    def watched(decoder, engine, puzzles, *rest):
        if engine and puzzles[0].clues.any():  # and not the warm-up
            asked.append(len(puzzles))
        endings = dict(stream(decoder, engine, puzzles, *rest))
        if asked == [5]:
            yield from ((index, endings[index]) for index in (1, 4, 0))
            raise KeyboardInterrupt
        yield from endings.items()

    monkeypatch.setattr(Greedy, "stream", watched)
    with pytest.raises(KeyboardInterrupt):
        evaluate(file, *options)
    assert answer_rows(tmp_path / "out") == answer_rows(tmp_path / "whole")[:3]
    with (tmp_path / "out/answers.csv").open("a") as torn:
        torn.write(",".join(answer_rows(tmp_path / "whole")[3].values()))
    asked.append("resumed")
    resumed = evaluate(file, *options)
    assert asked == [5, "resumed", 3, 5]
    assert (tmp_path / "out/answers.csv").read_bytes() == (tmp_path / "whole/answers.csv").read_bytes()
    assert resumed["sets"][0]["cell_accuracy"] == whole["sets"][0]["cell_accuracy"]


@pytest.mark.usefixtures("no_repair_figure")
def test_a_false_claim_of_a_solution_is_caught(evaluate, tmp_path, file, monkeypatch):
    monkeypatch.setattr("gram.operators.slots.Slot.is_solved", True)
    (scores,) = evaluate(file, "decode=greedy")["sets"]
    assert (scores["wrong_accepts"], scores["solved"]) == (10, 0)


@pytest.mark.usefixtures("no_repair_figure")
def test_guided_search_is_reported_beside_blind_search(evaluate, tmp_path, file):
    file.write_text(file.read_text() + IMPOSSIBLE)
    options = "decode=search", "decode.propagation=naked", "decode.nodes=null"
    (guided,) = evaluate(file, *options)["sets"]
    (blind,) = evaluate(file, *options, "decode.guide=none", out="blind")["sets"]
    assert list(guided["baselines"]) == [
        "E0",
        "blind, naked",
        "blind, singles",
        "uniform, naked, best first",
        "blind search",
    ]
    assert guided["baselines"]["blind, naked"]["solved_within_nodes"] == blind["solved_within_nodes"]
    assert (guided["solved"], guided["invalid"], guided["wrong_accepts"], blind["mean_steps"]) == (
        10,
        1,
        0,
        0,
    )


def test_solutions_listed_among_their_puzzles_earn_no_credit(evaluate, tmp_path):
    hard = generate(3, seed=77, harden=150)
    file = write_puzzles(tmp_path / "pairs.txt", np.stack([hard, solve(hard).grids], 1).reshape(-1, 9, 9))
    (scores,) = evaluate(file, "decode=propagate")["sets"]
    assert (scores["rows"], scores["complete"], scores["puzzles"], scores["solved"]) == (6, 3, 3, 0)


def test_built_in_splits_are_the_default_and_any_can_be_a_file(tmp_path, file, monkeypatch):
    monkeypatch.setenv("GRAM_CACHE", str(tmp_path))
    report = run("evaluate", "decode=propagate", f"data.target_ood={file}", f"out={tmp_path}/out")
    found = {scores["name"]: (scores["rows"], scores["solved"]) for scores in report["results"]["sets"]}
    assert list(found) == ["held_out", "weak_ood", "target_ood"]
    assert found["held_out"] == (1000, 150) and found["target_ood"][0] == 10


def test_a_bad_line_in_any_file_stops_the_job_before_it_writes(evaluate, tmp_path, file):
    (tmp_path / "bad.txt").write_text(f"{oracle.PUZZLE}\n{oracle.PUZZLE[:-1]}\n")
    with pytest.raises(UserError, match=r"bad\.txt, line 2"):
        evaluate(f"[{file},{tmp_path}/bad.txt]")
    assert not (tmp_path / "out/answers.csv").exists()


def test_a_model_with_a_nan_or_a_missing_weight_is_refused(evaluate, tmp_path, file):
    for corrupt, message in (
        (lambda weights: weights["readout"].fill_(torch.nan), "NaN"),
        (dict.popitem, "whole"),
    ):
        stored = Model(random_operator(), np.zeros(1, np.int64), False).export()
        corrupt(stored["weights"])
        save_checkpoint(tmp_path / "model.ckpt", KIND, {"model": stored})
        with pytest.raises(UserError, match=message):
            evaluate(file, f"model={tmp_path}/model.ckpt")


def test_the_cell_interval_covers_the_truth_when_cells_err_together():
    random, puzzles = np.random.default_rng(0), generate(60, seed=1)
    problems, gold, covered = build_problems(puzzles), solve(puzzles).grids.reshape(60, 81), 0
    for _ in range(400):
        is_correct = random.random(gold.shape) < random.choice([0.4, 1.0], (60, 1))
        results = [DecodeResult(answer, False) for answer in gold * is_correct]
        metrics = MetricAccumulator()
        metrics.add(Outcomes.from_results(problems, results, gold), np.ones(60, bool))
        estimate = metrics.estimate_cell_accuracy()
        covered += estimate.low <= 0.7 <= estimate.high
    assert 0.91 < covered / 400 < 0.985


def test_duplicates_are_answered_and_counted_once(evaluate, tmp_path, file, monkeypatch):
    monkeypatch.setattr(BLOCK_COUNT, 7)  # copies in later blocks are found too
    copies = np.concatenate([PUZZLES[:1].repeat(100, axis=0), PUZZLES, PUZZLES[::-1]])
    (expected,) = evaluate(file, "decode=propagate", out="distinct")["sets"]
    (scores,) = evaluate(write_puzzles(tmp_path / "copies.txt", copies), "decode=propagate")["sets"]
    assert [row["puzzle"] for row in answer_rows(tmp_path / "out")] == to_text(copies)
    assert (scores["rows"], scores["duplicates"], scores["exact_accuracy"]["n"]) == (120, 110, 10)
    for metric in ("puzzles", "solved", "exact_accuracy", "cell_accuracy", "by_difficulty"):
        assert scores[metric] == expected[metric]


def test_symmetric_copies_do_not_narrow_an_interval(evaluate, tmp_path, file):
    images = np.concatenate([oracle.Symmetry(9, seed)(PUZZLES) for seed in range(20)])
    (expected,) = evaluate(file, "decode=propagate", out="distinct")["sets"]
    (scores,) = evaluate(write_puzzles(tmp_path / "images.txt", images), "decode=propagate")["sets"]
    assert (scores["puzzles"], scores["duplicates"], scores["symmetric_copies"]) == (200, 0, 190)
    assert scores["exact_accuracy"] == pytest.approx(expected["exact_accuracy"])
    assert scores["cell_accuracy"] == pytest.approx(expected["cell_accuracy"], abs=0.015)


@pytest.mark.usefixtures("no_repair_figure")
def test_a_split_name_means_the_same_data_in_every_command(tmp_path):
    trained = run("train", *tiny_training(tmp_path), f"out={tmp_path}/run")
    options = ["splits=held_out", "decode=greedy", "decode.steps=4", "overwrite=true", f"out={tmp_path}/out"]
    model = f"model={(tmp_path / 'run/model.ckpt').copy(tmp_path / 'moved.ckpt')}"
    scored, swept = (
        run("evaluate", model, *options),
        run("evaluate", "job=sweep", f"runs={tmp_path}/run", *options),
    )
    (scores,) = scored["results"]["sets"]
    expected = trained["results"]["splits"]["held_out"]["cell_accuracy"]
    assert (scores["name"], scores["cell_accuracy"]["value"]) == ("held_out", pytest.approx(expected))
    assert [mean["value"] for mean in swept["results"]["means"] if mean["metric"] == "cell_accuracy"] == [
        pytest.approx(expected)
    ]
    for report in (trained, scored, swept):
        notes = "\n".join(report["summary"]["notes"])
        assert re.search(f"^held_out: .* of {tmp_path}/held_out.txt$", notes, re.MULTILINE)
        assert "at precision 32-true" in notes

    write_puzzles(tmp_path / "held_out.txt", generate(8, seed=99, size=4))
    changed = run("evaluate", model, *options, "limit=5")
    assert changed["results"]["sets"][0]["name"] == "builtin:held_out"
    assert any("has gone or changed" in note for note in changed["summary"]["notes"])
