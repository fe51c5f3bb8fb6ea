"""The entry point of `job=sweep`: score each solver checkpoint, and compare the runs over their seeds."""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from gram.decode.base import Decoder
from gram.decode.search import Search
from gram.decode.selection import select_decoder
from gram.evaluation.answers import ANSWERS_FILE, SOLUTIONS_FILE
from gram.evaluation.metrics import MetricAccumulator
from gram.evaluation.scores import E0, Cases, SetScore
from gram.evaluation.scoring import Scorer
from gram.evaluation.settings import ScoringSettings
from gram.evaluation.source import Source
from gram.evaluation.summary import describe_engine, describe_logic, describe_source, list_caveats
from gram.jobs.sweep_plan import Plan, plan_scoring
from gram.problems.registry import KindFileSettings
from gram.puzzles.splits import Role
from gramrun.checkpoint import LAST_FILE, MODEL_FILE
from gramrun.comparison import RESULTS_FILE, Comparison, Findings
from gramrun.console import say
from gramrun.intervals import Estimate
from gramrun.measures import Measure
from gramrun.records import REPORT_JSON
from gramrun.report import Outcome
from gramrun.reported_measures import read_reported_sets
from gramrun.run import Run
from gramrun.seed_curves import Curve, logged_curves
from gramrun.settings import InputPath, OneOrMore
from gramrun.trials import Trial, find_trials, spell

_TRAINING_PUZZLES = 1000  # that the cell gap is measured on
_SHOWN = (
    *("exact_accuracy", "cell_accuracy", "cell_gap"),
    *("steps", "converged", "set_errors", "bad_moves", "set_accuracy"),
)
# For each count in a run's report, the count that it cannot exceed.
_COUNT_TOTALS = {
    **dict.fromkeys(("set_errors", "bad_moves", "empty_sets"), "boards"),
    "canonical_set_errors": "canonical_boards",
    "solved": "puzzles",
    **dict.fromkeys(("puzzles", "invalid", "complete", "several_solutions", "undecided"), "rows"),
}
_LOGGED = {
    "loss": "Training loss",
    "held_out/exact": "Held-out exact accuracy during training",
    "cell_gap": "Cell gap during training: train minus held-out",
    "integer/set_errors": "Set errors of the integer model during training",
}


class SweepSettings(KindFileSettings, ScoringSettings):
    former_tasks = ("gram.evaluation.sweep.evaluate",)

    splits: OneOrMore[Role]
    runs: InputPath
    checkpoint: Literal["best", "last"] = "best"
    baseline: OneOrMore[Annotated[str, BeforeValidator(spell)]] | None

    @functools.cached_property
    def found(self) -> list[Trial]:
        """Read once, so that a run which finishes meanwhile is not scored without being hashed."""
        return find_trials(self.runs)

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial in self.found if trial.finished]

    @functools.cached_property
    def plans(self) -> list[Plan | None]:
        return plan_scoring(
            self, self.splits, self.trials, MODEL_FILE if self.checkpoint == "best" else LAST_FILE
        )

    def inputs(self) -> list[Path]:
        files = list(filter(None, [self.operator_file, self.kind_file]))
        for trial, plan in zip(self.trials, self.plans, strict=True):
            if plan:
                puzzles = filter(None, [*(path for _, path in plan.sets), plan.train])
                files += [plan.checkpoint, *map(plan.kind.get_input, puzzles)]
            else:
                files.append(trial.folder / REPORT_JSON)
        return list(dict.fromkeys(files))


def evaluate(settings: SweepSettings, run: Run) -> Outcome:
    trials, plans = settings.trials, settings.plans
    comparison = Comparison(trials, settings.baseline)
    notes = [f"{one.name} has not finished, and is left out." for one in settings.found if not one.finished]
    if models := [plan.model for plan in plans if plan]:
        # One decoder for all, or a difference between runs could be one between decoders.
        decoder = select_decoder(
            settings.decode, min(models, key=lambda model: model.flags), settings.solutions
        )
        settings = settings.model_copy(update={"decode": decoder})
        given = (f"decode.{key}={spell(value)}" for key, value in decoder if key != "name")
        notes += [
            *dict.fromkeys(describe_logic(decoder.configure_for(model.operator)) for model in models),
            f"Scored with {' '.join([f'decode={decoder.name}', *given])}.",
        ]
    checked: dict[str, Source] = {}  # the runs share their sets

    def load_source(*arguments: Any) -> Source:
        key = repr(arguments)
        checked[key] = checked.get(key) or Source.load(*arguments)
        return checked[key]

    def list_sources(plan: Plan) -> list[Source]:
        sample_size = min(settings.limit or _TRAINING_PUZZLES, _TRAINING_PUZZLES)
        tested = [load_source(name, plan.kind, path, settings.limit) for name, path in plan.sets]
        return [*tested, load_source("train", plan.kind, plan.train, sample_size)] if plan.train else tested

    for plan in plans:
        if plan:
            settings.require_support(plan.model, list_sources(plan))
    run.start(
        RESULTS_FILE, *(f"answers/**/{name}" for name in (ANSWERS_FILE, SOLUTIONS_FILE)), resumable=True
    )

    findings = []
    for number, (trial, plan) in enumerate(zip(trials, plans, strict=True), 1):
        curves = logged_curves(trial.folder, _LOGGED)
        if not plan:
            findings.append(Findings(read_reported_sets(trial, _COUNT_TOTALS), curves))
            continue
        say(f"Scoring {trial.name} ({number} of {len(trials)})")
        model = plan.model if settings.decode.uses_model else None
        scorer = replace(
            settings.create_scorer(model, list_sources(plan), run.team, len(models)), keeps_cases=True
        )
        scores = scorer.score_sources(list_sources(plan), run.folder / "answers" / trial.name)
        if run.team.leads:
            train = scores.pop() if plan.train else None
            findings.append(_collect_findings(scorer, scores, train, curves))
            notes += describe_engine(scorer)
            for score in scores:
                notes += [describe_source(score.source), _describe_extent(score), *list_caveats(score)]
            if model and plan.model.training_record and not (train and train.overlap.decoder.problem_count):
                notes.append(f"{trial.name} has no cell gap: its training puzzles are not where they were.")
    if not run.team.leads:
        return Outcome(results={})
    return comparison.outcome(run, findings, _SHOWN, list(dict.fromkeys(notes)))


def _describe_extent(score: SetScore) -> str:
    baseline = score.unseen.baselines[E0]
    count, solved_count = baseline.problem_count, baseline.solved_count
    return f"{score.source.name}: {count:,} puzzles are scored, and E0 solves {solved_count:,}."


def _collect_findings(
    scorer: Scorer, scores: list[SetScore], train: SetScore | None, logged: list[Curve]
) -> Findings:
    trained = _compute_accuracies(train, trained_on=True).get("cell_accuracy") if train else None
    sets, curves = {}, []
    for score in scores:
        metrics, name = score.unseen.decoder, score.source.name
        measures = sets[name] = {
            "puzzles": Measure(metrics.problem_count, bounds=(0, score.source.count)),
            "solved": Measure(metrics.solved_count, bounds=(0, metrics.problem_count)),
        }
        measures |= _compute_accuracies(score, trained_on=False)
        if train and trained and "cell_accuracy" in measures:
            measures["train_puzzles"] = Measure(
                train.overlap.decoder.problem_count, bounds=(0, train.source.count)
            )
            measures |= {"train_cell_accuracy": trained, "cell_gap": trained - measures["cell_accuracy"]}
        if metrics.problem_count:
            for unit in ("steps", "nodes"):
                budget = _get_budget(scorer.decoder, unit)
                measures[f"mean_{unit}"] = Measure(
                    metrics.compute_mean(unit) or 0, bounds=(0, budget or math.inf)
                )
            curves.append(_compute_budget_curve(name, metrics, scorer))
    return Findings(sets, [*curves, *logged])


def _compute_accuracies(score: SetScore, *, trained_on: bool) -> dict[str, Measure]:
    cases = Cases(*map(np.concatenate, zip(*score.cases, strict=True)))
    rows, group = (cases.is_overlap, score.overlap) if trained_on else (cases.is_unseen, score.unseen)
    sample = f"{score.source.path or repr(score.source.kind)}:{score.source.count}"
    counts: dict[str, tuple[Any, Any, Estimate | None]] = {
        "exact_accuracy": (cases.is_solved, 1, group.decoder.estimate_exact_accuracy()),
        "cell_accuracy": (cases.correct_counts, cases.free_counts, group.decoder.estimate_cell_accuracy()),
        "e0_accuracy": (cases.is_solved_by_e0, 1, group.baselines[E0].estimate_exact_accuracy()),
    }
    # A case is a symmetry class, since its puzzles are not independent.
    sum_by_class = functools.partial(np.bincount, score.source.repeats.class_indices)
    return {
        metric: Measure.ratio(sample, sum_by_class(hits * rows), sum_by_class(tries * rows), estimate)
        for metric, (hits, tries, estimate) in counts.items()
        if estimate
    }


def _get_budget(decoder: Decoder, unit: str) -> int | None:
    """The most steps or nodes that one puzzle can take, if there is a limit."""
    limit: int | None = getattr(decoder, unit, None)
    return limit and limit * getattr(decoder, "samples", 1)


def _compute_budget_curve(name: str, metrics: MetricAccumulator, scorer: Scorer) -> Curve:
    unit = "nodes" if isinstance(scorer.decoder, Search) else "steps"
    budget = _get_budget(scorer.decoder, unit)
    spent, fractions = zip((0, 0.0), *metrics.compute_curve(unit), strict=True)
    budgets = np.unique(np.geomspace(1, max(budget or 1, spent[-1]), 100).round())
    within = np.take(fractions, np.searchsorted(spent, budgets, "right") - 1)
    points = list(zip(budgets.tolist(), within.tolist(), strict=True))
    return Curve(
        f"Share of {name} solved within a budget of {unit}", f"budget of {unit}", points, budget=True
    )
