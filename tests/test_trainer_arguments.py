"""Every argument of `lightning.Trainer` takes effect or is refused."""

import inspect
import logging

import lightning
import pytest
import torch
from sudoku_support import same_weights, tiny_training
from support import run, run_script
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gramrun.checkpoint import load_checkpoint
from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.task import load_task
from gramrun.trainer import TrainerSettings

TICTACTOE = ["experiment=tictacmoe", "trainer.max_steps=60"]
UNSUPPORTED = sorted(
    inspect.signature(lightning.Trainer).parameters.keys() - TrainerSettings.model_fields.keys()
)


def read_events(directory):
    return EventAccumulator(str(directory / "tensorboard")).Reload()


def test_every_unsupported_argument_is_refused(tmp_path):
    assert {"overfit_batches", "fast_dev_run", "barebones", "limit_train_batches"} < set(UNSUPPORTED)
    for name in UNSUPPORTED:
        with pytest.raises(UserError, match=f"{name} cannot be set"):
            run("train", *TICTACTOE, f"+trainer.{name}=1", f"out={tmp_path}")
    for name in ("val_check_interval", "limit_val_batches"):
        with pytest.raises(UserError, match=f"{name} has no effect on tic-tac-toe"):
            run("train", *TICTACTOE, f"+trainer.{name}=1", f"out={tmp_path}")


@pytest.mark.parametrize("family", ["sudoku", "tictacmoe"])
def test_a_time_limit_pauses_and_each_repeat_continues(tmp_path, family):
    recipe = TICTACTOE if family == "tictacmoe" else [*tiny_training(tmp_path), "trainer.max_steps=3"]
    run("train", *recipe, f"out={tmp_path}/whole")
    out, steps = tmp_path / "paused", []
    for _ in range(3):  # with no time at all, each command makes one batch of updates
        assert not (out / "report.json").exists()
        report = run("train", *recipe, "+trainer.max_time=00:00:00:00", f"out={out}")
        steps.append((report["results"]["steps"], report["paused"]))
        assert load_checkpoint(out / "model.ckpt", family)["model"]["weights"]
    expected = (25, 50, 60) if family == "tictacmoe" else (1, 2, 3)
    assert steps == list(zip(expected, (True, True, False), strict=True))
    assert all(same_weights(tmp_path / "whole" / name, out / name) for name in ("model.ckpt", "last.ckpt"))


def test_a_pause_exits_with_0_and_resumes_without_the_limit(tmp_path):
    done = run_script("train", *TICTACTOE, "+trainer.max_time=00:00:00:00", f"out={tmp_path}")
    assert done.returncode == 0 and "Paused by the time limit. To resume" in done.stderr
    assert run("train", *TICTACTOE, f"out={tmp_path}")["results"]["steps"] == 60


def test_min_steps_delays_the_stop_on_convergence(tmp_path):
    recipe = ["experiment=tictacmoe", "data.plies=[0]", "trainer.max_steps=300"]
    assert run("train", *recipe, f"out={tmp_path}/default")["results"]["steps"] < 150
    assert (
        run("train", *recipe, "+trainer.min_steps=150", f"out={tmp_path}/delayed")["results"]["steps"] == 150
    )


def test_tictactoe_logs_its_loss_at_the_given_interval(tmp_path):
    out = tmp_path / "$HOME"  # Lightning's logger would expand it
    run("train", *TICTACTOE, "trainer.log_every_n_steps=20", f"out={out}")
    assert [event.step for event in read_events(out).Scalars("loss")] == [20, 40, 60]


def test_limit_val_batches_0_switches_validation_off(tmp_path):
    run("train", *tiny_training(tmp_path), "+trainer.limit_val_batches=0", f"out={tmp_path}/run")
    assert "validation/exact" not in read_events(tmp_path / "run").Tags()["scalars"]


def test_debugging_arguments_take_effect(tmp_path, monkeypatch, caplog):
    observed = []

    def observe(module):
        observed.append((torch.are_deterministic_algorithms_enabled(), torch.is_anomaly_enabled()))

    monkeypatch.setattr(lightning.LightningModule, "on_train_start", observe)
    monkeypatch.setattr(logging.getLogger("lightning.pytorch"), "handlers", [caplog.handler])
    arguments = ["+trainer.deterministic=true", "+trainer.detect_anomaly=true", "+trainer.profiler=simple"]
    run("train", *TICTACTOE, "trainer.max_steps=1", *arguments, f"out={tmp_path}/debug")
    assert "FIT Profiler Report" in caplog.text
    run("train", *TICTACTOE, "trainer.max_steps=1", "+trainer.deterministic=false", f"out={tmp_path}/next")
    assert observed == [(True, True), (False, False)]


def test_a_study_of_a_sweep_leaves_paused_runs_out(tmp_path):
    run("train", *TICTACTOE, f"out={tmp_path}/finished")
    run("train", *TICTACTOE, "+trainer.max_time=00:00:00:00", f"out={tmp_path}/paused")
    _, settings = load_task(compose("evaluate", ["job=study", f"model={tmp_path}"]))
    assert settings.model == [tmp_path / "finished/model.ckpt"]
