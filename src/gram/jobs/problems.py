"""The entry point of `job=constraints`, `job=queens`, `job=colouring` and users' own kinds."""

from pathlib import Path

from gram.evaluation.settings import ScoringSettings
from gram.evaluation.source import Source
from gram.evaluation.summary import summarize_scores
from gram.model import GENERAL_MODEL
from gram.problems.registry import KindSettings
from gramrun.report import Outcome
from gramrun.run import Run
from gramrun.settings import InputPath


class ProblemJobSettings(KindSettings, ScoringSettings):
    model: InputPath | None

    @property
    def model_path(self) -> Path | None:
        return (self.model or GENERAL_MODEL) if self.decode.uses_model else None

    def inputs(self) -> list[Path]:
        files = [
            self.model_path,
            *map(self.kind.get_input, self.puzzles or ()),
            self.operator_file,
            self.kind_file,
        ]
        return list(filter(None, files))


def evaluate(settings: ProblemJobSettings, run: Run) -> Outcome:
    model = settings.load_model(settings.model_path) if settings.model_path else None
    sets = settings.list_file_sets() or [("held_out", None)]
    sources = [Source.load(name, settings.kind, path, settings.limit) for name, path in sets]
    scorer, scores = settings.score_model(model, sources, run)
    return summarize_scores(scorer, scores) if run.team.leads else Outcome(results={})
