"""Measure the speed and memory figures of docs/sudoku-results.md. Exits with 1 if a target is missed.

python benchmarks/sudoku.py throughput FILE [--limit N]   beside a pass of TRM's cost, and the matrix peak
python benchmarks/sudoku.py latency FILE                  one puzzle at a time, start-up included
python benchmarks/sudoku.py first_run FILE                ten puzzles from empty caches
python benchmarks/sudoku.py memory                        a file, and one ten times as long
python benchmarks/sudoku.py curves PNG NAKED SINGLES      draw two decode=search reports as one figure
"""

import json
import os
from pathlib import Path

import matplotlib.figure
import torch
from measure import (
    call_seconds,
    command,
    command_line,
    exit_with_verdict,
    import_seconds,
    meets,
)
from sudoku_support import write_puzzles
from torch.nn.functional import rms_norm, silu
from torch.utils.flop_counter import FlopCounterMode

from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, solve
from gramrun.hardware import choose_precision

TRM_GFLOP = 410  # a puzzle
_TRM_BATCH, _TRM_TOKENS, _TRM_WIDTH = 8, 97, 512


def gflop_a_second(function):
    with FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops() / call_seconds(function)[0] / 1e9


def trm_block(dtype):
    """One of the 672 mixer blocks that TRM runs for a puzzle, with random weights."""
    sizes = (_TRM_TOKENS, 512), (_TRM_WIDTH, 1536)
    layers = [
        [torch.randn(shape, dtype=dtype) / 32 for shape in ((n, 2 * hidden), (hidden, n))]
        for n, hidden in sizes
    ]
    start = torch.randn(_TRM_BATCH, _TRM_TOKENS, _TRM_WIDTH, dtype=dtype)

    def block():
        state = start
        for up, down in layers:  # over the tokens, then over the channels
            state = state.transpose(1, 2).contiguous()
            gate, value = (state @ up).chunk(2, -1)
            state = rms_norm(state + (silu(gate) * value) @ down, state.shape[-1:])

    return block


def throughput(options):
    wall, _, megabytes, results = command(
        "evaluate", f"puzzles={options.file}", f"limit={options.limit}", f"model={options.model}"
    )
    (scores,) = results["sets"]
    rate = 1 / scores["seconds_a_puzzle"]
    print(f"{scores['solved']} of {scores['puzzles']} solved, at {scores['mean_gflop']:.2f} GFLOP a puzzle")
    print(f"{rate:.1f} a second while decoding; the whole command: {wall:.0f} s, {megabytes:.0f} MB")
    print(f"decoding runs at {rate * scores['mean_gflop']:.0f} GFLOP/s")
    trm_seconds = {}
    has_bfloat16 = choose_precision("auto", torch.device("cpu")) == "bf16-mixed"  # emulated, it takes minutes
    for dtype in (torch.float32, torch.bfloat16)[: 1 + has_bfloat16]:
        square = torch.randn(1024, 1024, dtype=dtype)
        trm_seconds[dtype] = TRM_GFLOP / gflop_a_second(trm_block(dtype))
        peak = gflop_a_second(lambda square=square: square @ square)
        print(
            f"{dtype}: matrix peak {peak:.0f} GFLOP/s; TRM's cost takes {trm_seconds[dtype]:.2f} s a puzzle"
        )
        print(f"decoding runs at {rate * scores['mean_gflop'] / peak:.3f} of that peak")
    return meets("GFLOP a puzzle", scores["mean_gflop"], most=5) & meets(
        "puzzles a second, times TRM in float32", rate * trm_seconds[torch.float32], least=50
    )


def latency(options):
    puzzles, walls = read_puzzles(options.file, 1000).grids, []
    ranked = solve(puzzles).nodes.argsort()
    imports, _ = import_seconds("hydra, matplotlib.figure, numba, torch")
    for name, index in (("median", ranked[len(ranked) // 2]), ("hardest", ranked[-1])):
        one = write_puzzles(options.scratch / "one.txt", puzzles[[index]])
        wall, _, _, results = command("evaluate", f"puzzles={one}")
        print(f"the {name} for the exact solver: {wall:.1f} s, {results['sets'][0]['mean_steps']:.0f} steps")
        walls.append(wall)
    return meets(f"the slower, times the imports ({imports:.1f} s)", max(walls) / imports, most=5)


def first_run(options):
    caches = ("GRAM_CACHE", "NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "MPLCONFIGDIR")
    imports, _ = import_seconds("hydra, matplotlib.figure, numba, torch")
    os.environ.update({name: str(options.scratch / name) for name in caches})
    wall, *_ = command("evaluate", f"puzzles={options.file}", "limit=10")
    print(f"10 puzzles from empty caches: {wall:.1f} s")
    return meets(f"times the imports ({imports:.1f} s)", wall / imports, most=7)


def memory(options):
    puzzles, peaks = generate(1000, seed=0), []
    for copies in (10, 100):
        file = write_puzzles(options.scratch / "many.txt", puzzles.repeat(copies, axis=0))
        wall, _, megabytes, _ = command("evaluate", f"puzzles={file}", "decode.steps=1", "compile=true")
        print(f"{copies * len(puzzles):,} puzzles: {wall:.0f} s, {megabytes:.0f} MB")
        peaks.append(megabytes)
    return meets("peak memory, long over short", peaks[1] / peaks[0], most=1.1)


def curves(options):
    drawing = matplotlib.figure.Figure(figsize=(7, 3.6), layout="constrained")
    axes = drawing.subplots()
    for colour, path in enumerate(options.reports):
        results = json.loads(path.read_text())["results"]
        kind, scores = results["decoder"]["propagation"], results["sets"][0]
        for name, style, found in (
            ("guided", "-", scores),
            ("blind", "--", scores["baselines"][f"blind, {kind}"]),
        ):
            nodes, shares = zip(*found["solved_within_nodes"], strict=True)
            axes.step(
                [max(1, count) for count in nodes],
                shares,
                f"C{colour}{style}",
                where="post",
                label=f"{name}, {kind}",
            )
    axes.set(xscale="log", xlim=(1, 1000), ylim=(0, 1.02), xlabel="budget of nodes", ylabel="share solved")
    axes.grid(alpha=0.3)
    axes.legend()
    drawing.savefig(options.png, dpi=110)
    return True


if __name__ == "__main__":
    parser, modes = command_line(__doc__, throughput, latency, first_run, memory, curves)
    for mode in (throughput, latency, first_run):
        modes[mode].add_argument("file", type=Path, help="hard puzzles, such as Sudoku-Extreme")
    modes[throughput].add_argument("--limit", type=int, default=1000)
    modes[throughput].add_argument("--model", default="null")
    modes[curves].add_argument("png", type=Path)
    modes[curves].add_argument("reports", type=Path, nargs=2, help="report.json of each kind of propagation")
    exit_with_verdict(parser)
