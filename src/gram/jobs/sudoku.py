"""The entry point of `job=sudoku`, which has built-in splits and shipped models of its own."""

import functools
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from gram.decode.trajectory import Trajectory
from gram.evaluation.settings import NamedSet, ScoringSettings
from gram.evaluation.source import Source
from gram.evaluation.summary import summarize_scores
from gram.model import GENERAL_MODEL, REGENERATION_MODEL, SHIPPED_MODEL, Model
from gram.operators import Operator
from gram.operators.grid.repair_figure import draw_repair
from gram.problems.sudoku import Rules, Sudoku
from gram.puzzles.grids import MAX_SIZE
from gram.puzzles.splits import BUILT_IN_PREFIX, ROLES, Role, SplitChoice, SplitFiles
from gramrun.errors import UserError
from gramrun.report import Outcome
from gramrun.run import Run
from gramrun.settings import InputPath, OneOrMore, Settings

_SUDOKU_MODEL_SIZES = {4, 9}  # of standard Sudoku, at which a model that learned it alone is the default


class SplitOverrides(Settings):
    """`SplitFiles`, with None for what follows the model."""

    train: SplitChoice | None
    validation: SplitChoice | None
    held_out: SplitChoice | None
    weak_ood: SplitChoice | None
    target_ood: SplitChoice | None
    size: int | None = Field(None, ge=4, le=MAX_SIZE)
    boxes: bool | None = None


@dataclass(frozen=True)
class _Plan:
    model_path: Path | None  # if the decoder uses a model
    model: Model | None
    kind: Sudoku
    sets: list[NamedSet]
    notes: list[str]


class SudokuJobSettings(ScoringSettings):
    former_tasks = ("gram.evaluation.task.evaluate",)
    # The hashes of the inputs say which splits were read.
    incidental = (*ScoringSettings.incidental, *(f"data.{role}" for role in ROLES))

    model: InputPath | None
    rules: Rules | None = None
    splits: OneOrMore[Role]
    data: SplitOverrides

    @functools.cached_property
    def plan(self) -> _Plan:
        model = self.load_model(self.model) if self.model else None
        kind = self._choose_kind(model)
        sets, notes = (self.list_file_sets(), []) if self.puzzles else self._list_splits(model, kind)
        if not self.decode.uses_model:
            return _Plan(None, None, kind, sets, notes)
        if model:
            return _Plan(self.model, model, kind, sets, notes)
        sizes = {next(kind.read(path, 1)).shape[0] if path else kind.size for _, path in sets}
        path = REGENERATION_MODEL if isinstance(self.decode, Trajectory) else SHIPPED_MODEL
        if kind.rules != "standard" or not sizes <= _SUDOKU_MODEL_SIZES:
            path = GENERAL_MODEL
        return _Plan(path, self.load_model(path), kind, sets, notes)

    def _choose_kind(self, model: Model | None) -> Sudoku:
        """The rules and the size that the user gave, or else those that the model learned."""
        learned = (
            Sudoku.model_validate(model.kind) if model and model.kind.get("name") == "sudoku" else Sudoku()
        )
        rules = self.rules or learned.rules
        if self.data.boxes is not None and self.data.boxes == (rules == "latin"):
            if self.rules:
                raise UserError(f"rules={rules} contradicts data.boxes. Leave data.boxes at null.")
            rules = "standard" if self.data.boxes else "latin"
        record = model and model.training_record
        return Sudoku(rules=rules, size=self.data.size or (record and record.splits.size) or learned.size)

    def _list_splits(self, model: Model | None, kind: Sudoku) -> tuple[list[NamedSet], list[str]]:
        """A split's name means the data that it meant in the model's training run."""
        record = model and model.training_record
        choices, names, notes = {role: BUILT_IN_PREFIX + role for role in ROLES}, {}, []
        for role in self.splits:
            if choice := getattr(self.data, role):
                choices[role] = choice
            elif record and not self.data.size and record.is_unchanged(role):
                choices[role] = getattr(record.splits, role)
            elif record and record.splits.is_file(role):
                names[str(role)] = choices[role]
                if not self.data.size:
                    path = record.splits.file(role)
                    notes.append(f"{path}, the model's {role} set, has gone or changed, and is not scored.")
        data = SplitFiles.model_validate(choices | {"size": kind.size, "boxes": kind.rules != "latin"})
        if kind.rules == "diagonal":  # it has no built-in splits, and so one generated set
            files: list[NamedSet] = [(role, data.file(role)) for role in self.splits if data.is_file(role)]
            return files or [("held_out", None)], notes
        return [(names.get(role, role), path) for role, path in data.files(self.splits).items()], notes

    def inputs(self) -> list[Path]:
        files = [self.plan.kind.get_input(path) for _, path in self.plan.sets if path]
        return list(filter(None, [self.plan.model_path, *files, self.operator_file]))


def evaluate(settings: SudokuJobSettings, run: Run) -> Outcome:
    plan = settings.plan
    sources = [Source.load(name, plan.kind, path, settings.limit) for name, path in plan.sets]
    scorer, scores = settings.score_model(plan.model, sources, run)
    if not run.team.leads:
        return Outcome(results={})
    operator, source = plan.model and plan.model.operator, sources[0]
    figures = (
        [draw_repair(operator, source.iterate_problems(), source.name)]
        if isinstance(operator, Operator)
        else []
    )
    return summarize_scores(scorer, scores, plan.notes, figures)
