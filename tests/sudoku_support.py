"""Small puzzle files and a small operator, so that a test trains in a moment."""

import csv

import torch

from gram.operators import Equivariant, EquivariantSettings
from gram.puzzles.grids import to_text
from gram.puzzles.solver import generate
from gram.puzzles.splits import ROLES


def random_operator(seed=0, boxes=True, **settings):
    torch.manual_seed(seed)
    settings = EquivariantSettings(**{"width": 8, "hidden": 8, "rounds": 1, "triads": True} | settings)
    operator = Equivariant(settings, boxes=boxes)
    torch.nn.init.normal_(operator.alarm)
    return operator


def write_puzzles(path, puzzles):
    path.write_text("".join(f"{text}\n" for text in to_text(puzzles)))
    return path


def tiny_training(folder):
    """Overrides for a short uncompiled run on 4x4 puzzles, whose files it writes into `folder`."""
    files = [
        f"data.{role}={write_puzzles(folder / f'{role}.txt', generate(8, seed=seed, size=4))}"
        for seed, role in enumerate(ROLES)
    ]
    return [
        "experiment=sudoku_quick",
        *files,
        *("operator.width=8", "operator.hidden=8", "window.steps=4", "window.batch=4", "validation.steps=4"),
        *("trainer.max_steps=12", "trainer.val_check_interval=6", "trainer.precision=32-true"),
        *("trainer.accelerator=cpu", "compile=false", "threads=1"),
    ]


def answer_rows(folder):
    with (folder / "answers.csv").open() as file:
        return list(csv.DictReader(file))


def weights(path):
    return torch.load(path, weights_only=True)["model"]["weights"]


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
