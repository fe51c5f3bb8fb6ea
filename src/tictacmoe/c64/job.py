"""`job=c64`: the emulated engine against the host evaluator, and where its cycles go."""

from typing import Any

from gramrun.console import progress_bar
from gramrun.files import write_bytes
from gramrun.report import Outcome, Page, Table
from gramrun.run import Run
from gramrun.settings import Count
from tictacmoe.c64.check import Agreement, check_refusals, compare, sample_rows, unplayable_boards
from tictacmoe.c64.engine import FOLDED_STAGES, Engine, build_engine
from tictacmoe.c64.figures import steps_figure, totals_figure
from tictacmoe.c64.summary import describe, summarize
from tictacmoe.game import board_text, domain
from tictacmoe.loading import ModelSettings, load_model

BOARDS_CSV = "boards.csv"


class C64Settings(ModelSettings):
    limit: Count | None


def evaluate(settings: C64Settings, run: Run) -> Outcome:
    engine = build_engine(load_model(settings.model))
    run.start(BOARDS_CSV)
    with progress_bar() as progress:
        rows = sorted(sample_rows(engine, settings.limit, settings.seed))
        agreement = compare(engine, progress.track(rows, description="Boards on the 6502"))
    refused = unplayable_boards(settings.seed)[: settings.limit]
    check_refusals(engine, refused)
    write_bytes(run.folder / BOARDS_CSV, _boards_csv(agreement).encode())

    results = summarize(engine, agreement, len(refused)) | {"steps": _steps(engine, agreement)}
    notes = describe(results)
    if folded := [stage for stage in FOLDED_STAGES if stage in engine.trace]:
        notes.append(
            f"{', '.join(folded)} are folded into the table of attention_scores, and checked through it."
        )
    figures = [steps_figure(engine, agreement), totals_figure(agreement)]
    return Outcome(
        results=results,
        tables=[_steps_table(results)],
        notes=notes,
        page=Page(title="The engine on an emulated 6502", figures=figures),
    )


def _steps(engine: Engine, agreement: Agreement) -> dict[str, dict[str, float]]:
    return {
        step: {"mean": float(cycles.mean()), "worst": int(cycles.max())}
        for step, cycles in zip(engine.steps, agreement.cycles.T, strict=True)
    }


def _steps_table(results: dict[str, Any]) -> Table:
    total = results["cycles"]
    rows = [
        [step, f"{cycles['mean']:,.0f}", f"{cycles['worst']:,}", f"{cycles['mean'] / total['mean']:.1%}"]
        for step, cycles in (results["steps"] | {"whole move": total}).items()
    ]
    return Table("Cycles", ["Stage", "Mean", "Worst", "Share"], rows)


def _boards_csv(agreement: Agreement) -> str:
    boards = map(board_text, domain().raw_boards[agreement.rows])
    rows = zip(boards, agreement.moves, agreement.totals, strict=True)
    return "board,move,cycles\n" + "".join(f"{board},{move},{cycles}\n" for board, move, cycles in rows)
