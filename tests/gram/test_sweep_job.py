import csv
import shutil

import numpy as np
import pytest
from sudoku_support import answer_rows, tiny_training, write_puzzles
from support import run
from toy_task import TOY

from gram.puzzles.solver import generate
from gramrun.errors import UserError
from gramrun.files import sha256
from gramrun.intervals import wilson
from gramrun.sweep import trial_name

GREEDY = ["decode=greedy", "decode.steps=6"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two arms of two seeds, in the folders that a sweep would give them."""
    folder = tmp_path_factory.mktemp("sweep")
    recipe = [*tiny_training(folder), "trainer.max_steps=40", "trainer.val_check_interval=20"]
    for trial in ([f"arm={arm}", f"seed={seed}"] for arm in ("c_gold", "q") for seed in (0, 1)):
        run("train", *recipe, *trial, f"out='{folder / 'runs' / trial_name(trial)}'")
    return folder / "runs"


def rows_of(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


def figure(report, kind, **where):
    (found,) = (item for item in report["results"][kind] if where.items() <= item.items())
    return found


def test_each_row_is_what_job_sudoku_gives_for_that_checkpoint(runs, tmp_path):
    files = [write_puzzles(tmp_path / f"{seed}.txt", generate(30, seed=seed, size=4)) for seed in (7, 8)]
    puzzles = f"puzzles=[{files[0]},{files[1]}]"
    report = run(
        "evaluate", "job=sweep", f"runs={runs}", puzzles, *GREEDY, "baseline=q", f"out={tmp_path}/out"
    )
    rows = rows_of(tmp_path / "out")
    assert [(row["overrides"], row["set"]) for row in rows] == [
        (f"arm={arm} seed={seed}", file.name) for arm in ("c_gold", "q") for seed in (0, 1) for file in files
    ]

    row, model = rows[-1], f"model='{runs}/arm=q,seed=1/model.ckpt'"
    both = f"puzzles=[{files[1]},{runs.parent}/train.txt]"
    tested, trained = run("evaluate", model, both, *GREEDY, f"out={tmp_path}/one")["results"]["sets"]
    for metric in ("exact_accuracy", "cell_accuracy"):
        assert [float(row[metric + end]) for end in ("", "_low", "_high")] == [*tested[metric].values()][:3]
    gap = trained["overlap"]["cell_accuracy"]["value"] - tested["cell_accuracy"]["value"]
    assert float(row["cell_gap"]) == pytest.approx(gap)
    assert answer_rows(tmp_path / "out/answers/arm=q,seed=1")[30:] == answer_rows(tmp_path / "one")

    for metric in ("exact_accuracy", "cell_accuracy", "cell_gap"):
        c_gold, q = np.reshape([float(row[metric]) for row in rows if row["set"] == "8.txt"], (2, 2))
        mean = figure(report, "means", set="8.txt", group="arm=q", metric=metric)
        difference = figure(report, "differences", set="8.txt", group="arm=c_gold minus arm=q", metric=metric)
        assert (mean["value"], difference["value"]) == pytest.approx((q.mean(), (c_gold - q).mean()))
        assert mean["n"] == 2 and difference["low"] < difference["value"] < difference["high"]
    assert (tmp_path / "out/report.html").read_text().count(
        "<img"
    ) == 5  # two sets, and three training curves


def test_a_run_that_finishes_meanwhile_is_neither_hashed_nor_scored(runs, tmp_path, monkeypatch):
    shutil.copytree(runs, tmp_path / "runs")
    late = tmp_path / "runs/arm=q,seed=1/report.json"
    late.rename(tmp_path / "held")

    def finish_after_the_hashing(run):
        (tmp_path / "held").rename(late)

    monkeypatch.setattr("gramrun.launch.finished_report", finish_after_the_hashing)
    report = run("evaluate", "job=sweep", f"runs={tmp_path}/runs", *GREEDY, f"out={tmp_path}/out")
    hashed = [name for name in report["inputs"] if name.endswith("model.ckpt")]
    assert late.exists() and report["results"]["runs"] == len(hashed) == 3


def test_it_scores_the_runs_own_splits_and_names_what_is_unfinished(runs, tmp_path):
    shutil.copytree(runs, tmp_path / "runs")
    (tmp_path / "runs/arm=q,seed=1/report.json").unlink()
    (tmp_path / "runs/arm=q,seed=0").rename(tmp_path / "runs/mine")
    line = ["job=sweep", f"runs={tmp_path}/runs", *GREEDY, "splits=held_out", f"out={tmp_path}/runs/scores"]
    report = run("evaluate", *line)
    notes, row = report["summary"]["notes"], rows_of(tmp_path / "runs/scores")[0]
    assert "arm=q,seed=1 has not finished, and is left out." in notes
    assert "Scored with decode=greedy decode.steps=6." in notes
    easy = round(float(row["e0_accuracy"]) * int(row["puzzles"]))
    assert f"held_out: {row['puzzles']} puzzles are scored, and E0 solves {easy}." in notes
    # A folder named by hand says nothing, so the configs tell the runs apart.
    assert (
        rows_of(tmp_path / "runs/scores")[-1]["overrides"]
        == "damage.init_div=true damage.redamage=0.05 seed=0"
    )
    assert run("evaluate", *line) == report
    shutil.rmtree(tmp_path / "runs/mine")
    with pytest.raises(UserError, match=r"mine/model\.ckpt is no longer read"):
        run("evaluate", *line)


def test_runs_get_one_decoder_and_their_files_are_checked(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.max_steps=1"]
    for guess in (0, 0.5):
        run("train", *recipe, f"damage.guess={guess}", f"out={tmp_path}/runs/{guess}")
    line = ["job=sweep", f"runs={tmp_path}/runs", "decode.steps=2", f"out={tmp_path}/out", "overwrite=true"]
    write_puzzles(tmp_path / "train.txt", generate(8, seed=50, size=4))
    notes = run("evaluate", *line)["summary"]["notes"]
    assert [note.partition(":")[0] for note in notes if "decode=" in note] == [
        "Hand-written logic in decode=greedy",
        "Scored with decode=greedy decode.steps=2.",
    ]
    assert (
        "cell_gap" not in rows_of(tmp_path / "out")[0]
        and sum("has no cell gap" in note for note in notes) == 2
    )
    (tmp_path / "held_out.txt").unlink()
    with pytest.raises(UserError, match="the held_out set of 0, has gone or changed"):
        run("evaluate", *line)


def test_a_bad_baseline_or_folder_is_refused_before_any_scoring(runs, tmp_path):
    with pytest.raises(UserError, match="baseline=p must name one of these: arm=c_gold, arm=q"):
        run("evaluate", "job=sweep", f"runs={runs}", "baseline=p", f"out={tmp_path}")
    with pytest.raises(UserError, match="no finished run under"):
        run("evaluate", "job=sweep", f"runs={tmp_path}", f"out={tmp_path}")
    assert not list(tmp_path.glob("[!.]*"))


def test_other_runs_are_tabulated_from_their_reports(tmp_path):
    for trial in ([f"net.experts={experts}", f"seed={seed}"] for experts in (2, 3) for seed in (0, 1)):
        run(
            "train",
            "experiment=tictacmoe",
            "trainer.max_steps=2",
            *trial,
            f"out='{tmp_path / trial_name(trial)}'",
        )
    report = run("evaluate", "job=sweep", f"runs={tmp_path}", f"out={tmp_path}/table")
    errors = [int(row["set_errors"]) for row in rows_of(tmp_path / "table")]
    assert (
        figure(report, "means", group="net.experts=3", metric="set_errors")["value"]
        == np.mean(errors[2:])
        > 0
    )
    for mean in report["results"]["means"]:
        if mean["metric"] in ("set_errors", "bad_moves"):
            assert 0 <= mean["low"] < mean["value"] < mean["high"] <= 4520
    converged = figure(report, "means", group="net.experts=3", metric="converged")
    assert (converged["value"], converged["high"]) == (0, wilson(0, 2).high)
    with pytest.raises(UserError, match="puzzles= needs solver checkpoints"):
        run("evaluate", "job=sweep", f"runs={tmp_path}", f"puzzles={__file__}", f"out={tmp_path}/scores")


def test_overrides_stay_text_in_a_spreadsheet(tmp_path):
    for label in "ab":
        run("evaluate", *TOY, f"+label={label}", f"out='{tmp_path / trial_name([f'+label={label}'])}'")
    run("evaluate", "job=sweep", f"runs={tmp_path}", f"out={tmp_path}/table")
    assert [(row["run"], row["overrides"]) for row in rows_of(tmp_path / "table")] == [
        (f"'+label={label}", f"'+label={label} seed=0") for label in "ab"
    ]


def test_unseen_boards_are_tabulated_apart_from_training_boards(tmp_path):
    recipe = ["experiment=tictacmoe", "data.folds=[0]", "trainer.max_steps=50"]
    trained = [run("train", *recipe, f"seed={seed}", f"out={tmp_path}/runs/{seed}") for seed in (0, 1)]
    report = run("evaluate", "job=sweep", f"runs={tmp_path}/runs", f"out={tmp_path}/table")
    for name in ("seen", "unseen"):
        groups = [one["results"]["groups"][name] for one in trained]
        rows = [row for row in rows_of(tmp_path / "table") if row["set"] == name]
        assert [int(row["set_errors"]) for row in rows] == [group["set_errors"] for group in groups]
        mean = figure(report, "means", set=name, metric="set_accuracy")
        assert mean["value"] == pytest.approx(np.mean([group["set_accuracy"] for group in groups]))
    assert [float(rows[0][f"set_accuracy_{end}"]) for end in ("low", "high")] == groups[0][
        "set_accuracy_interval"
    ]


def test_runs_on_a_rewritten_file_are_different_groups(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.max_steps=1"]
    for index in range(2):
        write_puzzles(tmp_path / "train.txt", generate(8, seed=60 + index, size=4))
        run("train", *recipe, f"out={tmp_path}/runs/{index}")
    run("train", *recipe, f"out={tmp_path}/runs/repeat")
    report = run("evaluate", "job=sweep", f"runs={tmp_path}/runs", *GREEDY, f"out={tmp_path}/table")
    groups = {mean["group"] for mean in report["results"]["means"]}
    assert len(groups) == 2 and f"data.train.sha256={sha256(tmp_path / 'train.txt')[:8]}" in groups
    assert [note.split()[0] for note in report["summary"]["notes"] if "repeats" in note] == ["repeat"]


def test_different_files_do_not_share_a_set_name(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.max_steps=1"]
    files = [tmp_path / "held_out.txt", write_puzzles(tmp_path / "other.txt", generate(8, seed=70, size=4))]
    for index, file in enumerate(files):
        run("train", *recipe, f"data.held_out={file}", f"out={tmp_path}/runs/{index}")
    run("evaluate", "job=sweep", f"runs={tmp_path}/runs", *GREEDY, "splits=held_out", f"out={tmp_path}/table")
    assert [row["set"] for row in rows_of(tmp_path / "table")] == [f"held_out ({file})" for file in files]


def test_checkpoint_last_scores_the_final_weights(runs, tmp_path):
    report = run("evaluate", "job=sweep", f"runs={runs}", *GREEDY, "checkpoint=last", f"out={tmp_path}/all")
    assert sum(name.endswith("last.ckpt") for name in report["inputs"]) == 4
    run("evaluate", f"model={runs}/arm=q,seed=1/last.ckpt", *GREEDY, f"out={tmp_path}/one")
    assert answer_rows(tmp_path / "all/answers/arm=q,seed=1")[:24] == answer_rows(tmp_path / "one")
