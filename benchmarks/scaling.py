"""Time and peak memory on a small input and on one ten times as large, for docs/performance.md.

python benchmarks/scaling.py commands [WORD ...]   the cases whose names hold one of these words, or all
python benchmarks/scaling.py library [WORD ...]

Each case runs in a process of its own. Exits with 1 if time or memory grows faster than the input.
"""

import functools
import json
import shutil
from pathlib import Path
from pkgutil import resolve_name

from measure import ROOT, call_seconds, command, command_line, exit_with_verdict, python_cost

from gram.puzzles.grids import to_text
from gram.puzzles.solver import generate
from gramrun.report import Table, print_table

MOST_GROWTH = 12  # for ten times the input, with room for noise
_SEED = 2718  # of puzzles that nothing was tuned on
# About 1,000 and 10,000 parameters.
_NETS = {1: {"lanes": 8, "experts": 4, "hidden": 4}, 10: {"lanes": 16, "experts": 16, "hidden": 16}}


def puzzle_file(folder, count):
    path = folder / f"{count}.txt"
    path.write_text("\n".join(to_text(generate(count, seed=_SEED))))
    return path


def packet_file(folder, scale):
    from tictacmoe_support import random_model

    path = folder / f"{scale}.packet"
    path.write_bytes(random_model(front_end="table", **_NETS[scale]).to_packet().to_bytes())
    return path


def sweep_folder(folder, runs):
    """Copies of one short run, under other seeds."""
    first = folder / "run"
    python_cost(ROOT / "train.py", "trainer.max_steps=200", f"out={first}")
    for seed in range(runs):
        record = shutil.copytree(first, folder / f"{runs}-runs/seed={seed}") / "run.json"
        identity = json.loads(record.read_text())
        identity["config"]["seed"] = seed
        record.write_text(json.dumps(identity))
    return folder / f"{runs}-runs"


def command_cases(folder):
    """For each name, which ends with the small input: the command line at a scale of 1 or 10."""

    def decode(name, count):
        return lambda x: ("evaluate", f"decode={name}", f"puzzles={puzzle_file(folder, count * x)}")

    def on_net(*line):
        return lambda x: (*line, f"model={packet_file(folder, x)}")

    moe = "train", "experiment=tictacmoe", "stop.margin=999999"
    decoders = ("backtrack", "greedy", "sample", "search", "descend")
    return {
        "train sudoku, 200 updates": lambda x: ("train", f"trainer.max_steps={200 * x}"),
        "train tictacmoe, 500 updates": lambda x: (*moe, f"trainer.max_steps={500 * x}"),
        **{f"decode={name}, 500 puzzles": decode(name, 500) for name in decoders},
        "decode=propagate, 10,000 puzzles": decode("propagate", 10_000),
        "job=sweep, 2 runs": lambda x: (
            "evaluate",
            "job=sweep",
            f"runs={sweep_folder(folder, 2 * x)}",
            "limit=200",
            "decode.steps=10",
        ),
        "job=tictacmoe, 1,000 parameters": on_net("evaluate", "job=tictacmoe"),
        "job=c64, 40 boards": lambda x: ("evaluate", "job=c64", f"limit={40 * x}"),
        "study=interventions, 1,000 parameters": on_net("evaluate", "job=study", "study=interventions"),
        "study=paths, 1,000 parameters": on_net("evaluate", "job=study", "study=paths"),
        "export_c64, 1,000 parameters": on_net("export_c64", "allow_errors=true"),
    }


def library_cases(folder):
    """For each name: what makes the call at a scale of 1 or 10. Each imports only what it needs."""

    def on_puzzles(target, count):
        return lambda x: functools.partial(resolve_name(target), generate(count * x, seed=_SEED))

    def reading(x):
        path = puzzle_file(folder, 1000)
        path.write_text((path.read_text() + "\n") * 20 * x)
        return functools.partial(resolve_name("gram.puzzles.reader:read_puzzles"), path)

    def decoding(x):
        from gram.decode.backtrack import Backtrack
        from gram.decode.engine import Engine
        from gram.model import load_model

        engine, puzzles = Engine(load_model().operator, compile="auto"), generate(200 * x, seed=_SEED)
        Backtrack().decode(engine, puzzles[:2])
        return lambda: Backtrack().decode(engine, puzzles)

    def on_boards(target):
        def call(x):
            model = resolve_name("tictacmoe.loading:load_model")()
            boards = resolve_name("tictacmoe.game:domain")().raw_boards[: 452 * x]
            return functools.partial(resolve_name(target), model, boards)

        return call

    def on_net(work):
        return lambda x: functools.partial(
            work, resolve_name("tictacmoe.studies:Lab").load(packet_file(folder, x))
        )

    return {
        "generate, 500 puzzles": lambda x: lambda: generate(500 * x, seed=_SEED),
        "solve, 1,000 puzzles": on_puzzles("gram.puzzles.solver:solve", 1000),
        "propagate, 1,000 puzzles": on_puzzles("gram.puzzles.solver:propagate", 1000),
        "fingerprints, 1,000 puzzles": on_puzzles("gram.puzzles.fingerprint:fingerprints", 1000),
        "read_puzzles, 20,000 puzzles": reading,
        "Backtrack.decode, 200 puzzles": decoding,
        "evaluator.run, 452 boards": on_boards("tictacmoe.evaluator:run"),
        "play, 452 boards": on_boards("tictacmoe.wrapper:play"),
        "to_packet, 1,000 parameters": on_net(lambda lab: lab.model.to_packet().to_bytes()),
        "Lab.run, 1,000 parameters": on_net(lambda lab: lab.run(lab.units[0].dose(0)).count()),
    }


def compare(cases, words, cost):
    rows, verdicts = [], []
    for name in (name for name in cases if not words or any(word in name for word in words)):
        (seconds, megabytes), (more_seconds, more_megabytes) = (cost(name, scale) for scale in (1, 10))
        verdicts.append(max(more_seconds / seconds, more_megabytes / megabytes) <= MOST_GROWTH)
        times, sizes = (seconds, more_seconds), (megabytes, more_megabytes)
        rows.append(
            [
                name + " MISSED" * (not verdicts[-1]),
                *(f"{t:.3g}" for t in times),
                *(f"{s:.0f}" for s in sizes),
            ]
        )
    print_table(Table("", ["case, small input", "s", "s at 10x", "MB", "MB at 10x"], rows))
    return all(verdicts)


def commands(options):
    cases = command_cases(options.scratch)

    def cost(name, scale):
        line = cases[name](scale)
        # The small one runs twice, and its first run fills the caches.
        wall, _, megabytes, _ = [command(*line) for _ in range(2 if scale == 1 else 1)][-1]
        return wall, megabytes

    return compare(cases, options.words, cost)


def library(options):
    def cost(name, scale):
        seconds = options.scratch / "seconds"
        megabytes = python_cost(__file__, "call", name, scale, seconds).megabytes
        return float(seconds.read_text()), megabytes

    return compare(library_cases(options.scratch), options.words, cost)


def call(options):
    """One library case, in this process."""
    function = library_cases(options.scratch)[options.name](options.scale)
    function()
    return options.seconds.write_text(str(call_seconds(function)[0]))


if __name__ == "__main__":
    parser, modes = command_line(__doc__, commands, library, call)
    for mode in (commands, library):
        modes[mode].add_argument("words", nargs="*")
    for name, kind in (("name", str), ("scale", int), ("seconds", Path)):
        modes[call].add_argument(name, type=kind)
    exit_with_verdict(parser)
