"""The entry point of the experiments that train the cavity operator."""

from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np
import torch

from gram.model import Model
from gram.operators import CavityOperator
from gram.problems.exact import solve_exactly
from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem
from gram.training.episodes import TrainingProblem
from gram.training.module import CavityModule
from gram.training.settings import ProblemTrainingSettings
from gramrun.console import say
from gramrun.errors import UserError
from gramrun.intervals import wilson
from gramrun.report import Outcome, Table
from gramrun.run import Run
from gramrun.training import fit

_UNIQUENESS_NODE_LIMIT = 20_000
_VALIDATION_FRACTION = 0.1  # of the training file, where there is no validation file
_TRAINING_SAMPLE_DIVISOR = 4  # the sample of `train` only shows overfitting, and can be smaller


def train_on_problems(settings: ProblemTrainingSettings, run: Run) -> Outcome:
    kind, notes = settings.kind, list[str]()
    problems, validation = _load_problems(settings, notes)
    plain = [item.problem for item in problems]
    trained_on = np.unique(
        [*_compute_fingerprints(kind, plain), *(problem.content_hash for problem in plain)]
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        operator = CavityOperator(settings.operator)
    model = Model(
        operator,
        trained_on,
        settings.regeneration is None,
        kind=kind.configure_for(plain[0]).model_dump(mode="json"),
    )

    is_seen = model.has_fingerprints(_compute_fingerprints(kind, validation))
    if is_seen.any():
        notes.append(f"validation: left out {is_seen.sum()} that are training problems.")
    splits = {
        "train": plain[: max(1, settings.validation.puzzles // _TRAINING_SAMPLE_DIVISOR)],
        "validation": [problem for problem, seen in zip(validation, is_seen, strict=True) if not seen],
    }
    module = CavityModule(settings, model, problems, {name: split for name, split in splits.items() if split})
    return _summarize_training(module, fit(module, settings, run), notes)


def _load_problems(
    settings: ProblemTrainingSettings, notes: list[str]
) -> tuple[list[TrainingProblem], list[Problem]]:
    kind, data, validation_count = settings.kind, settings.data, settings.validation.puzzles
    if not data.train:
        say(f"Generating {data.limit:,} {kind.name} problems.")
    candidates = (
        kind.read_problems(kind.get_file(data.train), data.limit)
        if data.train
        else kind.generate_problems(data.limit, "train")
    )
    problems = _label_problems(candidates, "train", notes)
    if not problems:
        raise UserError(f"{data.train} has no problem with a free variable and a solution that search finds.")
    if data.validation:
        validation = _label_problems(
            kind.read_problems(kind.get_file(data.validation), validation_count), "validation", notes
        )
    elif data.train:
        order = np.random.default_rng(0).permutation(len(problems)).tolist()
        count = min(validation_count, int(_VALIDATION_FRACTION * len(problems)))
        validation, problems = (
            [problems[index] for index in part] for part in (order[:count], order[count:])
        )
    else:
        validation = _label_problems(
            kind.generate_problems(validation_count, "validation"), "validation", notes
        )
    return problems, [item.problem for item in validation]


def _label_problems(problems: Iterable[Problem], split: str, notes: list[str]) -> list[TrainingProblem]:
    """The distinct problems that have something to solve and a known solution. None needs a gold answer."""
    labelled: dict[int, TrainingProblem] = {}
    total = 0
    for total, problem in enumerate(problems, 1):  # noqa: B007
        if problem.free_count and problem.content_hash not in labelled:
            result = solve_exactly(problem, 2, _UNIQUENESS_NODE_LIMIT)
            if problem.answer is None and not result.solution_count:
                result = solve_exactly(problem, 2)
            answer = next(iter(result.solutions), problem.answer)
            if answer is not None and not result.is_unsatisfiable:
                is_unique = result.solution_count == 1 and not result.is_truncated
                labelled[problem.content_hash] = TrainingProblem(replace(problem, answer=answer), is_unique)
    if total > len(labelled):
        notes.append(
            f"{split}: left out {total - len(labelled)} that are duplicates, complete or not known solvable."
        )
    return list(labelled.values())


def _compute_fingerprints(kind: ProblemKind, problems: list[Problem]) -> np.ndarray:
    return kind.compute_fingerprints(problems) if problems else np.zeros(0, np.int64)


def _summarize_training(module: CavityModule, best_step: int, notes: list[str]) -> Outcome:
    metrics, splits, rows = module.measure(best_step), {}, []
    for name, problems in module.splits.items():
        exact, mean_steps = wilson(metrics[f"{name}/exact"], len(problems)), metrics[f"{name}/steps"]
        splits[name] = {"exact_accuracy": asdict(exact), "mean_steps": mean_steps}
        rows.append([name, str(len(problems)), str(exact), f"{mean_steps:.1f}"])
    parameter_count = sum(weight.numel() for weight in module.operator.parameters())
    results = {
        "steps": module.global_step,
        "best_step": best_step,
        "selection_split": module.selection_split,
        "parameters": parameter_count,
        "training_puzzles": len(module.problems),
        "splits": splits,
    }
    data = module.settings.data
    summary = [
        f"{parameter_count:,} parameters, {module.global_step:,} updates on {len(module.problems):,} "
        f"problems {f'of {data.train}' if data.train else 'that were generated'}.",
        f"model.ckpt and this table are of step {best_step:,}, the best on {module.selection_split}.",
        f"Ran on {module.trainer.strategy.root_device.type} at precision 32-true, uncompiled.",
    ]
    decoder = module.decoder
    title = f"A sample of each split, with decode={decoder.name} and at most {decoder.steps} steps"
    return Outcome(
        results=results,
        tables=[Table(title, ["Split", "Problems", "Exact", "Steps"], rows)],
        notes=[*summary, *notes],
    )
