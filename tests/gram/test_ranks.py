"""Training and evaluation by two real processes on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
import torch
from sudoku_support import answer_rows, same_weights, tiny_training, write_puzzles
from support import command_line, run

from gram.grid_training.module import SudokuModule
from gram.puzzles.grids import from_text
from gram.puzzles.solver import generate
from gramrun.errors import UserError
from gramrun.sweep import trial_name

LEVERS = ["damage.pool=0.3", "damage.guess=0.8", "damage.guess_every=1", "window.turns=2"]
LONG = ["trainer.max_steps=60", "trainer.val_check_interval=25", "checkpoint_seconds=0.05"]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return [*tiny_training(tmp_path_factory.mktemp("puzzles")), *LEVERS, *LONG, "trainer.devices=2"]


@pytest.fixture(scope="module")
def whole(recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run("train", *recipe, f"out={folder}")
    return folder


def saved_step(folder):
    last = folder / "last.ckpt"
    return torch.load(last, weights_only=True)["global_step"] if last.exists() else 0


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def test_each_rank_trains_on_rollouts_of_its_own(recipe, whole, tmp_path):
    first, second = torch.load(whole / "last.ckpt", weights_only=True)["ranks"]
    assert not torch.equal(first["rollouts.puzzle"], second["rollouts.puzzle"])
    run("train", *recipe, "trainer.devices=1", f"out={tmp_path}")
    assert not same_weights(whole / "model.ckpt", tmp_path / "model.ckpt")  # rank 0 alone would give these
    assert len(list(whole.glob("tensorboard/events.*"))) == 1


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the other rank through /proc")
def test_a_signal_to_either_rank_loses_nothing(recipe, whole, tmp_path):
    for rank, stop, status, message in (
        (1, signal.SIGTERM, 143, "Stopped at step"),
        (1, signal.SIGKILL, 1, "rank 1 stopped with status -9"),
        (0, signal.SIGKILL, -9, ""),
    ):
        before, line = saved_step(tmp_path), command_line("train", *recipe, f"out={tmp_path}")
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as leader:
            while saved_step(tmp_path) == before and leader.poll() is None:
                time.sleep(0.02)
            (follower,) = children(leader)
            os.kill([leader.pid, follower][rank], stop)
            said = leader.stderr.read()
        assert leader.returncode == status and message in said and "Traceback" not in said
    run("train", *recipe, f"out={tmp_path}")
    assert all(same_weights(whole / name, tmp_path / name) for name in ("model.ckpt", "last.ckpt"))
    with pytest.raises(OSError):  # the orphan has exited: it is gone, or waits to be reaped
        Path(f"/proc/{follower}/cwd").readlink()


def test_one_ranks_nan_stops_both_before_a_save(recipe, tmp_path, monkeypatch):
    step = SudokuModule.training_step
    poisoned = lambda module, batch: step(module, batch) * (torch.nan if module.global_step == 3 else 1)  # noqa: E731
    monkeypatch.setattr(SudokuModule, "training_step", poisoned)
    with pytest.raises(UserError, match="diverged at step 3"):
        run("train", *recipe, "checkpoint_seconds=1e-9", f"out={tmp_path}")
    assert saved_step(tmp_path) == 2


@pytest.mark.parametrize("launcher", ["torchrun", "slurm"])
def test_two_nodes_run_a_sweep_as_one_machine_would(recipe, whole, tmp_path, launcher):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    names = ("RANK", "WORLD_SIZE") if launcher == "torchrun" else ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    nodes = ["trainer.devices=1", "trainer.num_nodes=2", "trainer.max_steps=3,60", f"out={tmp_path}"]
    swept = [item for item in recipe if not item.startswith(("trainer.max_steps", "trainer.devices"))]
    # Hydra keeps the last value of each key, and respells booleans.
    first = dict(
        item.replace("false", "False").split("=") for item in [*swept, *nodes, "trainer.max_steps=3"]
    )
    refused = tmp_path / trial_name(map("=".join, first.items()))
    if launcher == "slurm":  # the first trial is refused, and that must not put the ranks out of step
        refused.mkdir()
        (refused / "run.json").write_text("another program's")
    processes = [
        subprocess.Popen(
            command_line("train", "-m", *swept, *nodes),
            env=os.environ
            | meeting
            | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
            | dict(zip(names, (rank, "2"), strict=True)),
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    printed = [process.communicate(timeout=200)[0] for process in processes]
    assert [process.returncode for process in processes] == [launcher == "slurm", 0]
    assert printed[0].count(b"/model.ckpt") == 1 + (launcher != "slurm") and not printed[1]
    assert sum(same_weights(whole / "model.ckpt", path) for path in tmp_path.glob("*/model.ckpt")) == 1


def test_a_local_sweep_starts_each_trial_once(tmp_path):
    recipe = [item for item in tiny_training(tmp_path) if not item.startswith("trainer.max_steps")]
    line = command_line(
        "train", "-m", *recipe, "trainer.devices=2", "trainer.max_steps=2,6", f"out={tmp_path}/sweep"
    )
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("sweep/*/report.json")]
    assert sorted(report["results"]["steps"] for report in reports) == [2, 6]
    assert done.stdout.count("report.json") == 2 and not re.search("Warning|recommended", done.stderr)


def test_sharded_evaluation_counts_each_puzzle_once(tmp_path):
    puzzles = generate(12, seed=3)  # one has no solution, so the ranks share an odd number
    puzzles[4] = from_text("11" + "." * 79)
    sets = [write_puzzles(tmp_path / "many.txt", puzzles), write_puzzles(tmp_path / "one.txt", puzzles[:1])]
    job = [f"puzzles=[{sets[0]},{sets[1]}]", "decode=greedy", "decode.steps=12", "threads=1"]
    reports = [run("evaluate", *job, f"devices={count}", f"out={tmp_path}/{count}") for count in (1, 2)]
    assert answer_rows(tmp_path / "1") == answer_rows(tmp_path / "2")
    for report in reports:
        assert [(found["puzzles"], found["invalid"]) for found in report["results"]["sets"]] == [
            (11, 1),
            (1, 0),
        ]

    # What one process left unfinished, two complete.
    answers = tmp_path / "1/answers.csv"
    answers.write_text("".join(answers.read_text().splitlines(True)[:4]))
    (tmp_path / "1/report.json").unlink()
    assert run("evaluate", *job, "devices=2", f"out={tmp_path}/1")["resumed"]
    assert answer_rows(tmp_path / "1") == answer_rows(tmp_path / "2")
