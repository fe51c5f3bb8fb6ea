"""Clocks and a command line, for all benchmarks. Importing it puts tests/ on the path, for the oracles."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

# A small process starts the measured one, since on Linux a child's peak memory begins at its parent's.
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=figures)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak of the largest process


def call_seconds(function):
    """Wall and CPU time of one call."""
    calls, _ = timeit.Timer(function).autorange()
    clocks = time.perf_counter, time.process_time
    return [
        statistics.median(timeit.repeat(function, timer=clock, number=calls, repeat=3)) / calls
        for clock in clocks
    ]


def process_cost(*arguments, **options):
    with tempfile.NamedTemporaryFile() as figures:
        line = [sys.executable, "-S", "-c", _METER, figures.name, *map(str, arguments)]
        done = subprocess.run(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        if done.returncode:
            sys.exit(done.stdout.decode())
        return Cost(*map(float, figures.read().split()))


def python_cost(*arguments):
    """The cost of a fresh interpreter."""
    return process_cost(sys.executable, *arguments)


def command(name, *overrides):
    """Run a command into a fresh folder. Returns its cost, followed by its results."""
    with tempfile.TemporaryDirectory() as out:
        cost = python_cost(ROOT / f"{name}.py", *overrides, f"out={out}")
        return *cost, json.loads(Path(out, "report.json").read_text())["results"]


def median_seconds(measure):
    """Of three (wall, CPU) measurements, the one with the middle wall time."""
    return sorted(measure()[:2] for _ in range(3))[1]


def import_seconds(modules="hydra, jinja2, matplotlib.figure, pydantic"):
    """Wall and CPU time to import these in a fresh interpreter; by default, what every report needs."""
    return median_seconds(lambda: python_cost("-c", f"import {modules}"))


def meets(what, figure, *, least=None, most=None):
    """Print a figure beside its target, and say whether it meets it."""
    met = figure >= least if most is None else figure <= most
    target = f"at least {least:g}" if most is None else f"at most {most:g}"
    print(f"{what}: {figure:.3g} (target: {target}){'' if met else '  MISSED'}")
    return met


def command_line(description, *measures):
    """A parser with a mode for each function, and each mode's own parser."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    modes = parser.add_subparsers(required=True)
    parsers = {measure: modes.add_parser(measure.__name__) for measure in measures}
    for measure, mode in parsers.items():
        mode.set_defaults(measure=measure)
    return parser, parsers


def exit_with_verdict(parser):
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        sys.exit(0 if options.measure(options) else 1)
