"""Measure what the framework costs, for docs/performance.md. Exits with 1 if a target is missed.

python benchmarks/overhead.py help
python benchmarks/overhead.py training [OVERRIDE ...]   train.py, beside the same work in a bare loop
"""

import json

from measure import ROOT, command_line, exit_with_verdict, import_seconds, median_seconds, meets, python_cost
from sudoku_support import same_weights

from gramrun.cli import compose


def help(options):
    walls = [
        median_seconds(lambda name=name: python_cost(ROOT / f"{name}.py", "--help"))[0]
        for name in ("train", "evaluate", "export_c64")
    ]
    return meets("seconds for the slowest --help", max(walls), most=1)


def training(options):
    config, out, bare_model = (options.scratch / name for name in ("config.json", "run", "bare.ckpt"))
    config.write_text(json.dumps(compose("train", options.overrides)))
    line = [ROOT / "train.py", *options.overrides, f"out={out}", "overwrite=true"]
    python_cost(*line, "+trainer.max_time=00:00:00:00")  # fills the compiler's cache
    bare_line = [ROOT / "benchmarks/bare_loop.py", config, bare_model]
    rounds = [(python_cost(*line).wall, python_cost(*bare_line).wall) for _ in range(options.repeats)]
    ours, bare = map(min, zip(*rounds, strict=True))
    assert same_weights(out / "model.ckpt", bare_model)

    # The bare loop borrows a Lightning module's methods, so it pays for an import that it does not need.
    needed, paid = (
        import_seconds(modules)[0]
        for modules in ("torch._dynamo", "torch._dynamo, lightning")  # any optimizer imports the first
    )
    bare -= paid - needed
    print(f"train.py: {ours:.1f} s; a bare loop that ends at the same weights: {bare:.1f} s")
    return meets("the command, times the bare loop", ours / bare, most=1.1)


if __name__ == "__main__":
    parser, modes = command_line(__doc__, help, training)
    modes[training].add_argument("--repeats", type=int, default=1, help="the fastest of them counts")
    modes[training].add_argument("overrides", nargs="*")
    exit_with_verdict(parser)
