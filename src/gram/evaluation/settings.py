"""The settings that every solver job shares, and the scorer that follows from them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from gram.decode.engine import Engine
from gram.decode.selection import MAX_SOLUTIONS, AnyDecoder, select_decoder
from gram.evaluation.answers import ANSWERS_FILE, SOLUTIONS_FILE
from gram.evaluation.scores import SetScore
from gram.evaluation.scoring import Scorer
from gram.evaluation.source import Source
from gram.evaluation.workload import should_compile
from gram.model import Model, load_model
from gram.operators.registry import OperatorFile
from gramrun.compilation import Compile
from gramrun.hardware import Accelerator, Precision, choose_layout
from gramrun.run import Run
from gramrun.settings import Count, DeviceCount, InputPath, NodeCount, OneOrMore, TaskSettings
from gramrun.team import Layout, Team

type NamedSet = tuple[str, Path | None]  # None stands for generated problems


class ScoringSettings(TaskSettings):
    incidental: ClassVar[tuple[str, ...]] = ("devices", "num_nodes", "allow_changed_operator")

    puzzles: OneOrMore[InputPath] | None
    limit: Count | None
    solutions: int = Field(1, ge=1, le=MAX_SOLUTIONS)
    operator_file: OperatorFile | None = None
    allow_changed_operator: bool = False
    decode: AnyDecoder
    accelerator: Accelerator
    precision: Precision
    compile: Compile
    devices: DeviceCount = 1
    num_nodes: NodeCount = 1

    def layout(self) -> Layout:
        accelerator = self.accelerator if self.decode.uses_model else "cpu"
        return choose_layout(accelerator, self.devices, self.num_nodes)

    def list_file_sets(self) -> list[NamedSet]:
        """The files of `puzzles=`, in the order of `answers.csv`."""
        paths = self.puzzles or []
        names = [path.name for path in paths]
        return [(path.name if names.count(path.name) == 1 else str(path), path) for path in paths]

    def load_model(self, path: Path) -> Model:
        return load_model(path, allow_changed_operator=self.allow_changed_operator)

    def require_support(self, model: Model | None, sources: Sequence[Source]) -> None:
        """Refuse a model that cannot take this decoder or these problems."""
        select_decoder(self.decode, model, self.solutions)
        for source in sources if model else ():
            model.operator.require_support(source.first_problem, source.origin)  # type: ignore[union-attr]

    def create_scorer(
        self, model: Model | None, sources: list[Source], team: Team, model_count: int = 1
    ) -> Scorer:
        """`model_count` models will be scored on these sources, and can share one compiled graph."""
        decoder, engine = select_decoder(self.decode, model, self.solutions), None
        if model:
            create_engine = partial(
                Engine, model.operator, accelerator=self.accelerator, precision=self.precision
            )
            decoder, choice = decoder.configure_for(model.operator), self.compile
            # Rank 0 decides for all, and as if alone, so that answers do not depend on the rank count.
            if choice == "auto" and not team.share(
                team.leads and should_compile(create_engine(), decoder, sources, self.seed, model_count)
            ):
                choice = False
            engine = create_engine(compile=choice)
        return Scorer(decoder, model, engine, self.seed, self.solutions, self.compile, team)

    def score_model(
        self, model: Model | None, sources: list[Source], run: Run
    ) -> tuple[Scorer, list[SetScore]]:
        """Start the run, and write its answers. Only rank 0 gets scores."""
        self.require_support(model, sources)
        scorer = self.create_scorer(model, sources, run.team)
        run.start(ANSWERS_FILE, SOLUTIONS_FILE, resumable=True)
        return scorer, scorer.score_sources(sources, run.folder)
