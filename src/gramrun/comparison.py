"""A sweep's figures as `results.csv`, means over seeds, paired differences and curves."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gramrun.files import escape_formula, write_bytes
from gramrun.intervals import Estimate
from gramrun.measures import Measure, Sets, mean_over_seeds, paired_difference
from gramrun.report import Outcome, Page, Table
from gramrun.run import Run
from gramrun.seed_curves import Curve, seed_figure
from gramrun.trials import Label, Trial, distinguishing, overrides, pairs

RESULTS_FILE = "results.csv"
_LONGEST_TITLE = 80  # beyond it, a group is named after its first run


@dataclass(frozen=True)
class Findings:
    """What one trial showed."""

    sets: Sets
    curves: list[Curve]


class Comparison:
    """Built before any scoring, so that a bad baseline costs no time."""

    def __init__(self, trials: Sequence[Trial], baselines: Sequence[str] | None) -> None:
        self.trials = trials
        self.overrides = overrides(trials)
        self.labels = distinguishing(self.overrides)
        self.pairs = pairs(self.labels, baselines)
        first: dict[tuple[Label, int], Trial] = {}
        for label, trial in zip(self.labels, trials, strict=True):
            first.setdefault((label, trial.seed), trial)
        self._counted = list(first.values())  # a repeat of a run is no further seed

    def outcome(
        self, run: Run, findings: Sequence[Findings], shown: Sequence[str], notes: list[str]
    ) -> Outcome:
        """Write `results.csv`. The tables have those of the `shown` metrics that the runs have."""
        self._write_rows(run, findings)
        # By set, metric and group, then by seed.
        cells: dict[tuple[str, str, Label], dict[int, Measure]] = defaultdict(dict)
        curves: list[tuple[str, Curve]] = []
        for trial, label, found in zip(self.trials, self.labels, findings, strict=True):
            if trial not in self._counted:
                notes = [*notes, f"{trial.name} repeats another run, and is left out of the means."]
                continue
            curves += [(self._title(label), curve) for curve in found.curves]
            for name, measures in found.sets.items():
                for metric, measure in measures.items():
                    cells[name, metric, label][trial.seed] = measure
        means, differences = {}, {}
        for (name, metric, label), by_seed in cells.items():
            means[name, self._title(label), metric] = mean_over_seeds(list(by_seed.values()))
            for other in (other for group, other in self.pairs if group == label):
                theirs = cells.get((name, metric, other), {})
                if (difference := paired_difference(by_seed, theirs)) is not None:
                    differences[name, f"{self._title(label)} minus {self._title(other)}", metric] = difference

        tables = [_table("Means over seeds, with 95% intervals", means, shown)]
        if differences:
            tables.append(_table("Paired differences, with 95% intervals", differences, shown))
        compared = {group for _, group, _ in differences}
        notes = notes + [
            f"There is no {name}: they share no seed, or no set."
            for ours, theirs in self.pairs
            if (name := f"{self._title(ours)} minus {self._title(theirs)}") not in compared
        ]
        if any(len(by_seed) == 1 for by_seed in cells.values()):
            notes = [*notes, "With one seed, an interval leaves out how much training varies."]
        titles = dict.fromkeys(curve.title for _, curve in curves)
        figures = [seed_figure([item for item in curves if item[1].title == title]) for title in titles]
        return Outcome(
            results={
                "runs": len(self.trials),
                "means": _records(means),
                "differences": _records(differences),
            },
            tables=tables,
            notes=notes,
            page=Page(title="Sweep", figures=figures),
        )

    def _title(self, label: Label) -> str:
        title = " ".join(label) or "default"
        return title if len(title) <= _LONGEST_TITLE else f"as {self.trials[self.labels.index(label)].name}"

    def _write_rows(self, run: Run, findings: Sequence[Findings]) -> None:
        rows = []
        for trial, given, found in zip(self.trials, self.overrides, findings, strict=True):
            for name, measures in found.sets.items():
                texts = {
                    "run": trial.name,
                    "overrides": " ".join([*given, f"seed={trial.seed}"]),
                    "set": name,
                }
                row: dict[str, Any] = {column: escape_formula(text) for column, text in texts.items()}
                row["seed"] = trial.seed
                for metric, measure in measures.items():
                    row[metric] = measure.value
                    if measure.interval:
                        row |= {
                            f"{metric}_low": measure.interval.low,
                            f"{metric}_high": measure.interval.high,
                        }
                rows.append(row)
        text = io.StringIO()
        columns = list(dict.fromkeys(column for row in rows for column in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_bytes(run.folder / RESULTS_FILE, text.getvalue().encode())


Figures = dict[tuple[str, str, str], Estimate | float]  # by set, group and metric


def _records(figures: Figures) -> list[dict[str, Any]]:
    return [
        {"set": name, "group": group, "metric": metric}
        | (asdict(figure) if isinstance(figure, Estimate) else {"value": figure, "n": 1})
        for (name, group, metric), figure in figures.items()
    ]


def _table(title: str, figures: Figures, shown: Sequence[str]) -> Table:
    had = dict.fromkeys(metric for *_, metric in figures)
    metrics = [metric for metric in shown if metric in had] or list(had)
    rows = []
    for name in dict.fromkeys(name for name, *_ in figures):
        for group in dict.fromkeys(group for other, group, _ in figures if other == name):
            found = [figures.get((name, group, metric), "-") for metric in metrics]
            seeds = max((figure.n for figure in found if isinstance(figure, Estimate)), default=1)
            texts = [f"{figure:g}" if isinstance(figure, float) else str(figure) for figure in found]
            rows.append([name, group, str(seeds), *texts])
    return Table(
        title, ["Set", "Runs with", "Seeds", *(metric.replace("_", " ") for metric in metrics)], rows
    )
