"""Measure the tic-tac-toe figures of docs/tictacmoe.md. Exits with 1 if a target is missed.

python benchmarks/moe.py speed [--model FILE]
python benchmarks/moe.py seeds [--experiment NAME] [--seeds 0 1 2] [OVERRIDE ...]
"""

import json
from pathlib import Path

from measure import (
    call_seconds,
    command,
    command_line,
    exit_with_verdict,
    import_seconds,
    median_seconds,
    meets,
)

from gramrun.report import Table, print_table
from quantize.packet import Packet
from tictacmoe.evaluator import run
from tictacmoe.game import domain
from tictacmoe.loading import SHIPPED_PACKET, load_model
from tictacmoe.model import IntegerModel
from tictacmoe.wrapper import play

LEAST_SPEEDUP = 60  # of the evaluator over the plain-int oracle
MOST_JOB_RATIO = 4  # of the job over importing the libraries that it needs
MOST_TRAINING_RATIO = {"table": 10, "attention": 40}  # of a training run over importing Lightning
LEAST_EXPERT_SHARE = 0.1


def speed(options):
    import integer_oracle

    model, game = load_model(options.model), domain()
    document, data = json.loads(model.to_json()), model.to_packet().to_bytes()
    given = f"model={options.model}"
    oracle = call_seconds(lambda: [integer_oracle.forward(document, board) for board in game.boards.tolist()])
    evaluator = call_seconds(lambda: run(model))
    imports = import_seconds()
    job = median_seconds(lambda: command("evaluate", "job=tictacmoe", given))
    times = {
        "plain-int oracle, 627 boards": oracle,
        "run, 627 boards": evaluator,
        "play, one board": call_seconds(lambda: play(model, game.raw_boards[100])),
        "play, 4,520 boards": call_seconds(lambda: play(model, game.raw_boards)),
        "parse the packet": call_seconds(lambda: IntegerModel.from_packet(Packet.from_bytes(data))),
        "import the job's libraries": imports,
        "evaluate.py job=tictacmoe": job,
        "export_c64.py targets=[packet]": median_seconds(
            lambda: command("export_c64", "targets=[packet]", given)
        ),
    }
    rows = [[what, f"{wall * 1e3:,.2f}", f"{cpu * 1e3:,.2f}"] for what, (wall, cpu) in times.items()]
    print_table(Table(options.model.name, ["what", "wall ms", "CPU ms"], rows))
    fast = meets("run's speed, times the oracle's", oracle[0] / evaluator[0], least=LEAST_SPEEDUP)
    return fast & meets("the job, times its imports", job[0] / imports[0], most=MOST_JOB_RATIO)


def seeds(options):
    imports = import_seconds("lightning")[0]
    rows, verdicts = [], []
    for seed in options.seeds:
        wall, cpu, _, results = command(
            "train", f"experiment={options.experiment}", f"seed={seed}", *options.overrides
        )
        share, unseen = min(results["expert_shares"]), results["groups"].get("unseen")
        in_time = wall / imports <= MOST_TRAINING_RATIO[results["architecture"]["front_end"]]
        verdicts.append(results["converged"] and share >= LEAST_EXPERT_SHARE and in_time)
        held_out = "-"
        if unseen:
            low, high = unseen["set_accuracy_interval"]
            held_out = f"{unseen['set_accuracy']:.3f} [{low:.3f}, {high:.3f}] n={unseen['canonical_boards']}"
        counts = map(str, (seed, results["steps"], results["set_errors"]))
        rows.append([*counts, f"{share:.0%}", f"{wall:.1f}", f"{cpu:.1f}", f"{wall / imports:.1f}", held_out])
    columns = [
        "seed",
        "steps",
        "set errors",
        "least expert",
        "wall s",
        "CPU s",
        "x imports",
        "unseen accuracy",
    ]
    print_table(Table(" ".join([options.experiment, *options.overrides]), columns, rows))
    return meets("seeds that converge in time and use every expert", sum(verdicts), least=len(verdicts))


if __name__ == "__main__":
    parser, modes = command_line(__doc__, speed, seeds)
    modes[speed].add_argument("--model", type=Path, default=SHIPPED_PACKET)
    modes[seeds].add_argument("--experiment", default="tictacmoe")
    modes[seeds].add_argument("--seeds", type=int, nargs="+", default=range(10))
    modes[seeds].add_argument("overrides", nargs="*")
    exit_with_verdict(parser)
