"""What `job=sweep` scores each checkpoint on, checked against the files that its run read."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gram.evaluation.settings import NamedSet, ScoringSettings
from gram.model import Model
from gram.operators import Operator
from gram.problems.kind import ProblemKind
from gram.problems.registry import get_kind_class
from gram.puzzles.splits import Role
from gramrun.errors import UserError
from gramrun.files import sha256
from gramrun.trials import Trial


@dataclass(frozen=True)
class Plan:
    checkpoint: Path
    model: Model
    kind: ProblemKind
    sets: list[NamedSet]
    train: Path | None  # unless it has gone or changed


def plan_scoring(
    settings: ScoringSettings, splits: Sequence[Role], trials: Sequence[Trial], checkpoint_name: str
) -> list[Plan | None]:
    """None for a run of another kind, whose report speaks for it."""
    files = [trial.config.get("operator_file") for trial in trials]
    hashes = {trial.inputs.get(str(file)) for trial, file in zip(trials, files, strict=True) if file}
    if len(hashes) > 1 and not settings.allow_changed_operator:
        raise UserError(
            "these runs were trained with different operator files, and operator_file= takes one. "
            "Score the runs of each file apart or, if one file serves all, set allow_changed_operator=true."
        )
    hash_file = functools.cache(sha256)  # the runs share their files
    return _disambiguate_sets(
        [_plan_trial(settings, splits, trial, checkpoint_name, hash_file) for trial in trials]
    )


def _plan_trial(
    settings: ScoringSettings,
    splits: Sequence[Role],
    trial: Trial,
    checkpoint_name: str,
    hash_file: Callable[[Path], str],
) -> Plan | None:
    if "operator" not in trial.config:
        if settings.puzzles:
            raise UserError(f"puzzles= needs solver checkpoints, and {trial.folder} holds another run.")
        return None
    checkpoint = trial.folder / checkpoint_name
    model = settings.load_model(checkpoint)
    kind, operator = get_kind_class(model.kind["name"]).model_validate(model.kind), model.operator
    if not isinstance(operator, Operator):
        return Plan(checkpoint, model, kind, settings.list_file_sets() or [("held_out", None)], None)
    if not (record := model.training_record):
        raise UserError(f"{checkpoint} was not written by the run in its directory. Move it out of runs=.")
    data = record.splits.for_task(operator.size, operator.boxes)
    for role in () if settings.puzzles else splits:
        if not record.is_unchanged(role, hash_file):
            raise UserError(
                f"{data.file(role)}, the {role} set of {trial.name}, has gone or changed. "
                "Name files with puzzles=."
            )
    train = data.file("train") if record.is_unchanged("train", hash_file) else None
    return Plan(checkpoint, model, kind, settings.list_file_sets() or list(data.files(splits).items()), train)


def _disambiguate_sets(plans: list[Plan | None]) -> list[Plan | None]:
    """Where the runs have different problems under one name, the name gets their origin."""

    def describe_origin(plan: Plan, path: Path | None) -> str:
        return str(path or plan.kind)

    origins = defaultdict(set)
    for plan in filter(None, plans):
        for name, path in plan.sets:
            origins[name].add(describe_origin(plan, path))

    def rename_sets(plan: Plan) -> Plan:
        sets = [
            (name if len(origins[name]) == 1 else f"{name} ({describe_origin(plan, path)})", path)
            for name, path in plan.sets
        ]
        return replace(plan, sets=sets)

    return [plan and rename_sets(plan) for plan in plans]
