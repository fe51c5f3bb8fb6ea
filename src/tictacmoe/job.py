"""`evaluate.py job=tictacmoe`: the integer model and its wrapper on all 4,520 boards."""

import numpy as np

from gramrun.files import write_bytes
from gramrun.report import Outcome, Page
from gramrun.run import Run
from tictacmoe.evaluator import run as run_model
from tictacmoe.figures import margin_figure, routing_figure
from tictacmoe.game import board_text, domain
from tictacmoe.loading import ModelSettings, load_with_source
from tictacmoe.quantization import quantization_report
from tictacmoe.scorecard import Scorecard
from tictacmoe.wrapper import Decision

BOARDS_FILE = "boards.csv"


def evaluate(settings: ModelSettings, run: Run) -> Outcome:
    model, source = load_with_source(settings.model)
    trace = run_model(model)
    card = Scorecard(model, trace)
    report = quantization_report(trace, source.stages() if source else None)
    run.start(BOARDS_FILE)
    write_bytes(run.folder / BOARDS_FILE, _boards_csv(card.audit.decision).encode())
    return Outcome(
        results=card.results() | {"quantization": report.to_dict()},
        tables=[card.summary_table(), *card.breakdown_tables()],
        notes=[*card.notes(), report.note()],
        page=Page(
            title="Tic-tac-toe mixture of experts",
            figures=[margin_figure(card, trace), routing_figure(trace)],
            tables=[report.table()],
        ),
    )


def _boards_csv(decision: Decision) -> str:
    lines = ["board,move,set,logits"]
    rows = zip(
        domain().raw_boards.tolist(), decision.moves, decision.sets, decision.logits.tolist(), strict=True
    )
    for board, move, accepted, logits in rows:
        squares = np.flatnonzero(accepted)
        lines.append(f"{board_text(board)},{move},{' '.join(map(str, squares))},{' '.join(map(str, logits))}")
    return "\n".join(lines) + "\n"
