"""Measure the figures of docs/cavity-sudoku.md. Exits with 1 if a target is missed.

python benchmarks/cavity_sudoku.py cost FILE                   every operation that decoding executes
python benchmarks/cavity_sudoku.py baselines FILE VALIDATION   belief propagation and uniform beliefs
"""

import itertools
from pathlib import Path

import torch
from belief_propagation import create_baseline_engine
from measure import command_line, exit_with_verdict, meets
from operation_counter import ArithmeticCounter

from gram.decode import batched
from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.decode.trajectory import Trajectory
from gram.model import CAVITY_MODEL, REGENERATION_MODEL, load_model
from gram.puzzles.reader import read_puzzles
from gramrun.intervals import wilson

DECODERS = {Backtrack: CAVITY_MODEL, Trajectory: REGENERATION_MODEL}
BASELINE_STEPS = 256


def cost(options):
    """Reports give an upper bound. This counts what runs, the decoder's own operations included."""
    puzzles, advance, verdicts = read_puzzles(options.file, options.limit).grids, batched._Worker.advance, []
    torch.set_num_threads(1)
    for decoder_class, path in DECODERS.items():
        engine, counter = Engine(load_model(path).operator), ArithmeticCounter()

        def advance_counted(worker, counter=counter):
            with counter:  # on the worker's thread
                return advance(worker)

        batched._Worker.advance = advance_counted
        steps = decoder_class(steps=BASELINE_STEPS).decode(engine, puzzles).steps
        bound = steps @ list(map(engine.runner.count_step_flops, engine.operator.convert_array(puzzles)))
        floats, integers = counter.float_count / bound, counter.integer_count / bound
        print(f"{decoder_class.__name__}: floating point {floats:.3f} of the bound, integers {integers:.3f}")
        verdicts.append(meets("executed, over the reported bound", floats + integers, most=1.1))
    return all(verdicts)


def baselines(options):
    validation, puzzles = (
        read_puzzles(options.validation, 32).grids,
        read_puzzles(options.file, options.limit).grids,
    )
    verdicts = []
    for decoder_class, path in DECODERS.items():
        decoder = decoder_class(steps=BASELINE_STEPS)
        input_weights = (0,) if decoder_class is Backtrack else (0.5, 1.5)
        settings = min(
            itertools.product((0.25, 0.5), (0.6, 0.8, 1.0), input_weights),
            key=lambda settings: decoder.decode(create_baseline_engine(*settings), validation).steps.mean(),
        )
        engines = {
            "the model": Engine(load_model(path).operator),
            f"belief propagation {settings}": create_baseline_engine(*settings),
        }
        if decoder_class is Backtrack:
            engines["uniform beliefs"] = create_baseline_engine(0, 0, 0)
        fractions = [decoder.decode(engine, puzzles).solved.mean() for engine in engines.values()]
        for name, fraction in zip(engines, fractions, strict=True):
            print(f"{decoder.name}, {name}: {wilson(fraction, len(puzzles))} in {BASELINE_STEPS} steps")
        verdicts.append(meets("the model's lead", fractions[0] - max(fractions[1:]), least=0))
    return all(verdicts)


if __name__ == "__main__":
    parser, modes = command_line(__doc__, cost, baselines)
    for mode in modes.values():
        mode.add_argument("file", type=Path, help="hard puzzles, such as Sudoku-Extreme")
        mode.add_argument("--limit", type=int, default=200)
    modes[baselines].add_argument("validation", type=Path, help="puzzles on which the baseline is tuned")
    exit_with_verdict(parser)
