"""`evaluate.py job=study`: one study, on one model or on several."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gramrun.console import say
from gramrun.errors import UserError
from gramrun.files import sha256
from gramrun.records import REPORT_JSON, RUN_JSON
from gramrun.report import Outcome, Page, Table
from gramrun.run import Run
from gramrun.settings import InputPath, TaskSettings
from tictacmoe.errors import explained
from tictacmoe.game import FOLDS
from tictacmoe.loading import SHIPPED_PACKET
from tictacmoe.studies.effects import ALL
from tictacmoe.studies.evidence import Evidence, Rows
from tictacmoe.studies.findings import VERDICTS, scope
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.page import render
from tictacmoe.studies.plans import InterventionsPlan, PathsPlan
from tictacmoe.studies.protocol import STUDIES, conduct
from tictacmoe.studies.recurrence import recurrence
from tictacmoe.studies.units import FULL_DOSE

MAX_MODELS = 32
RECURRENCE = "recurrence.csv"


def _listed(models: Any) -> Any:
    return models if isinstance(models, list) else [SHIPPED_PACKET if models is None else models]


def _is_finished(checkpoint: Path) -> bool:
    """A paused run has a `model.ckpt` too."""
    is_paused = checkpoint.with_name(RUN_JSON).exists() and not checkpoint.with_name(REPORT_JSON).exists()
    if is_paused:
        say(f"{checkpoint.parent} has not finished, and is left out.")
    return not is_paused


def _files(paths: list[Path]) -> list[Path]:
    """A folder stands for the checkpoints of the sweep in it."""
    files = []
    for path in paths:
        found = list(filter(_is_finished, sorted(path.glob("*/model.ckpt")))) if path.is_dir() else [path]
        if not found:
            raise ValueError(
                f"no subfolder of {path} has a model.ckpt from a finished run; give a file or a sweep's out="
            )
        files += found
    if not 1 <= len(files) <= MAX_MODELS:
        raise ValueError(f"give 1 to {MAX_MODELS} models, not {len(files)}")
    return files


class StudySettings(TaskSettings):
    model: Annotated[list[InputPath], BeforeValidator(_listed), AfterValidator(_files)]
    study: InterventionsPlan | PathsPlan = Field(discriminator="name")

    def inputs(self) -> list[Path]:
        return self.model


def study(settings: StudySettings, run: Run) -> Outcome:
    plan, labs = settings.study, _load(settings)
    # Both studies' files are claimed, so that no folder ever holds a mixture of the two.
    names = dict.fromkeys(name for kind in STUDIES.values() for name in kind.files)
    run.start(*names, RECURRENCE, *(f"recurrence/model-*/{name}" for name in names))

    # The first model is reported in full. The others add their evidence, for recurrence.
    others = [
        conduct(lab, plan, run.folder / f"recurrence/model-{number}", sha256(path), figures=False)
        for number, (path, lab) in enumerate(labs.items())
        if number
    ]
    first = settings.model[0]
    evidence = conduct(labs[first], plan, run.folder, sha256(first), figures=True)
    results = {name: evidence[f"{name}.json"] for name in ("baseline", "selection")}
    results["findings"] = evidence["findings.json"]["findings"]
    results["interventions"] = len(evidence["interventions.json"]["interventions"])
    tables, notes = [_lesion_table(evidence)], [_tally(results), *scope(evidence)]
    if others:
        results["recurrence"] = rows = recurrence([evidence, *others])
        evidence.save(RECURRENCE, rows)
        evidence.seal()
        tables = [_recurrence_table(rows, len(labs)), _model_table(labs, [evidence, *others]), *tables]
        notes.insert(0, "The broken boards, and all that follows them, describe model 0.")
    page = Page(title=STUDIES[plan.name].title, figures=[], html=render(STUDIES[plan.name], evidence))
    return Outcome(results=results, tables=tables, notes=notes, page=page)


def _load(settings: StudySettings) -> dict[Path, Lab]:
    labs: dict[Path, Lab] = {}
    for path in settings.model:
        lab = Lab.load(path)
        with explained(path):
            settings.study.check(lab)
        for earlier, other in labs.items():
            if other.model == lab.model:
                raise UserError(
                    f"{earlier} and {path} hold the same model, which would count twice; drop one"
                )
        labs[path] = lab
    return labs


def _tally(results: dict[str, Any]) -> str:
    outcomes = [finding["holds"] for finding in results["findings"]]
    return (
        f"{results['interventions']:,} interventions ran. Claims that hold: {outcomes.count(True)}; "
        f"that fail: {outcomes.count(False)}; with too few cases to test: {outcomes.count(None)}."
    )


def _lesion_table(evidence: Evidence) -> Table:
    counts, roles = evidence["effects.csv"].where(**{"class": ALL}), evidence["selection.json"]["roles"]
    rows = []
    for row in counts.where(fold=ALL, frame="canonical"):
        kind, target, dose = row["kind"], row["target"], row["dose"]
        if kind == "upstream" or (dose == 0 and (kind == "group" or target in roles)):
            own = counts.where(kind=kind, target=target, dose=dose)
            cells = [own.one(fold=fold, frame="canonical") for fold in FOLDS] + own.where(fold=ALL)
            name = f"{target} at {dose}/{FULL_DOSE}" + (f" ({roles[target]})" if target in roles else "")
            rows.append([name, *(f"{cell['broken']:,}/{cell['boards']:,}" for cell in cells)])
    return Table("Broken boards", ["lesion", *FOLDS, "canonical", "raw"], rows)


def _recurrence_table(rows: Rows, models: int) -> Table:
    columns = ["claim", "pattern", *VERDICTS.values()]
    return Table(
        f"Recurrence in {models} models", columns, [[str(row[name]) for name in columns] for row in rows]
    )


def _model_table(paths: Iterable[Path], studies: list[Evidence]) -> Table:
    rows = []
    for number, (path, evidence) in enumerate(zip(paths, studies, strict=True)):
        roles = evidence["selection.json"]["roles"].items()
        chosen = ", ".join(f"{name} ({role})" for name, role in roles if role != "control")
        rows.append([f"{number}: {path}", chosen or "none"])
    return Table("Models", ["model", "components"], rows)
