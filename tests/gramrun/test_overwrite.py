"""With `overwrite=true`, the old results stay until the new ones are complete."""

import itertools
import json
from pathlib import Path

import pytest
from sudoku_support import same_weights
from support import run
from toy_task import TOY

from gramrun.errors import UserError

RECIPE = ["experiment=tictacmoe", "trainer.max_steps=50"]


def read_visible_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {path: (directory / path).read_bytes() for path in paths if not path.parts[0].startswith(".")}


def test_a_failed_replacement_leaves_the_old_run_whole(tmp_path):
    first = run("train", *RECIPE, f"out={tmp_path}/run")
    before = read_visible_files(tmp_path / "run")
    with pytest.raises(UserError, match="diverged"):
        run("train", *RECIPE, "optim.lr=1e30", "overwrite=true", f"out={tmp_path}/run")
    assert read_visible_files(tmp_path / "run") == before
    assert run("train", *RECIPE, f"out={tmp_path}/run")["wall_seconds"] == first["wall_seconds"]
    assert run("evaluate", "job=sweep", f"runs={tmp_path}", f"out={tmp_path}/table")["results"]["runs"] == 1


def test_a_paused_replacement_resumes_and_then_replaces_everything(tmp_path):
    out = tmp_path / "run"
    run("train", *RECIPE, f"out={out}")
    (out / "notes.txt").write_text("the user's")
    before = read_visible_files(out)
    run("train", *RECIPE, "seed=1", "+trainer.max_time=00:00:00:00", "overwrite=true", f"out={out}")
    assert read_visible_files(out) == before

    report = run("train", *RECIPE, "seed=1", f"out={out}")
    run("train", *RECIPE, "seed=1", f"out={tmp_path}/direct")
    assert report["resumed"] and same_weights(out / "model.ckpt", tmp_path / "direct/model.ckpt")
    assert {path.as_posix() for path in read_visible_files(out)} >= {*report["files"], "notes.txt"}
    assert not {path for path in before if "events" in path.name} & read_visible_files(out).keys()
    assert [path.name for path in out.glob(".*")] in ([], [".lock"])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("operation_index", range(8))
def test_a_kill_during_the_replacement_is_completed_by_the_next_command(
    tmp_path, monkeypatch, operation_index
):
    command = ["evaluate", *TOY, f"out={tmp_path}"]
    run(*command, "+label=old")
    operations = itertools.count()

    def kill_before(operation):
        def patched(path, *arguments, **options):
            if not path.name.endswith((".tmp", ".lock")) and next(operations) == operation_index:
                raise Killed
            return operation(path, *arguments, **options)

        return patched

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for name in ("unlink", "rename", "move"):
            patch.setattr(Path, name, kill_before(getattr(Path, name)))
        run(*command, "+label=new", "overwrite=true")
    if (tmp_path / "report.json").exists():  # then nothing else has changed
        assert (tmp_path / "toy.txt").read_text() == "old"
    assert run(*command, "+label=new")["config"]["label"] == (tmp_path / "toy.txt").read_text() == "new"
    assert json.loads((tmp_path / "run.json").read_text())["config"]["label"] == "new"
