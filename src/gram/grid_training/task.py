"""The entry point of the Sudoku experiments."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from gram.evaluation.repeats import Repeats, compute_effective_count
from gram.grid_training.dataset import PuzzleDataset
from gram.grid_training.distillation import PseudoLabelDataset
from gram.grid_training.module import SudokuModule
from gram.grid_training.settings import SudokuSettings
from gram.model import Model
from gram.operators import Operator
from gram.operators.base import evaluation_mode
from gram.operators.registry import build_operator
from gram.puzzles.fingerprint import fingerprints, hash_clues
from gram.puzzles.gold import attach_unique_answers, check_answers, find_gold_answers
from gram.puzzles.puzzle_set import PuzzleSet
from gram.puzzles.reader import read_puzzles, stream_puzzles
from gram.puzzles.splits import FEW_CLASSES_MAX_SIZE
from gram.training_record import TrainingRecord
from gramrun.compilation import describe_compilation
from gramrun.intervals import wilson
from gramrun.report import Outcome, Table
from gramrun.run import Run
from gramrun.training import fit

_ALWAYS_KEPT = 10_000  # training puzzles; beyond that, only as many as the run could draw
_SELECTION_SAMPLE_FACTOR = 8  # on a sample that suffices for a curve, noise outweighs the last steps' gain


def train(settings: SudokuSettings, run: Run) -> Outcome:
    files = settings.files()
    puzzles, rows_in_file = _load_training_puzzles(files.pop("train"), settings, run.team.size)
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        operator = build_operator(settings.operator, size=puzzles.size, boxes=puzzles.boxes)
    assert isinstance(operator, Operator)
    with evaluation_mode(operator):  # a fault shows plainly, uncompiled
        operator.step(operator.init(torch.tensor(puzzles.grids[:1]).long()))
    trained_on = np.unique(fingerprints(puzzles.grids, puzzles.boxes))
    record = TrainingRecord.from_run(settings.data, run.inputs)
    model = Model(operator, trained_on, settings.damage.guess > 0, record)

    sample = puzzles[: settings.validation.puzzles]
    splits, notes = {"train": sample[~_find_repeats(sample).is_duplicate]}, []
    if rows_in_file > len(puzzles):
        notes.append(
            f"Trained on a seeded sample of {len(puzzles):,} of the file's {rows_in_file:,} puzzles."
        )
    for role, path in files.items():
        sample_size = settings.validation.puzzles * (_SELECTION_SAMPLE_FACTOR if role == "validation" else 1)
        sample, left_out = _load_unseen_sample(path, sample_size, model, operator)
        if role == "validation":  # it selects the model
            is_test = _find_test_puzzles(sample, {files[other] for other in files if other != role})
            sample = sample[~is_test]
            if is_test.any():
                notes.append(f"validation: left out {is_test.sum()} that are also in a test split.")
        if len(sample):
            splits[role] = sample
        if left_out:
            notes.append(
                f"{role}: left out {left_out} that are duplicates, training puzzles, full or not known "
                "solvable."
            )

    distill = settings.distill
    dataset = (
        PseudoLabelDataset(puzzles.grids, distill)
        if distill
        else PuzzleDataset(puzzles.grids, puzzles.answers)
    )
    module = SudokuModule(settings, model, dataset, splits)
    best_step = fit(module, settings, run)
    if isinstance(dataset, PseudoLabelDataset):
        found = dataset.found
        notes.append(
            f"Search verified {int(found.sum()):,} paths, for {int((found > 0).sum()):,} of the puzzles."
        )
    return _summarize_training(module, best_step, len(puzzles), notes)


def _find_test_puzzles(puzzles: PuzzleSet, test_files: Iterable[Path]) -> NDArray[np.bool_]:
    """Which of `puzzles` occur anywhere in these files."""
    clue_hashes, found = hash_clues(puzzles.grids), np.zeros(len(puzzles), bool)
    for path in test_files:
        for chunk in stream_puzzles(path, boxes=puzzles.boxes):
            found |= np.isin(clue_hashes, hash_clues(chunk.grids))
    return found


def _find_repeats(puzzles: PuzzleSet) -> Repeats:
    hashes = hash_clues(puzzles.grids)
    has_few_classes = puzzles.size <= FEW_CLASSES_MAX_SIZE
    return Repeats.from_hashes(
        hashes, hashes if has_few_classes else fingerprints(puzzles.grids, puzzles.boxes)
    )


def _load_training_puzzles(path: Path, settings: SudokuSettings, ranks: int) -> tuple[PuzzleSet, int]:
    puzzles = read_puzzles(path, boxes=settings.boxes)
    draws = settings.trainer.max_steps * settings.window.batch * ranks
    count, sample_size = len(puzzles), max(_ALWAYS_KEPT, draws)
    if count > sample_size:
        puzzles = puzzles[
            np.sort(np.random.default_rng(settings.seed).choice(count, sample_size, replace=False))
        ]
    return attach_unique_answers(puzzles), count


def _load_unseen_sample(path: Path, limit: int, model: Model, operator: Operator) -> tuple[PuzzleSet, int]:
    puzzles = read_puzzles(path, limit, boxes=operator.boxes)
    operator.require_size(puzzles.size, str(path))
    check_answers(puzzles)
    gold = find_gold_answers(puzzles)
    usable = (
        (gold.counts > 0)
        & ~puzzles.grids.all(axis=(1, 2))
        & ~model.has_fingerprints(fingerprints(puzzles.grids, puzzles.boxes))
    )
    usable &= ~_find_repeats(puzzles).is_duplicate
    return replace(puzzles, answers=gold.grids)[usable], int((~usable).sum())


def _summarize_training(module: SudokuModule, best_step: int, puzzles: int, notes: list[str]) -> Outcome:
    metrics = module.measure(best_step)
    splits, rows = {}, []
    for name, sample in module.splits.items():
        loss, cell = metrics[f"{name}/loss"], metrics[f"{name}/cell"]
        effective_count = compute_effective_count(len(sample), int(_find_repeats(sample).class_sizes.sum()))
        exact = wilson(metrics[f"{name}/exact"], effective_count)
        splits[name] = {"loss": loss, "cell_accuracy": cell, "exact_accuracy": asdict(exact)}
        rows.append([name, str(len(sample)), f"{loss:.3f}", f"{cell:.3f}", str(exact)])
    results = {
        "steps": module.global_step,
        "best_step": best_step,
        "selection_split": module.selection_split,
        "parameters": sum(weight.numel() for weight in module.operator.parameters()),
        "training_puzzles": puzzles,
        "compiled": module.step_function.is_compiled,
        "precision": module.trainer.precision,
        "splits": splits,
        "cell_gap": metrics.get("cell_gap"),
    }
    title = f"A sample of each split after {module.settings.validation.steps} greedy steps"
    summary = [
        f"{results['parameters']:,} parameters, {module.global_step:,} updates on {puzzles:,} puzzles.",
        f"model.ckpt and this table are of step {best_step:,}, the best on {module.selection_split}.",
        f"Ran on {module.trainer.strategy.root_device.type} at precision {module.trainer.precision}, "
        f"{describe_compilation(module.settings.compile, module.step_function)}.",
        *(f"{name}: a sample of {sample.source}" for name, sample in module.splits.items()),
    ]
    return Outcome(
        results=results,
        tables=[Table(title, ["Split", "Puzzles", "Loss", "Cell", "Exact"], rows)],
        notes=[*summary, *notes],
    )
