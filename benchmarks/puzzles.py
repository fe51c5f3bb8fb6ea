"""Measure the figures of docs/puzzles.md. Exits with 1 if a target is missed.

python benchmarks/puzzles.py solver FILE   solve and generate on one core, beside Debian's qqwing
python benchmarks/puzzles.py reader        read 0.4 and 4 million rows, beside Python's csv module
"""

from measure import call_seconds, command_line, exit_with_verdict, meets, process_cost, python_cost

from gram.puzzles.grids import to_text
from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, solve
from gramrun.threads import limit_threads

_GENERATED = 300


@limit_threads(1)
def solver(options):
    puzzles, listing = read_puzzles(options.file, 1000).grids, options.scratch / "puzzles.txt"
    listing.write_text("\n".join(to_text(puzzles)) + "\n")
    with listing.open() as stdin:
        peer_solving = process_cost("qqwing", "--solve", "--count-solutions", "--one-line", stdin=stdin).wall
    peer_generating = process_cost("qqwing", "--generate", _GENERATED, "--one-line").wall
    solve(generate(1, seed=0))  # loads the compiled loops
    solving = call_seconds(lambda: solve(puzzles))[0]
    generating = call_seconds(lambda: generate(_GENERATED, seed=0))[0]
    verdicts = []
    for what, count, ours, peer, least in (
        ("solved with a uniqueness proof", len(puzzles), solving, peer_solving, 2000 / 230),
        ("minimal puzzles generated", _GENERATED, generating, peer_generating, 800 / 180),
    ):
        print(f"{what}: {count / ours:,.0f} a second; qqwing: {count / peer:,.0f}")
        verdicts.append(meets("times qqwing", peer / ours, least=least))
    return all(verdicts)


def reader(options):
    puzzles, path = generate(1000, seed=0), options.scratch / "puzzles.csv"
    pairs = zip(to_text(puzzles), to_text(solve(puzzles).grids), strict=True)
    block = "".join(f"generated,{puzzle},{answer},0\n" for puzzle, answer in pairs)
    for thousands in (400, 4000):
        with path.open("w") as file:
            file.writelines(["source,question,answer,rating\n", *[block] * thousands])
        ours = python_cost("-c", "import sys, gram.puzzles.reader as r; r.read_puzzles(sys.argv[1])", path)
        plain = python_cost("-c", "import sys, csv; list(csv.reader(open(sys.argv[1])))", path)
        for name, cost in (("read_puzzles", ours), ("csv.reader", plain)):
            print(f"{thousands * 1000:,} rows, {name}: {cost.wall:.1f} s, {cost.megabytes:,.0f} MB")
    return meets("time, times csv.reader", ours.wall / plain.wall, most=1.2) & meets(
        "memory, times csv.reader", ours.megabytes / plain.megabytes, most=1
    )


if __name__ == "__main__":
    parser, modes = command_line(__doc__, solver, reader)
    modes[solver].add_argument("file", help="hard puzzles, such as Sudoku-Extreme")
    exit_with_verdict(parser)
