"""What releases wrote still opens and resumes, and the examples in their manuals still run."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
import torch
from sudoku_support import answer_rows
from support import ROOT, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gram.operators import Operator
from gramrun.callbacks import Safeguard
from gramrun.errors import UserError
from tictacmoe.loading import load_model
from tictacmoe.studies.evidence import open_evidence

RELEASED = ROOT / "tests/released"
COMMANDS = {
    (path.parent.name, name): line.split()
    for path in sorted(RELEASED.glob("*/commands.json"))
    for name, line in json.loads(path.read_text()).items()
}
UNFINISHED = [key for key in COMMANDS if key[1].endswith("unfinished")]


@pytest.fixture
def enter_release(tmp_path, monkeypatch):
    def enter(release):
        directory = shutil.copytree(RELEASED / release, tmp_path / release)
        for path in directory.rglob("r*.json"):
            path.write_text(path.read_text().replace("$RELEASE", str(directory)))
        monkeypatch.chdir(directory)
        monkeypatch.setattr(Operator, "named", dict(Operator.named))

    return enter


def read_losses(directory):
    events = EventAccumulator(f"{directory}/tensorboard").Reload()
    return {event.step: event.value for event in events.Scalars("loss")}


@pytest.mark.parametrize(("release", "name"), [key for key in COMMANDS if key not in UNFINISHED])
def test_a_finished_run_is_recalled(enter_release, release, name):
    enter_release(release)
    expected = json.loads(Path(name, "report.json").read_text())
    assert run(*COMMANDS[release, name], f"out={name}") == expected


@pytest.mark.parametrize(("release", "name"), [key for key in UNFINISHED if COMMANDS[key][0] == "train"])
def test_unfinished_training_continues_from_its_whole_state(enter_release, monkeypatch, release, name):
    enter_release(release)
    stored, restored_steps = torch.load(f"{name}/last.ckpt", weights_only=True), []

    def compare_state(callback, trainer, module):
        restored_steps.append(module.global_step)
        states = [optimizer.state_dict()["state"] for optimizer in module.trainer.optimizers]
        expected = stored["state_dict"], [optimizer["state"] for optimizer in stored["optimizer_states"]]
        torch.testing.assert_close((module.state_dict(), states), expected, atol=0, rtol=0)
        schedulers = [config.scheduler.last_epoch for config in module.trainer.lr_scheduler_configs]
        assert schedulers == [state["last_epoch"] for state in stored["lr_schedulers"]]

    monkeypatch.setattr(Safeguard, "on_train_start", compare_state)
    with pytest.raises(UserError, match="seed was 0, now 1"):
        run(*COMMANDS[release, name], "seed=1", f"out={name}")
    report = run(*COMMANDS[release, name], f"out={name}")
    assert restored_steps == [stored["global_step"]]
    assert report["results"]["steps"] == report["config"]["trainer"]["max_steps"] > stored["global_step"]


def test_a_setting_added_since_the_release_must_keep_its_default(enter_release):
    enter_release("0.1.0")
    with pytest.raises(UserError, match=r"damage\.augment was None, now True"):
        run(*COMMANDS["0.1.0", "sudoku-unfinished"], "damage.augment=true", "out=sudoku-unfinished")


def test_training_follows_the_loss_curve_of_the_release(enter_release):
    enter_release("0.2.0")
    command, expected = COMMANDS["0.2.0", "sudoku-finished"], read_losses("sudoku-finished")
    for name, first_step in (("fresh", 0), ("sudoku-unfinished", 3)):
        run(*command, f"out={name}")
        losses = read_losses(name)
        assert losses[first_step] == pytest.approx(expected[first_step], rel=1e-5)
        # Muon iterates in bfloat16, which CPUs round differently.
        assert losses == pytest.approx({step: expected[step] for step in range(first_step, 6)}, rel=5e-3)


def test_an_unfinished_evaluation_keeps_its_answers(enter_release):
    enter_release("0.2.0")
    out = Path("evaluation-unfinished")
    before = answer_rows(out)
    assert run(*COMMANDS["0.2.0", out.name], f"out={out}")["resumed"]
    assert answer_rows(out)[:2] == before and len(answer_rows(out)) == 6


@pytest.mark.parametrize(
    ("release", "name"),
    [key for key in COMMANDS if "experiment=sudoku_quick" in COMMANDS[key] and key not in UNFINISHED],
)
def test_a_sudoku_model_scores_its_own_split_as_it_did(enter_release, release, name):
    enter_release(release)
    expected = json.loads(Path(name, "report.json").read_text())["results"]["splits"]["held_out"]
    options = [f"model={name}/model.ckpt", "operator_file=cell_gru.py" if "operator" in name else "seed=0"]
    report = run("evaluate", *options, "splits=held_out", "decode=greedy", "decode.steps=2", "out=scores")
    (scores,) = report["results"]["sets"]
    assert scores["cell_accuracy"]["value"] == pytest.approx(expected["cell_accuracy"], abs=0.01)
    assert scores["file"] == str(Path("test.txt").resolve())


def test_an_operator_file_edited_since_the_release_is_refused(enter_release):
    enter_release("0.2.0")
    Path("cell_gru.py").write_text(Path("cell_gru.py").read_text().replace("relu", "tanh"))
    with pytest.raises(UserError, match="not the one that this model was trained with"):
        run("evaluate", "model=operator-finished/model.ckpt", "operator_file=cell_gru.py", "out=scores")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_checkpoint_its_packet_and_its_json_are_one_model(release):
    checkpoint, packet, document = (
        load_model(RELEASED / release / name)
        for name in ("tictacmoe-finished/model.ckpt", "export/model.packet", "export/model.json")
    )
    stored = (RELEASED / release / "export/model.packet").read_bytes()
    assert [model.to_packet().to_bytes() for model in (checkpoint, packet, document)] == 3 * [stored]


def test_runs_of_both_releases_are_compared_in_a_sweep(enter_release, tmp_path):
    for release in ("0.1.0", "0.2.0"):
        enter_release(release)
    options = ["operator_file=cell_gru.py", "decode.steps=2", "splits=held_out", "out=table"]
    assert run("evaluate", "job=sweep", f"runs={tmp_path}", *options)["results"]["runs"] == 6


def test_study_evidence_opens(tmp_path):
    shutil.unpack_archive(RELEASED / "0.2.0/study.tar.xz", tmp_path)
    evidence = open_evidence(tmp_path / "study")
    assert evidence["findings.json"]["findings"] and evidence["effects.csv"].total("boards") > 0


def find_examples():
    """Those of the release's manual, and of today's."""
    yield from (
        pytest.param(path.read_text(), id=f"0.2.0-{path.stem}")
        for path in sorted(RELEASED.glob("0.2.0/docs/*.py"))
    )
    for page in sorted((ROOT / "docs").glob("*.md")):
        for source in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            yield pytest.param(source, id=page.stem)


@pytest.mark.parametrize("source", list(find_examples()))
def test_a_python_example_runs(source, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Operator, "named", dict(Operator.named))
    Path("example.py").write_text(source)
    runpy.run_path("example.py")
    assert bool(capsys.readouterr().out) == ("print(" in source or "launch(" in source)
