"""A stored file with a missing or mistyped field either works or gets a `UserError`."""

import copy
import json
import shutil

import pytest
import torch
from sudoku_support import tiny_training
from support import run

import gram.model
import tictacmoe.loading
from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.launch import launch

MISSING = sentinel("MISSING")
REPLACEMENTS = (MISSING, "text", [[1]])


def list_fields(value, depth):
    """The key paths down to `depth`. The first two items stand for a collection of like items."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    keys = list(keys) if depth else []
    if keys and (isinstance(keys[0], int) or isinstance(value[keys[0]], torch.Tensor)):
        keys = keys[:2]
    for key in keys:
        yield (key,)
        yield from ((key, *rest) for rest in list_fields(value[key], depth - 1))


def find_accepted_damage(content, depth, use, replacements=REPLACEMENTS):
    """Call `use` on each damaged copy. Returns the fields whose damage it did not refuse."""
    accepted = set()
    for *parents, key in list_fields(content, depth):
        for replacement in replacements:
            damaged = parent = copy.deepcopy(content)
            for name in parents:
                parent = parent[name]
            if replacement is MISSING:
                del parent[key]
            else:
                parent[key] = replacement
            try:
                use(damaged)
            except UserError:
                continue
            except Exception as error:
                error.add_note(f"with {[*parents, key]} = {replacement}")
                raise
            accepted.add(".".join(map(str, [*parents, key])))
    return accepted


@pytest.fixture(scope="module", params=["sudoku", "tictacmoe"])
def paused_run(request, tmp_path_factory):
    """The family, the training overrides and a run that has one batch of updates left."""
    directory = tmp_path_factory.mktemp(request.param)
    recipe = ["experiment=tictacmoe", "trainer.max_steps=2", "stop.check_every=1", "data.plies=[1]"]
    if request.param == "sudoku":
        recipe = [*tiny_training(directory), "trainer.max_steps=2", "window.steps=1", "validation.steps=1"]
    run("train", *recipe, "+trainer.max_time=00:00:00:00", f"out={directory}/run")
    return request.param, recipe, directory / "run"


def test_a_damaged_model_is_refused(paused_run, tmp_path):
    family, _, directory = paused_run
    load_model = (gram.model if family == "sudoku" else tictacmoe.loading).load_model

    def load(content):
        torch.save(content, tmp_path / "model.ckpt")
        load_model(tmp_path / "model.ckpt")

    accepted = find_accepted_damage(torch.load(directory / "model.ckpt", weights_only=True), 2, load)
    # Earlier releases have none of these.
    assert accepted <= {"model.operator_hashes", "model.training_record", "model.kind"}


def test_a_damaged_training_state_is_refused(paused_run, tmp_path):
    _, recipe, directory = paused_run
    config = compose("train", [*recipe, "trainer.enable_progress_bar=false", f"out={tmp_path}/run"])

    def resume(content):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        torch.save(content, directory.copy(tmp_path / "run") / "last.ckpt")
        assert launch(config)["results"]["steps"] == 2

    content = torch.load(directory / "last.ckpt", weights_only=True)
    content["model"] = {}  # resuming does not read it
    accepted = find_accepted_damage(content, 2, resume, (MISSING, "text"))
    assert not accepted & {
        "global_step",
        "state_dict",
        "optimizer_states",
        "optimizer_states.0",
        "loops.fit_loop",
    }


@pytest.mark.parametrize(("name", "required"), [("run.json", "inputs"), ("report.json", "summary.tables")])
def test_a_damaged_record_is_refused(paused_run, tmp_path, monkeypatch, name, required):
    monkeypatch.setattr("gramrun.comparison.seed_figure", lambda curves: None)  # drawing is slow
    monkeypatch.setattr("gramrun.comparison.Page", lambda **fields: None)
    _, recipe, directory = paused_run
    out = directory.copy(tmp_path / "run")
    run("train", *recipe, f"out={out}")
    sweep = ["job=sweep", f"runs={out}", "decode=propagate", "splits=held_out", "overwrite=true"]
    configs = (
        compose("evaluate", [*sweep, f"out={tmp_path}/table"]),
        compose("train", [*recipe, f"out={out}"]),
    )

    def use(content):
        (out / name).write_text(json.dumps(content))
        for config in configs:
            launch(config)

    accepted = find_accepted_damage(json.loads((out / name).read_text()), 2, use)
    assert not accepted & {"format_version", "config", "config.seed", required}
