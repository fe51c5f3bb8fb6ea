"""Decoding and scoring sets of problems, a block at a time."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.propagation import Propagate
from gram.decode.results import DecodeResult, DecodeResultIterator, sort_results
from gram.decode.trajectories import Greedy
from gram.evaluation.answers import AnswerLog, open_answer_log
from gram.evaluation.metrics import Outcomes
from gram.evaluation.scores import BLIND_SEARCH, DIFFICULTIES, E0, Cases, SetScore
from gram.evaluation.shards import decode_sharded, serve_shards
from gram.evaluation.source import Source
from gram.model import Model
from gram.problems.exact import ExactResult, count_solutions
from gram.problems.problem import Problem
from gramrun.compilation import Compile
from gramrun.console import progress_bar
from gramrun.team import ALONE, Team

SAVE_INTERVAL_SECONDS = 2.0  # between writes of answers.csv


@dataclass(frozen=True)
class Scorer:
    decoder: Decoder
    model: Model | None
    engine: Engine | None
    seed: int
    solution_limit: int = 1
    compile: Compile = False  # as the user set it
    team: Team = ALONE
    keeps_cases: bool = False

    def score_sources(self, sources: list[Source], directory: Path) -> list[SetScore]:
        """Write or continue the answers in `directory`. Every rank calls this; rank 0 gets scores."""
        if self.engine and self.engine.runner.is_compiled:  # compile now, outside the timing
            for source in sources:
                Greedy(steps=1).decode(self.engine, [source.first_problem])
        if not self.team.leads:
            serve_shards(self.team, self._stream)
            return []
        scores = []
        with open_answer_log(directory, self.solution_limit) as log, progress_bar() as bar:
            for source in sources:
                advance = functools.partial(bar.advance, bar.add_task(source.name, total=source.count))
                scores.append(score := SetScore(source))
                span = slice(0, 0)  # of the block, in the source
                for problems in source.iterate_blocks():
                    span = slice(span.stop, span.stop + len(problems))
                    self._score_block(score, problems, span, log, advance)
        self.team.share(None)  # ends `serve_shards`
        return scores

    def _stream(self, problems: list[Problem]) -> DecodeResultIterator:
        return self.decoder.stream(self.engine, problems, self.seed, self.solution_limit)

    def _score_block(
        self,
        score: SetScore,
        problems: list[Problem],
        span: slice,
        log: AnswerLog,
        advance: Callable[[int], object],
    ) -> None:
        source = score.source
        exact, baselines = self._run_baselines(score, problems)
        results = self._answer_block(score, problems, exact, log, advance)
        references = [
            problem.answer if problem.answer is not None else next(iter(found.solutions), None)
            for problem, found in zip(problems, exact, strict=True)
        ]
        outcomes = Outcomes.from_results(problems, results, references)
        baseline_outcomes = {
            name: Outcomes.from_results(problems, found, references) for name, found in baselines.items()
        }

        is_distinct, class_sizes = ~source.repeats.is_duplicate[span], source.repeats.class_sizes[span]
        is_refuted = np.array([result.is_refuted for result in results])
        is_valid = is_distinct & ~is_refuted
        is_complete = is_valid & np.array([problem.free_count == 0 for problem in problems])
        is_seen = np.zeros(len(problems), bool)
        for hashes in (source.fingerprints, source.content_hashes) if self.model else ():
            is_seen |= self.model.has_fingerprints(hashes[span])  # type: ignore[union-attr]
        is_unseen, is_overlap = is_valid & ~is_complete & ~is_seen, is_valid & ~is_complete & is_seen
        levels = np.digitize([found.node_count for found in exact], list(DIFFICULTIES.values())) - 1
        subsets = [(score.unseen, is_unseen), (score.overlap, is_overlap)]
        subsets += [
            (subset, is_unseen & (levels == level))
            for level, subset in enumerate(score.by_difficulty.values())
        ]
        for subset, rows in subsets:
            subset.decoder.add(outcomes, rows, class_sizes)
            for name, baseline in baseline_outcomes.items():
                subset.baselines[name].add(baseline, rows, class_sizes)
        if self.keeps_cases:
            counts = outcomes.free_counts.astype(np.int32), outcomes.correct_counts.astype(np.int32)
            score.cases.append(
                Cases(is_unseen, is_overlap, outcomes.is_solved, baseline_outcomes[E0].is_solved, *counts)
            )

        score.complete_count += int(is_complete.sum())
        score.invalid_count += int((is_distinct & is_refuted).sum())
        score.undecided_count += int((is_valid & ~is_complete & (outcomes.free_counts == 0)).sum())
        score.several_solutions_count += int(
            (is_distinct & [found.solution_count > 1 for found in exact]).sum()
        )
        self._add_cost_and_coverage(
            score, [(problems[row], results[row]) for row in np.flatnonzero(is_unseen)]
        )
        if not score.example or (score.example[1].is_refuted and is_valid.any()):
            score.example = problems[is_valid.argmax()], results[is_valid.argmax()]

    def _add_cost_and_coverage(self, score: SetScore, answered: list[tuple[Problem, DecodeResult]]) -> None:
        """The cost and the coverage."""
        for problem, result in answered if self.engine else ():
            step_flops = self.engine.runner.count_step_flops(problem)  # type: ignore[union-attr]
            score.step_flops += step_flops
            score.total_flops += step_flops * result.step_count
        if self.solution_limit > 1 and answered:
            counts = np.array([count_solutions(problem, self.solution_limit) or 0 for problem, _ in answered])
            found = np.array([len(result.solutions) for _, result in answered])
            score.coverage.add(found / np.maximum(counts, 1), np.minimum(counts, 1))  # each problem weighs 1

    def _run_baselines(
        self, score: SetScore, problems: list[Problem]
    ) -> tuple[list[ExactResult], dict[str, list[DecodeResult]]]:
        """The exact solver's search for two solutions, and the results of each model-free baseline."""
        kind, baselines = score.source.kind, {}
        for name, decoder in {E0: Propagate(), **self.decoder.get_baseline_decoders()}.items():
            start = time.perf_counter()
            baselines[name] = sort_results(decoder.stream(None, problems))
            score.baseline_seconds[name] += time.perf_counter() - start
        kind.solve_exactly(problems[:1], 1, node_limit=0)  # loads the compiled loops, outside the timing
        start, exact = time.perf_counter(), kind.solve_exactly(problems, 1)
        score.baseline_seconds[BLIND_SEARCH] += time.perf_counter() - start
        baselines[BLIND_SEARCH] = [
            DecodeResult(
                next(iter(found.solutions), problem.clues), found.solution_count > 0, found.node_count
            )
            for problem, found in zip(problems, exact, strict=True)
        ]
        if rows := [row for row, found in enumerate(exact) if found.solution_count]:
            for row, found in zip(rows, kind.solve_exactly([problems[row] for row in rows], 2), strict=True):
                exact[row] = found
        return exact, baselines

    def _answer_block(
        self,
        score: SetScore,
        problems: list[Problem],
        exact: list[ExactResult],
        log: AnswerLog,
        advance: Callable[[int], object],
    ) -> list[DecodeResult]:
        """Recall or decode a block. Its answers reach the log in order, each once all before it are known."""
        kind = score.source.kind
        results = dict(enumerate(log.read_results(kind, problems)))
        saved_count = len(results)
        for row in range(saved_count, len(problems)):
            if exact[row].is_unsatisfiable and not self.decoder.can_refute:  # it would spend its whole budget
                results[row] = DecodeResult(problems[row].clues, False, is_refuted=True)
        rows = [row for row in range(len(problems)) if row not in results]
        advance(len(results))

        def save_finished_rows() -> None:
            nonlocal saved_count
            end = next(
                (row for row in range(saved_count, len(problems)) if row not in results), len(problems)
            )
            log.append(kind, problems[saved_count:end], [results[row] for row in range(saved_count, end)])
            saved_count = end

        start = saved_at = time.perf_counter()
        for index, result in decode_sharded(self.team, self._stream, [problems[row] for row in rows]):
            row = rows[index]
            verified = result.verify(functools.partial(kind.is_solution, problems[row]))
            score.wrong_accept_count += len(result.solutions) - len(verified.solutions)
            results[row] = replace(verified, is_refuted=True) if exact[row].is_unsatisfiable else verified
            advance(1)
            if time.perf_counter() - saved_at >= SAVE_INTERVAL_SECONDS:
                save_finished_rows()
                saved_at = time.perf_counter()
        score.seconds += time.perf_counter() - start
        score.timed_count += len(rows)
        save_finished_rows()
        return [results[row] for row in range(len(problems))]
