"""One graph for each step, and when `compile=auto` compiles."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from sudoku_support import answer_rows, random_operator, tiny_training, weights, write_puzzles
from support import run, run_script

from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.decode.trajectories import Greedy
from gram.evaluation import workload
from gram.evaluation.source import Source
from gram.model import load_model
from gram.problems.sudoku import Sudoku
from gram.puzzles.solver import generate

needs_compiler = pytest.mark.skipif(
    not (shutil.which("g++") and shutil.which("openssl")), reason="needs g++ and openssl"
)
GUESSES = ["damage.guess=0.8", "damage.guess_every=1", "damage.augment=true"]
OPERATORS = {
    "equivariant": ["operator.observation=candidates"],
    "latin": ["data.boxes=false"],
    "mixer": ["operator=mixer", "operator.cell_hidden=8", "operator.noise=0.1", "operator.cycles=2"],
    "energy": ["loss.objective=energy"],
}


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that Dynamo captures. A graph break is an error, and Inductor is left out."""
    captured, real_compile = [], torch.compile

    def capture(graph, example_inputs):
        captured.append(graph)
        return graph.forward

    def compile_strictly(function, options, **arguments):
        return real_compile(function, backend=capture, fullgraph=True, **arguments)

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", compile_strictly)
    yield captured
    torch.compiler.reset()


@pytest.mark.parametrize("operator", OPERATORS)
def test_training_and_validation_steps_are_one_graph_each(graphs, tmp_path, operator):
    recipe = [*tiny_training(tmp_path), *GUESSES, *OPERATORS[operator], "trainer.max_steps=3"]
    if operator == "latin":
        for index, path in enumerate(sorted(tmp_path.glob("*.txt"))):
            write_puzzles(path, generate(8, seed=index, size=4, boxes=False))
    assert run("train", *recipe, "compile=true", f"out={tmp_path}/run")["results"]["compiled"]
    assert len(graphs) == 2


def test_the_shipped_model_is_one_graph_at_every_batch_size(graphs):
    decoded = Backtrack().decode(Engine(load_model().operator, compile=True), generate(21, seed=0))
    assert decoded.solved.all() and len(graphs) == 1


def test_a_worker_thread_compiles_more_than_eight_architectures(graphs):
    with ThreadPoolExecutor(1) as worker:
        for width in range(2, 12):
            engine = Engine(random_operator(width=width, triads=False, observation="none"), compile=True)
            worker.submit(engine.runner.step, engine.runner.create_blank_carry(2, 4)).result()
    assert len(graphs) == 10


@pytest.mark.parametrize(("fraction", "expected"), [(0.5, True), (2, False)])
def test_the_pilot_run_estimates_the_work_within_a_factor_of_two(tmp_path, monkeypatch, fraction, expected):
    engine, decoder, puzzles = Engine(load_model().operator), Greedy(steps=12), generate(160, seed=2)
    flops = decoder.decode(engine, puzzles).steps.sum() * engine.runner.count_grid_flops(9)
    monkeypatch.setattr(workload, "BREAK_EVEN_FLOPS", fraction * flops)
    source = Source.load("set", Sudoku(), write_puzzles(tmp_path / "set.txt", puzzles), None)
    assert workload.should_compile(engine, decoder, [source], seed=0) == expected


def test_auto_compiles_only_past_the_break_even(graphs, tmp_path, monkeypatch):
    job = ["limit=16", "splits=weak_ood", "decode.steps=600", "overwrite=true", f"out={tmp_path}/scores"]
    training = [*tiny_training(tmp_path), "compile=auto", "overwrite=true", f"out={tmp_path}/run"]
    for report in (run("evaluate", *job), run("train", *training)):
        assert any("too little work to repay compiling" in note for note in report["summary"]["notes"])
    assert not graphs
    for module in ("gram.evaluation.workload", "gram.grid_training.module"):
        monkeypatch.setattr(f"{module}.BREAK_EVEN_FLOPS", 1e6)
    assert run("evaluate", *job)["results"]["engine"]["compiled"]
    assert run("train", *training)["results"]["compiled"]


@needs_compiler
def test_compiled_training_matches_eager_and_exits_silently(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.max_steps=3", *GUESSES]
    eager = run("train", *recipe, f"out={tmp_path}/eager")["results"]
    done = run_script("train", *recipe, "compile=true", f"out={tmp_path}/compiled")
    assert done.returncode == 0 and "32-true, compiled." in done.stdout and "nanobind" not in done.stderr
    compiled = run("train", *recipe, "compile=true", f"out={tmp_path}/compiled")["results"]
    torch.testing.assert_close(
        *(weights(tmp_path / name / "model.ckpt") for name in ("compiled", "eager")), atol=2e-4, rtol=0
    )
    assert compiled["splits"]["train"]["loss"] == pytest.approx(eager["splits"]["train"]["loss"], rel=0.02)


@pytest.fixture
def old_compiler(tmp_path):
    """A fresh interpreter's environment, in which g++ refuses the language standard."""
    script = tmp_path / "g++"
    script.write_text(
        '#!/bin/sh\ncase "$*" in --version|-v) echo "g++ (GCC) 4.8.5";;\n'
        '*) echo "g++: error: unrecognized option -std=c++20" >&2; exit 1;; esac\n'
    )
    script.chmod(0o755)
    return os.environ | {"CXX": str(script), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}


def test_auto_runs_uncompiled_and_says_so_when_inductor_cannot_build(old_compiler, tmp_path):
    job = ["data.size=4", "splits=held_out", "limit=32", "accelerator=cpu"]
    program = "from gram.evaluation import workload; workload.BREAK_EVEN_FLOPS = 1; import gramrun.cli"
    line = [sys.executable, "-c", f"{program}; gramrun.cli.evaluate()", *job, f"out={tmp_path}/auto"]
    done = subprocess.run(line, env=old_compiler, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert "uncompiled: Inductor cannot build (error: unrecognized option -std=c++20)" in done.stdout
    run("evaluate", *job, "compile=false", f"out={tmp_path}/eager")
    assert answer_rows(tmp_path / "auto") == answer_rows(tmp_path / "eager")


def test_compile_true_names_the_cause_when_inductor_cannot_build(old_compiler, tmp_path):
    done = run_script(
        "train", *tiny_training(tmp_path), "compile=true", f"out={tmp_path}/run", env=old_compiler
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Error: compile=true, and Inductor cannot build (error: unrecognized option" in done.stderr
