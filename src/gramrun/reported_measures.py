"""The metrics in a run's own report, each with its range, for comparisons over seeds."""

import math
from collections.abc import Mapping
from typing import Any

from gramrun.errors import UserError
from gramrun.intervals import Estimate
from gramrun.measures import Measure, Sets
from gramrun.records import REPORT_JSON, ReportSchema, read_record
from gramrun.trials import MOVE_HINT, Trial


def read_reported_sets(trial: Trial, count_totals: Mapping[str, str]) -> Sets:
    """For each of the report's `sets` or else for the run as a whole, and for each of its `groups`.

    `count_totals` names, for a count, the other count that is its upper bound.
    """
    path = trial.folder / REPORT_JSON
    results = read_record(path, ReportSchema, MOVE_HINT)["results"]
    try:
        named = {values.get("name", "all"): values for values in results.get("sets", [results])}
        groups = results.get("groups", {})
        for name, values in groups.items():
            if name == "all" or len(groups) > 2:  # a lone subgroup would repeat `all`
                named[name] = named.get(name, {}) | values
        max_steps = trial.config.get("trainer", {}).get("max_steps", math.inf)
        maxima = {"steps": float(max_steps), "best_step": float(max_steps)}
        return {str(name): _read_measures(values, maxima, count_totals) for name, values in named.items()}
    except AttributeError, KeyError, TypeError, ValueError:
        raise UserError(
            f"{path} is damaged: a field of results is missing or mistyped. {MOVE_HINT}"
        ) from None


def _read_measures(
    values: Mapping[str, Any], maxima: Mapping[str, float], count_totals: Mapping[str, str]
) -> dict[str, Measure]:
    measures = {}
    for metric, value in values.items():
        if isinstance(value, bool):
            measures[metric] = Measure(int(value), bounds=(0, 1), is_binary=True)
        elif isinstance(value, dict) and value.keys() == {"value", "low", "high", "n"}:
            point, low, high = (float(value[key]) for key in ("value", "low", "high"))
            measures[metric] = Measure.share(Estimate(point, low, high, int(value["n"])))
        elif interval := values.get(f"{metric}_interval"):
            low, high = map(float, interval)
            measures[metric] = Measure.share(Estimate(float(value), low, high, 1))
        elif isinstance(value, int | float):
            maximum = 1 if metric.endswith("_accuracy") else maxima.get(metric, math.inf)
            if count_totals.get(metric) in values:
                maximum = float(values[count_totals[metric]])
            # Reports hold counts, costs and proportions, of which none is negative.
            measures[metric] = Measure(value, bounds=(0 if value >= 0 else -math.inf, maximum))
    return measures
