"""The example of docs/operators.md, and the mistakes that a user might make in it."""

import re
import shlex
import sys

import pytest
import torch
from sudoku_support import answer_rows, same_weights, weights
from support import ROOT, run, run_script
from torch.utils.flop_counter import FlopCounterMode

from gram.decode.engine import Engine
from gram.decode.trajectories import Greedy
from gram.model import load_model
from gram.operators.grid.repair_figure import draw_repair
from gram.puzzles.solver import generate
from gramrun.checkpoint import load_checkpoint, save_checkpoint
from gramrun.errors import UserError

PAGE = (ROOT / "docs/operators.md").read_text()
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
TRAIN, EVALUATE = (shlex.split(line)[2:] for line in re.findall("^python .*", PAGE, re.MULTILINE))
SMALL = ["data.size=4", "compile=false", "trainer.precision=32-true", "threads=1"]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(source, *overrides):
        (tmp_path / "cell_gru.py").write_text(source)
        return run("train", *TRAIN, *SMALL, "trainer.max_steps=2", *overrides)

    return call


def test_the_example_learns_and_is_evaluated(train, tmp_path):
    train(EXAMPLE, "trainer.max_steps=400")
    assert run_script("evaluate", *EVALUATE, "limit=50", "splits=held_out", "out=scores").returncode == 0
    assert sum(row["status"] == "solved" for row in answer_rows(tmp_path / "scores")) > 35
    refused = run_script("evaluate", EVALUATE[0], "out=refused")
    assert refused.returncode == 1 and "give its Python file as operator_file=" in refused.stderr


def test_files_that_share_a_name_do_not_share_a_class(train, tmp_path):
    for out, source in (("a", EXAMPLE), ("b", EXAMPLE.replace(".relu()", ".tanh()")), ("again", EXAMPLE)):
        train(source, f"out=runs/{out}")
    same = [same_weights("runs/a/model.ckpt", f"runs/{out}/model.ckpt") for out in ("b", "again")]
    assert same == [False, True]
    with pytest.raises(UserError, match="different operator files"):
        run("evaluate", "job=sweep", "runs=runs", "operator_file=cell_gru.py", "out=table")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("settings: CellGRUSettings", "settings", "annotate `settings`"),
        (', name="cell_gru"', "", "line 13: .*name the operator"),
        ('"cell_gru"', '"mixer"', "taken by a built-in"),
        ("def think", "def thnk", "needs a method named think"),
        ("outputs[..., :-1]", "outputs", r"must return logits of shape \[1, 4, 4, 4\]"),
        ("import torch", "import torhc", "line 1: ModuleNotFoundError"),
    ],
)
def test_a_mistake_names_its_fix(train, right, wrong, message):
    with pytest.raises(UserError, match=message):
        train(EXAMPLE.replace(right, wrong))


def test_a_checkpoint_cannot_cause_an_import(tmp_path):
    content = {"model": load_model().export()}
    content["model"]["operator"]["name"] = "this.Operator"
    save_checkpoint(tmp_path / "model.ckpt", "sudoku", content)
    assert load_checkpoint(tmp_path / "model.ckpt", "sudoku")["format_version"] == 2
    with pytest.raises(UserError, match=r"no operator named this\.Operator"):
        load_model(tmp_path / "model.ckpt")
    assert "this" not in sys.modules


def test_an_edited_file_is_refused_unless_the_change_is_intended(train, tmp_path):
    train(EXAMPLE)
    (tmp_path / "runs/gru/model.ckpt").copy(tmp_path / "moved.ckpt")
    (tmp_path / "cell_gru.py").write_text(EXAMPLE.replace(".relu()", ".tanh()"))  # the same length
    options = ["operator_file=cell_gru.py", "limit=2", "decode.steps=2", "overwrite=true", "out=scores"]
    for job in (["model=moved.ckpt"], ["job=sweep", "runs=runs"]):
        with pytest.raises(UserError, match=r"not the one that this model was trained with"):
            run("evaluate", *job, *options)
        assert run("evaluate", *job, *options, "allow_changed_operator=true")["results"]
    with pytest.raises(UserError, match="allow_changed_operator"):
        load_model("moved.ckpt")


STOCHASTIC = EXAMPLE.replace(
    "self.embed = nn.Linear(8 * size, settings.width)",
    "self.embed = nn.Sequential(nn.Linear(8 * size, settings.width), nn.BatchNorm2d(size), nn.Dropout(0.3))",
)


def test_only_training_steps_run_in_training_mode(train):
    train(STOCHASTIC, "trainer.max_steps=4", "trainer.val_check_interval=2", "window.steps=3")
    stored = weights("runs/gru/last.ckpt")
    assert stored["embed.1.num_batches_tracked"] == 4 * 3

    operator = load_model("runs/gru/last.ckpt").operator
    assert not operator.training
    puzzles = generate(20, seed=0, size=4)
    expected = Greedy(steps=3).decode(Engine(operator), puzzles).answers
    engine = Engine(operator.train())
    operator.update.eval()
    assert (Greedy(steps=3).decode(engine, puzzles).answers == expected).all()
    engine.runner.step(engine.runner.create_blank_carry(2, 4))
    engine.runner.count_grid_flops(4)
    draw_repair(operator, operator.convert_array(puzzles), "4x4")
    torch.testing.assert_close(operator.cpu().state_dict(), stored, atol=0, rtol=0)
    assert operator.embed[2].training and not operator.update.training


def test_flops_are_those_that_torch_counts(train):
    train(STOCHASTIC)
    for operator in (load_model().operator, load_model("runs/gru/model.ckpt").operator):
        engine = Engine(operator, accelerator="cpu", precision="32-true")
        with FlopCounterMode(display=False) as counter:
            engine.runner.step(engine.runner.create_blank_carry(1, operator.size))
        assert engine.runner.count_grid_flops(operator.size) == counter.get_total_flops() > 0


def test_training_with_dropout_repeats_exactly(train):
    for name in "ab":
        torch.manual_seed(ord(name))
        train(STOCHASTIC, f"out={name}")
    assert same_weights("a/last.ckpt", "b/last.ckpt")


def test_an_operator_file_that_imports_its_class_is_hashed_too(train, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "imported_operators.py").write_text(EXAMPLE)
    train("import imported_operators\n")
    job = [
        "model=runs/gru/model.ckpt",
        "operator_file=cell_gru.py",
        "limit=1",
        "decode=greedy",
        "decode.steps=1",
    ]
    assert run("evaluate", *job, "out=same")["results"]
    (tmp_path / "cell_gru.py").write_text("import imported_operators  # edited\n")
    with pytest.raises(UserError, match="not the one that this model was trained with"):
        run("evaluate", *job, "out=edited")
