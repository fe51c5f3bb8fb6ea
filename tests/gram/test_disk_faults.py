"""A disk that fails, and a kill in the middle of a save, against real commands."""

import errno
import os
import resource
import signal
import subprocess
import sys

import pytest
from sudoku_support import answer_rows, same_weights, tiny_training, write_puzzles
from support import ROOT, run, run_script

from gram.grid_training.module import SudokuModule
from gram.puzzles.solver import generate

# Trains, and dies with its third checkpoint half written.
KILLED_WHILE_SAVING = """
import itertools, os, signal
from gramrun import checkpoint, cli, files
saves, write = itertools.count(1), checkpoint.write_bytes
def dying(path, content):
    if next(saves) == 3:
        with files.atomic_writer(path) as file:
            file.write(content[: len(content) // 2])
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)
    write(path, content)
checkpoint.write_bytes = dying
cli.train()
"""


def no_file_beyond(size):
    """Writes then fail part-way, as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_kill_while_saving_and_then_a_full_disk_lose_nothing(tmp_path):
    recipe, out = [*tiny_training(tmp_path), "checkpoint_seconds=1e-9"], tmp_path / "run"
    run("train", *recipe, f"out={tmp_path}/whole")
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *recipe, f"out={out}"], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL and len(list(out.glob(".last.ckpt.*"))) == 1
    saved = (out / "last.ckpt").read_bytes()

    full = run_script("train", *recipe, f"out={out}", preexec_fn=no_file_beyond(len(saved) // 2))
    assert full.returncode == 1 and "Traceback" not in full.stderr and "Resuming from step 2" in full.stderr
    assert f"Error: {out}/last.ckpt: File too large" in full.stderr
    assert (out / "last.ckpt").read_bytes() == saved and not list(out.glob(".last.ckpt.*"))

    run("train", *recipe, f"out={out}")
    assert same_weights(tmp_path / "whole/model.ckpt", out / "model.ckpt")


def test_a_full_disk_keeps_the_answers_so_far(tmp_path):
    job = [f"puzzles={write_puzzles(tmp_path / 'many.txt', generate(200, seed=0))}", "decode=propagate"]
    run("evaluate", *job, f"out={tmp_path}/whole")
    full = run_script("evaluate", *job, f"out={tmp_path}/out", preexec_fn=no_file_beyond(10_000))
    assert full.returncode == 1 and full.stderr.endswith(
        f"Error: {tmp_path}/out/answers.csv: File too large\n"
    )
    assert len(answer_rows(tmp_path / "out")) > 50
    run("evaluate", *job, f"out={tmp_path}/out")
    assert answer_rows(tmp_path / "out") == answer_rows(tmp_path / "whole")


def test_a_save_that_is_not_permitted_is_an_error_and_stages_nothing_elsewhere(tmp_path, monkeypatch):
    recipe, step, staged = tiny_training(tmp_path), SudokuModule.training_step, []

    def refuse(source, target):
        staged.append(source)
        raise PermissionError(errno.EACCES, "Permission denied", str(target))

    def locking(module, batch):
        if module.global_step == 5:
            monkeypatch.setattr(os, "replace", refuse)  # file modes would not stop root
        return step(module, batch)

    monkeypatch.setattr(SudokuModule, "training_step", locking)
    with pytest.raises(PermissionError):
        run("train", *recipe, "checkpoint_seconds=1e-9", f"out={tmp_path}/run")
    assert [path.parent for path in staged] == [tmp_path / "run"]
    assert (tmp_path / "run/last.ckpt").exists() and not (tmp_path / "run/report.json").exists()


def test_a_folder_that_cannot_be_made_gets_one_line(tmp_path):
    (tmp_path / "file").write_text("mine")
    done = run_script("export_c64", "targets=[packet]", f"out={tmp_path}/file/run")
    assert (done.returncode, done.stderr) == (1, f"Error: {tmp_path}/file/run: Not a directory\n")
