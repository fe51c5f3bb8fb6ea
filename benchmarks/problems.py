"""Measure the figures of docs/problems-results.md. Exits with 1 if a target is missed.

python benchmarks/problems.py published DATA   queens and graphs, from a directory with queens/ and colouring/
python benchmarks/problems.py transfer         kinds that the general model never trained on
python benchmarks/problems.py growth           time and memory at 1,000, 10,000 and 100,000 options
"""

import json
import time
from pathlib import Path

import held_out_kinds
import numpy as np
import torch
from measure import command, command_line, exit_with_verdict, meets
from sat_oracle import solve_with_sat

from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.model import GENERAL_MODEL, load_model
from gram.operators import CavityOperator
from gram.problems.exact import solve_exactly
from gramrun.intervals import Estimate, wilson

DIMACS_COLOURS = {
    4: ["mug88_1"],
    5: ["myciel4", "queen5_5", "DSJC125.1", "le450_5c"],
    6: ["myciel5"],
    7: ["queen6_6", "queen7_7"],
    8: ["miles250"],
    9: ["games120"],
    11: ["anna", "huck"],
}
TRANSFER_TARGETS = {  # the budget of steps, and the fraction to solve
    "jigsaw": (8192, 0.95),
    "diagonal": (8192, 0.95),
    "newspaper_16x16": (8192, 0.95),
    "futoshiki": (8192, 0.80),
    "minimal_16x16": (32768, 0.80),
}
GROWTH_STEPS = 32
CONTROL_STEPS = 128  # of an untrained operator, to show what the decoder and the formula do alone


def evaluate_sets(*overrides):
    sets = command("evaluate", "decode=backtrack", *overrides)[-1]["sets"]
    for scores in sets:
        blind = scores["baselines"]["blind search"]
        costs = "{solved} solved, {mean_steps:.1f} steps, {mean_nodes:.1f} nodes, {seconds_a_puzzle:.2g} s"
        print(f"{scores['name']}: {Estimate(**scores['exact_accuracy'])} of {scores['puzzles']}")
        print(f"  model: {costs.format(**scores)}\n  blind search: {costs.format(**blind)}")
        print(f"  E0: {scores['baselines']['E0']['solved']} solved")
    return sets


def published(options):
    queens, graphs, verdicts = options.data / "queens", options.data / "colouring", []
    sets = evaluate_sets("job=queens", f"puzzles=[{queens}/8-test.csv,{queens}/10-test.csv]")
    sets += evaluate_sets("job=queens", f"sizes={list(range(12, 41))}".replace(" ", ""))
    verdicts.append(meets("queens missed", sum(found["puzzles"] - found["solved"] for found in sets), most=0))
    (scores,) = evaluate_sets("job=queens", f"puzzles={queens}/10-test.csv", "solutions=20", "limit=1000")
    print(f"coverage: {Estimate(**scores['coverage'])}")
    verdicts.append(meets("coverage", scores["coverage"]["value"], least=0.85))
    sets = evaluate_sets("job=colouring", f"puzzles=[{graphs}/3col-50,{graphs}/3col-100]")
    for scores, target in zip(sets, (0.98, 0.90), strict=True):
        verdicts.append(meets(scores["name"], scores["exact_accuracy"]["value"], least=target))
    solved_count = 0
    for colours, names in DIMACS_COLOURS.items():
        files = ",".join(f"{graphs}/dimacs/{name}.col" for name in names)
        sets = evaluate_sets("job=colouring", f"colours={colours}", f"puzzles=[{files}]")
        solved_count += sum(scores["solved"] for scores in sets)
    return all([*verdicts, meets("DIMACS graphs solved", solved_count, least=9)])


def transfer(options):
    engine, verdicts = Engine(load_model(options.model).operator), []
    torch.manual_seed(0)
    control = Engine(CavityOperator(engine.operator.settings))
    for name, (steps, target) in TRANSFER_TARGETS.items():
        generate = getattr(held_out_kinds, f"generate_{name}")
        problems = [generate(np.random.default_rng([options.seed, index])) for index in range(options.count)]
        solvers = {
            "blind search": lambda problems: sum(solve_exactly(item).solution_count for item in problems),
            "CaDiCaL": lambda problems: sum(solve_with_sat(item) for item in problems),
        }
        start = time.perf_counter()
        decoded = Backtrack(steps=steps).decode(engine, problems)
        seconds = (time.perf_counter() - start) / len(problems)
        solved = [
            problem.is_solution(answer) for problem, answer in zip(problems, decoded.answers, strict=True)
        ]
        print(f"{name}: {sum(solved)} of {len(solved)}, {wilson(np.mean(solved), len(solved))}", end=", ")
        print(f"{decoded.steps.mean():.1f} steps, {decoded.nodes.mean():.1f} nodes, {seconds:.2g} s")
        control_count = Backtrack(steps=CONTROL_STEPS).decode(control, problems).solved.sum()
        early_count = (decoded.solved & (decoded.steps <= CONTROL_STEPS)).sum()
        print(f"  within {CONTROL_STEPS} steps: {early_count}; untrained: {control_count}")
        for solver_name, solve in solvers.items():
            solve(problems[:1])
            start = time.perf_counter()
            print(
                f"  {solver_name}: {solve(problems)}, {(time.perf_counter() - start) / len(problems):.2g} s"
            )
        verdicts.append(meets(name, np.mean(solved), least=target))
    return all(verdicts)


def write_planted_colouring(path, option_count):
    """Four colours and a mean degree of 8, so 8 memberships an option. No trajectory solves it at once."""
    generator, vertex_count = np.random.default_rng(0), option_count // 4
    first = generator.integers(vertex_count, size=4 * vertex_count)
    second = (
        4 * generator.integers(vertex_count // 4, size=len(first))
        + (first + generator.integers(1, 4, len(first))) % 4
    )
    record = {
        "variables": [[f"{vertex}={colour}" for colour in range(4)] for vertex in range(vertex_count)],
        "at_most_one": [
            [f"{u}={c}", f"{v}={c}"] for u, v in zip(first, second, strict=True) for c in range(4)
        ],
    }
    path.write_text(json.dumps(record))
    return path


def growth(options):
    costs = {}
    for option_count in (16, 1000, 10_000, 100_000):
        path = write_planted_colouring(options.scratch / "problem.jsonl", option_count)
        job = "job=constraints", f"puzzles={path}", f"decode.steps={GROWTH_STEPS}"
        wall, _, megabytes, results = command("evaluate", *job)
        (scores,) = results["sets"]
        costs[option_count] = scores["seconds_a_puzzle"] / scores["mean_steps"], wall, megabytes
        print("{:,} options: {:.2g} s a step, {:.1f} s, {:.0f} MB".format(option_count, *costs[option_count]))
    ratios = zip(("step", "command", "memory"), np.divide(costs[100_000], costs[10_000]), strict=True)
    verdicts = [meets(f"{name} at ten times the size", ratio, most=15) for name, ratio in ratios]
    return all(verdicts)


if __name__ == "__main__":
    parser, modes = command_line(__doc__, published, transfer, growth)
    modes[published].add_argument("data", type=Path)
    modes[transfer].add_argument("--model", type=Path, default=GENERAL_MODEL)
    modes[transfer].add_argument("--count", type=int, default=100)
    modes[transfer].add_argument("--seed", type=int, default=2027)
    exit_with_verdict(parser)
