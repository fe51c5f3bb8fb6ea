"""Scores as report values, tables and notes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gram.decode.base import Decoder
from gram.decode.search import Search
from gram.evaluation.figures import draw_budget_curves, draw_example
from gram.evaluation.scores import BLIND_SEARCH, E0, SetScore, Subset
from gram.evaluation.scoring import Scorer
from gram.evaluation.source import Source
from gramrun.intervals import Estimate
from gramrun.report import Figure, Outcome, Page, Table

_ACCURACY_COLUMNS = ["Puzzles", "Exact", "Cell", "E0 exact"]
_COST_FORMATS = {"mean_steps": ".1f", "mean_nodes": ".1f", "mean_gflop": ".2f", "seconds_a_puzzle": ".2g"}


def summarize_scores(
    scorer: Scorer, scores: list[SetScore], notes: Sequence[str] = (), figures: Sequence[Figure] = ()
) -> Outcome:
    """`notes` and `figures` are the job's own."""
    decoder, engine = scorer.decoder, scorer.engine
    sets = [_build_set_results(score) for score in scores]
    results = {
        "kind": scores[0].source.kind.model_dump(mode="json"),
        "decoder": decoder.model_dump(),
        "hand_written_logic": decoder.logic,
        "engine": engine
        and {
            "device": engine.device.type,
            "precision": engine.runner.precision,
            "compiled": engine.runner.is_compiled,
        },
        "sets": sets,
    }
    notes = [describe_logic(decoder), *describe_engine(scorer), *notes]
    notes += [note for score in scores for note in (describe_source(score.source), *list_caveats(score))]
    tables = [
        _build_accuracy_table(decoder.name, scores),
        _build_cost_table(sets),
        _build_search_table(decoder, sets),
    ]
    if scorer.solution_limit > 1:
        tables.insert(1, _build_coverage_table(scorer.solution_limit, scores))
    units = ["nodes"] * isinstance(decoder, Search) + ["steps"] * bool(engine)
    figures = [draw_example(scores[0]), *(draw_budget_curves(scores, unit) for unit in units), *figures]
    title = f"{scores[0].source.kind.title} evaluation"
    page = Page(title=title, tables=[_build_difficulty_table(scores)], figures=figures)
    return Outcome(results=results, tables=tables, notes=notes, page=page)


def _build_subset_results(subset: Subset) -> dict[str, Any]:
    baselines = {name: metrics.summarize() for name, metrics in subset.baselines.items()}
    return subset.decoder.summarize() | {"baselines": baselines}


def _build_set_results(score: SetScore) -> dict[str, Any]:
    source, metrics, coverage = score.source, score.unseen.decoder, score.coverage.estimate()
    unseen = _build_subset_results(score.unseen)
    for name, baseline in unseen["baselines"].items():
        baseline["seconds_a_puzzle"] = score.baseline_seconds[name] / source.count
        baseline["solved_within_nodes"] = score.unseen.baselines[name].compute_curve("nodes")
    return {
        "name": source.name,
        "file": source.path and str(source.path),
        "rows": source.count,
        "duplicates": int(source.repeats.is_duplicate.sum()),
        "symmetric_copies": source.repeats.symmetric_copy_count,
        "invalid": score.invalid_count,
        "complete": score.complete_count,
        "several_solutions": score.several_solutions_count,
        "undecided": score.undecided_count,
        "wrong_accepts": score.wrong_accept_count,
        **unseen,
        "coverage": coverage and asdict(coverage),
        "flops_a_step": round(score.step_flops / max(1, metrics.problem_count)),
        "mean_gflop": score.total_flops / metrics.problem_count / 1e9 if metrics.problem_count else None,
        "seconds_a_puzzle": score.seconds / score.timed_count if score.timed_count else None,
        "overlap": _build_subset_results(score.overlap),
        "by_difficulty": {
            name: _build_subset_results(subset) for name, subset in score.by_difficulty.items()
        },
        "solved_within_steps": metrics.compute_curve("steps"),
        "solved_within_nodes": metrics.compute_curve("nodes"),
    }


def _format_accuracies(subset: Subset) -> list[str]:
    metrics = subset.decoder
    estimates = (
        metrics.estimate_exact_accuracy(),
        metrics.estimate_cell_accuracy(),
        subset.baselines[E0].estimate_exact_accuracy(),
    )
    return [str(metrics.problem_count), *(str(estimate or "-") for estimate in estimates)]


def _format_costs(results: dict[str, Any], *keys: str) -> list[str]:
    return ["-" if results[key] is None else format(results[key], _COST_FORMATS[key]) for key in keys]


def _build_accuracy_table(decoder_name: str, scores: list[SetScore]) -> Table:
    rows = []
    for score in scores:
        rows.append([score.source.name, *_format_accuracies(score.unseen)])
        if score.overlap.decoder.problem_count:
            rows.append([f"{score.source.name} (trained on)", *_format_accuracies(score.overlap)])
    return Table(f"Accuracy of decode={decoder_name}, with 95% intervals", ["Set", *_ACCURACY_COLUMNS], rows)


def _build_coverage_table(solution_limit: int, scores: list[SetScore]) -> Table:
    estimates = [(score.source.name, score.coverage.estimate()) for score in scores]
    rows = [[name, str(estimate.n if estimate else 0), str(estimate or "-")] for name, estimate in estimates]
    title = f"Solutions found, as a fraction of what {solution_limit} could cover"
    return Table(title, ["Set", "Puzzles with a known count", "Mean coverage"], rows)


def _build_cost_table(sets: list[dict[str, Any]]) -> Table:
    rows = [[results["name"], *_format_costs(results, *_COST_FORMATS)] for results in sets]
    return Table(
        "Mean cost of a puzzle, failures included", ["Set", "Steps", "Nodes", "GFLOP", "Seconds"], rows
    )


def _build_search_table(decoder: Decoder, sets: list[dict[str, Any]]) -> Table:
    label, title = decoder.name, "Beside blind search, which is the exact solver with its node limit"
    if isinstance(decoder, Search):
        budget = "any number of" if decoder.nodes is None else f"at most {decoder.nodes}"
        wrong_count = sum(results["wrong_accepts"] for results in sets)
        label, title = (
            decoder.label,
            f"Search with {budget} nodes, beside the exact solver: {wrong_count} wrong accepts",
        )
    rows = []
    for results in sets:
        baselines = {
            name: results["baselines"][name] for name in (*decoder.get_baseline_decoders(), BLIND_SEARCH)
        }
        for name, found in ({label: results} | baselines).items():
            exact = Estimate(**found["exact_accuracy"]) if found["puzzles"] else "-"
            rows.append(
                [
                    results["name"],
                    name,
                    str(exact),
                    *_format_costs(found, "mean_nodes", "mean_steps", "seconds_a_puzzle"),
                ]
            )
    return Table(title, ["Set", "Search", "Exact", "Nodes", "Model steps", "Seconds"], rows)


def _build_difficulty_table(scores: list[SetScore]) -> Table:
    rows = [
        [
            score.source.name,
            name,
            *_format_accuracies(subset),
            str(subset.baselines[E0].estimate_cell_accuracy() or "-"),
        ]
        for score in scores
        for name, subset in score.by_difficulty.items()
        if subset.decoder.problem_count
    ]
    title = "By difficulty: the guesses that the exact solver needs"
    return Table(title, ["Set", "Guesses", *_ACCURACY_COLUMNS, "E0 cell"], rows)


def describe_logic(decoder: Decoder) -> str:
    return f"Hand-written logic in decode={decoder.name}: {decoder.logic}."


def describe_engine(scorer: Scorer) -> list[str]:
    if not (engine := scorer.engine):
        return []
    compilation = engine.runner.describe_compilation(scorer.compile)
    return [f"Ran on {engine.device.type} at precision {engine.runner.precision}, {compilation}."]


def describe_source(source: Source) -> str:
    return f"{source.name}: {source.count:,} rows of {source.origin}"


def list_caveats(score: SetScore) -> list[str]:
    repeats = score.source.repeats
    counts = {
        "duplicates of earlier rows (answered; left out of every statistic)": int(repeats.is_duplicate.sum()),
        "symmetric copies of earlier puzzles (scored; they narrow no interval)": repeats.symmetric_copy_count,
        "with no solution (invalid; left out of accuracy)": score.invalid_count,
        "with no blank (nothing to solve; left out of accuracy)": score.complete_count,
        "with several solutions (any is accepted)": score.several_solutions_count,
        "from the training set, perhaps under a symmetry (scored apart)": score.overlap.decoder.problem_count,
        "that nothing solved or refuted (unsolved; left out of cell accuracy)": score.undecided_count,
        "answers wrongly accepted by the decoder (not counted as solutions)": score.wrong_accept_count,
    }
    return [f"{score.source.name}: {count} {description}." for description, count in counts.items() if count]
