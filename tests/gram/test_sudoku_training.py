import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from sudoku_oracles import Symmetry
from sudoku_support import same_weights, tiny_training, weights, write_puzzles
from support import command_line, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gram.grid_training.module import SudokuModule
from gram.model import load_model
from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, is_solution
from gram.puzzles.splits import ROLES
from gramrun.errors import UserError

EVERY_LEVER = [
    "damage.pool=0.3",
    "damage.clue_p=0.2",
    "damage.guess=0.8",
    "damage.guess_every=1",
    "damage.augment=true",
]
NOISY_MIXER = ["operator=mixer", "operator.cell_hidden=8", "operator.noise=0.1"]
DISTIL = ["distill=verified", "distill.every=4", "distill.puzzles=3"]


@pytest.fixture
def train(tmp_path):
    base = tiny_training(tmp_path)
    return lambda name, *overrides: run("train", *base, *overrides, f"out={tmp_path / name}")


def test_training_learns_to_solve_unseen_puzzles(train, tmp_path):
    unseen = write_puzzles(tmp_path / "unseen.txt", generate(40, seed=9, size=4))
    sizes = ["operator.width=16", "operator.hidden=16", "validation.steps=12", f"data.held_out={unseen}"]
    before = train("before", *sizes, "trainer.max_steps=1")["results"]["splits"]["held_out"]
    after = train("after", *sizes, "trainer.max_steps=150", "trainer.val_check_interval=150")["results"]
    assert (
        before["exact_accuracy"]["value"] < 0.1 < 0.7 < after["splits"]["held_out"]["exact_accuracy"]["value"]
    )
    assert after["steps"] == 150


@pytest.mark.parametrize("experiment", ["sudoku", "sudoku_quick", "sudoku_deep"])
def test_each_experiment_trains_as_configured(tmp_path, experiment):
    file = write_puzzles(tmp_path / "puzzles.txt", generate(2, seed=0))
    short = [f"experiment={experiment}", "trainer.max_steps=2", "validation.steps=1", "compile=false"]
    run("train", *short, *(f"data.{role}={file}" for role in ROLES), f"out={tmp_path}/run")
    model = load_model(tmp_path / "run/model.ckpt")
    is_shipped_recipe = experiment == "sudoku"
    assert model.flags == is_shipped_recipe == (model.operator.settings == load_model().operator.settings)


def test_every_split_and_the_cell_gap_are_logged(train, tmp_path):
    results = train("run")["results"]
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    tags = {f"{role}/{metric}" for role in ROLES for metric in ("loss", "cell", "exact")}
    assert tags | {"loss", "cell_gap"} <= set(events.Tags()["scalars"])
    best_index = results["best_step"] // 6 - 1
    train_cell, held_out_cell, gap = (
        events.Scalars(tag)[best_index].value for tag in ("train/cell", "held_out/cell", "cell_gap")
    )
    assert (
        gap
        == pytest.approx(train_cell - held_out_cell, abs=1e-6)
        == pytest.approx(results["cell_gap"], abs=1e-6)
    )


def test_the_seed_and_each_lever_decide_the_weights(train, tmp_path):
    changes = ["seed=1", "damage.init_div=false", "damage.redamage=0", "damage.carry=1", *EVERY_LEVER[:3]]
    changes += ["damage.augment=true", "loss.objective=energy", "operator.observation=none"]
    base = ["window.turns=1", "damage.carry=2", "damage.redamage=0.1", "damage.guess_every=2"]
    for name, overrides in {"first": [], "again": [], **{change: [change] for change in changes}}.items():
        train(name.replace("=", "-"), *base, *overrides)
    same = [
        path.name
        for path in tmp_path.glob("*/")
        if same_weights(path / "model.ckpt", tmp_path / "first/model.ckpt")
    ]
    assert sorted(same) == ["again", "first"]


@pytest.mark.parametrize("overrides", [EVERY_LEVER, DISTIL, ["trainer.precision=bf16-mixed"], NOISY_MIXER])
@pytest.mark.parametrize("crash_at", [6, 7])
def test_a_crashed_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch, overrides, crash_at):
    overrides = [*overrides, "checkpoint_seconds=1e-9", "window.turns=2"]
    train("whole", *overrides)
    step = SudokuModule.training_step

    def crashing(module, batch):
        if module.global_step == crash_at:
            raise MemoryError
        return step(module, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(SudokuModule, "training_step", crashing)
        train("broken", *overrides)
    assert torch.load(tmp_path / "broken/last.ckpt", weights_only=True)["global_step"] == crash_at
    assert train("broken", *overrides, "checkpoint_seconds=99")["resumed"]
    assert same_weights(tmp_path / "whole/model.ckpt", tmp_path / "broken/model.ckpt")
    assert same_weights(tmp_path / "whole/last.ckpt", tmp_path / "broken/last.ckpt")


def test_signals_and_kill_lose_nothing(train, tmp_path):
    overrides = [
        *EVERY_LEVER,
        "trainer.max_steps=200",
        "trainer.val_check_interval=50",
        "checkpoint_seconds=0.05",
    ]
    train("whole", *overrides)
    last = tmp_path / "broken/last.ckpt"

    def saved_step():
        return torch.load(last, weights_only=True)["global_step"] if last.exists() else 0

    for stop, status in ((signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)):
        before = saved_step()
        line = command_line("train", *tiny_training(tmp_path), *overrides, f"out={last.parent}")
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
            while saved_step() == before and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(stop)
            message = process.stderr.read()
        assert process.returncode == status and "Traceback" not in message
        assert stop == signal.SIGKILL or f"Stopped at step {saved_step()}." in message
    train("broken", *overrides)
    for name in ("model.ckpt", "last.ckpt"):
        assert same_weights(tmp_path / "whole" / name, tmp_path / "broken" / name)


def test_last_ckpt_holds_the_final_weights_and_model_ckpt_the_reported_ones(train, tmp_path):
    trained = train("run")["results"]["splits"]["held_out"]
    last = torch.load(tmp_path / "run/last.ckpt", weights_only=True)
    assert last["global_step"] == 12 and "hyper_parameters" not in last
    for name, weight in weights(tmp_path / "run/last.ckpt").items():
        assert torch.equal(weight, last["state_dict"][f"operator.{name}"])
    job = [f"puzzles={tmp_path}/held_out.txt", "decode=greedy", "decode.steps=4", f"out={tmp_path}/scores"]
    (scored,) = run("evaluate", f"model={tmp_path}/run/model.ckpt", *job)["results"]["sets"]
    assert scored["cell_accuracy"]["value"] == pytest.approx(trained["cell_accuracy"])


def test_a_diverging_run_stops_and_saves_no_nan(train, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        train("run", "optim.learning_rate=1e30", "checkpoint_seconds=1e-9")
    assert all(weight.isfinite().all() for weight in weights(tmp_path / "run/last.ckpt").values())
    assert not (tmp_path / "run/model.ckpt").exists()


def test_a_checkpoint_knows_its_training_puzzles_under_a_symmetry(train, tmp_path):
    puzzles = generate(6, seed=5)
    mixed = np.concatenate([Symmetry(9, 0)(puzzles[:3]), puzzles[3:]])
    files = write_puzzles(tmp_path / "a.txt", puzzles[:3]), write_puzzles(tmp_path / "b.txt", mixed)
    report = train("run", f"data.train={files[0]}", f"data.held_out={files[1]}", "trainer.max_steps=1")
    is_seen = load_model(tmp_path / "run/model.ckpt").has_fingerprints(fingerprints(mixed))
    assert is_seen.tolist() == 3 * [True] + 3 * [False]
    assert report["results"]["splits"]["held_out"]["exact_accuracy"]["n"] == 3


def test_validating_on_the_training_file_leaves_that_split_out(train, tmp_path):
    report = train("run", f"data.validation={tmp_path}/train.txt")
    assert "validation" not in report["results"]["splits"]
    assert any(note.startswith("validation: left out 8") for note in report["summary"]["notes"])


def test_distillation_learns_only_from_what_search_verified(train, tmp_path):
    file = write_puzzles(tmp_path / "hard.txt", generate(12, seed=1, harden=20))
    train("run", *DISTIL, f"data.train={file}", "distill.every=2", "distill.nodes=6", "trainer.max_steps=16")
    state = torch.load(tmp_path / "run/last.ckpt", weights_only=True)["state_dict"]
    answers, found, depths = (
        state[f"rollouts.lessons.{name}"].numpy() for name in ("answers", "found", "depths")
    )
    assert 0 < (found > 0).sum() < len(found)
    assert not answers[found == 0].any()
    assert is_solution(answers, read_puzzles(file).grids).tolist() == (found > 0).tolist()
    assert found[state["rollouts.puzzle"]].all()
    assert any(not np.array_equal(paths[0], paths[1]) for paths in depths[found > 1])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("damage.redamage=2", "damage.redamage=2: input should be less than or equal to 1"),
        ("operator.width=wide", "operator.width=wide"),
        ("data.train=missing.txt", "no such file"),
        ("+trainer.colour=red", "colour"),
        ("+trainer.gradient_clip_val=1", "set optim.clip_norm"),
        ("+trainer.accumulate_grad_batches=2", "set window.batch"),
        ("+trainer.max_epochs=3", "max_epochs cannot be set"),
        ("+trainer.callbacks=[]", "callbacks cannot be set"),
        ("trainer.val_check_interval=0", "val_check_interval=0"),
        ("trainer.num_nodes=2", "needs a launcher"),
        ("+trainer.strategy=fsdp", "trainer.strategy=fsdp"),
        ("operator.name=lstm", "no operator named lstm"),
        ("data.train=builtin:mind", "the built-in splits are train, "),
        ("damage.carry=1 damage.guess=0.5", "before their first guess"),
        ("+trainer.overfit_batches=1", "overfit_batches cannot be set; to overfit"),
        ("+trainer.max_time=10", "trainer.max_time=10"),
        ("window.batch=1000000000", "less than or equal to 65536"),
        ("window.batch=1024 window.turns=1024", "1,048,576 rollouts; the limit is 262,144"),
        ("trainer.devices=1000", "less than or equal to 64"),
        ("trainer.precision=8", "trainer.precision=8"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_written(train, tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        train("run", *override.split())
    assert not (tmp_path / "run").exists()


def test_synchronized_batch_norm_is_refused_on_cpus(train):
    with pytest.raises(UserError, match="sync_batchnorm=true needs GPUs"):
        train("run", "trainer.devices=2", "+trainer.sync_batchnorm=true")


def test_a_puzzle_with_several_solutions_is_refused(train, tmp_path):
    (tmp_path / "open.txt").write_text("1" + "." * 15)
    with pytest.raises(UserError, match=r"open\.txt, line 1: the puzzle has several solutions"):
        train("run", f"data.train={tmp_path}/open.txt")
