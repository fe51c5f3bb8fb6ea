"""Run folders, checkpoints and the command line, through a task that does almost nothing."""

import errno
import json
import os
import pickle
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import torch
from support import ROOT, command_line, run_script
from support import run as run_command
from toy_task import TOY

from gramrun.checkpoint import load_checkpoint, save_checkpoint
from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.files import write_bytes
from gramrun.intervals import wilson
from gramrun.run import hold_folder
from gramrun.sweep import trial_name, trial_overrides
from gramrun.task import load_task
from gramrun.threads import available_cores, thread_count


def toy(out, *overrides):
    return run_command("evaluate", *TOY, f"out={out}", *overrides)


def toy_script(out, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    environment.pop("OMP_NUM_THREADS", None)
    flags = [argument for argument in arguments if argument.startswith("-")]
    overrides = [argument for argument in arguments if argument not in flags]
    return run_script("evaluate", *flags, *TOY, f"out={out}", *overrides, env=environment)


def test_the_same_run_is_recalled_and_another_is_refused_unless_asked(tmp_path):
    first = toy(tmp_path)
    assert toy(tmp_path) == first
    with pytest.raises(UserError, match="seed was 0, now 1"):
        toy(tmp_path, "seed=1")
    assert json.loads((tmp_path / "report.json").read_text()) == first
    assert toy(tmp_path, "seed=1", "overwrite=true")["config"]["seed"] == 1


def test_a_changed_input_makes_another_run(tmp_path):
    (source := tmp_path / "input.txt").write_text("one")
    toy(tmp_path / "out", f"+source={source}")
    source.write_text("two")
    with pytest.raises(UserError, match=r"input\.txt has changed"):
        toy(tmp_path / "out", f"+source={source}")


def test_a_users_file_is_never_replaced_unasked_nor_an_input_at_all(tmp_path):
    (mine := tmp_path / "toy.txt").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        toy(tmp_path)
    with pytest.raises(UserError, match="is an input"):
        toy(tmp_path, f"+source={mine}", "overwrite=true")
    assert mine.read_text() == "mine"


def test_a_run_cannot_replace_the_record_of_the_run_that_made_its_input(tmp_path):
    run_command("export_c64", "targets=[packet]", f"out={tmp_path}")
    with pytest.raises(UserError, match=r"made model\.packet\. Choose another out="):
        toy(tmp_path, f"+source={tmp_path}/model.packet", "overwrite=true")


def test_a_thread_limit_ends_with_its_run(tmp_path):
    before = thread_count()
    assert toy(tmp_path / "limited", "threads=7")["machine"]["threads"] == 7
    assert toy(tmp_path / "next")["machine"]["threads"] == torch.get_num_threads() == before


def test_one_process_at_a_time_has_a_folder(tmp_path):
    with hold_folder(tmp_path), pytest.raises(UserError, match="another process"):
        toy(tmp_path)


def test_a_users_text_stays_text_in_the_page(tmp_path):
    toy(tmp_path, "+label='<script>alert(1)</script>'")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>" not in page


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    write_bytes(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(errno.ENOSPC, "No space")))
    with pytest.raises(OSError, match="No space"):
        save_checkpoint(tmp_path / "file", "toy", {"model": {}})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_cannot_run_code(tmp_path):
    intruder = Intruder(tmp_path / "ran")
    save_checkpoint(tmp_path / "zipped.ckpt", "toy", {"model": intruder})
    (tmp_path / "plain.ckpt").write_bytes(pickle.dumps(intruder))
    for name in ("zipped.ckpt", "plain.ckpt"):
        with pytest.raises(UserError, match="not a gram-solvers checkpoint"):
            load_checkpoint(tmp_path / name, "toy")
    assert not intruder.path.exists()


def test_a_damaged_foreign_or_newer_checkpoint_is_refused(tmp_path):
    path = tmp_path / "model.ckpt"
    save_checkpoint(path, "toy", {"model": torch.full((999,), 7, dtype=torch.uint8)})
    whole = path.read_bytes()
    with pytest.raises(UserError, match="holds a toy model, and this job needs a sudoku model"):
        load_checkpoint(path, "sudoku")
    for damaged in (b"", whole[:-30], whole.replace(b"\7" * 999, b"\7" * 998 + b"\6")):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="is damaged"):
            load_checkpoint(path, "toy")
    torch.save({"format_version": 99, "kind": "toy"}, path)
    with pytest.raises(UserError, match="newer gram-solvers"):
        load_checkpoint(path, "toy")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("sede=1", "Did you mean seed?"),
        ("seed=-1", "seed=-1: input should be greater than or equal to 0"),
        ("+decode=gredy", "there is no decode=gredy. Choose from:"),
        ("trainer.devices=1", "there is no setting trainer.devices."),
        ("seed", "cannot read the argument seed"),
        ("+fail_on=0", "this seed fails"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, argument, message):
    done = toy_script(tmp_path / "out", argument)
    assert (done.returncode, done.stderr.count("\n"), done.stdout) == (1, 1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("launcher", "at_once"),
    [
        ([], 1),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], 2),
        (["hydra/launcher=submitit_local"], 3),
    ],
)
def test_a_sweep_survives_a_failed_trial_and_then_does_only_what_is_missing(tmp_path, launcher, at_once):
    toy_script(tmp_path, "-m", "seed=1")
    (blocker,) = tmp_path.glob("*/toy.txt")
    for record in blocker.parent.glob("r*.*"):  # what is left looks like a user's own file
        record.unlink()

    def sweep():
        done = toy_script(tmp_path, "-m", "seed=0,1,2", *launcher)
        reports = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*/report.json"))]
        return done, {report["config"]["seed"]: report for report in reports}

    done, first = sweep()
    assert done.returncode == 1 and "exists already" in done.stderr and "Traceback" not in done.stderr
    assert list(first) == [0, 2]
    assert first[0]["machine"]["threads"] == max(1, available_cores() // at_once)
    blocker.unlink()
    done, second = sweep()
    assert done.returncode == 0 and 1 in second
    assert (second[0], second[2]) == (first[0], first[2])


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_trial_whose_process_dies_gets_a_message(tmp_path, launcher):
    parallel = ["hydra.launcher.n_jobs=2"] if launcher == "joblib" else []
    done = toy_script(tmp_path, "-m", "seed=0,1", "+die_on=1", f"hydra/launcher={launcher}", *parallel)
    assert done.returncode == 1 and "process died" in done.stderr and "Traceback" not in done.stderr


def test_a_worker_that_is_told_to_stop_ends_its_process(tmp_path):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    done = toy_script(tmp_path, "-m", "seed=0,1", "+stop_on=0", *launcher)
    assert done.returncode == 1 and "process died" in done.stderr


def test_sigterm_to_a_parallel_sweep_frees_its_trials_folders(tmp_path):
    sweep = ["-m", *TOY, "seed=0,1", "+sleep=60", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    line, environment = (
        command_line("evaluate", *sweep, f"out={tmp_path}"),
        os.environ | {"PYTHONPATH": str(ROOT / "tests")},
    )
    with subprocess.Popen(line, env=environment) as process:
        while len(list(tmp_path.glob("*/run.json"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 143
    for record in tmp_path.glob("*/run.json"):
        with hold_folder(record.parent):
            assert not (record.parent / "report.json").exists()


@pytest.mark.parametrize("hardware", ["gpu", "multi_gpu", "multi_node"])
def test_gpu_settings_are_accepted_on_a_machine_that_only_submits(hardware):
    _, settings = load_task(compose("train", ["experiment=tictacmoe", f"hardware={hardware}"]))
    assert settings.trainer.accelerator == "cuda"


def test_a_sweep_with_a_bad_value_starts_no_trial(tmp_path):
    done = toy_script(tmp_path, "-m", "seed=0,-1")
    assert done.returncode == 1 and "seed=-1" in done.stderr
    assert not list(tmp_path.glob("*/"))


def test_trial_names_are_single_folders_that_ignore_order():
    assert trial_name(["b=1", "a=../x", "out=y"]) == trial_name(["a=../x", "b=1"]) == "a=..%2Fx,b=1"
    given = ["+a=[1,2]", "b=../x y", "seed=3"]
    assert trial_overrides(trial_name(given)) == given and trial_overrides("mine") is None
    assert len({trial_name([f"a={'x' * 300}{end}"])[:255] for end in "12"}) == 2


@pytest.mark.parametrize("command", ["train", "evaluate", "export_c64"])
def test_the_examples_in_help_are_real(command):
    done = run_script(command, "--help")
    examples = re.findall(rf"^ +python {command}\.py(.*)", done.stdout, re.MULTILINE)
    assert len(examples) >= 3
    for example in examples:
        overrides = [word for word in shlex.split(example, comments=True) if word != "-m"]
        config = compose(command, [word if "[" in word else word.partition(",")[0] for word in overrides])
        try:
            load_task(config)
        except UserError as error:  # only the reader's own files may be missing
            assert all(re.search("no such file", line) for line in str(error).splitlines())


def test_wilson_intervals_match_newcombe():
    # Statistics in Medicine 17 (1998), 857-872, table II.
    for hits, n, interval in ((81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))):
        estimate = wilson(hits / n, n)
        assert (estimate.low, estimate.high) == pytest.approx(interval, abs=5e-5)
