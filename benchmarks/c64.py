"""Measure the Commodore 64 figures of docs/c64.md. Exits with 1 if a target is missed.

python benchmarks/c64.py cycles [--reference FILE]   every raw board on sim65, from Debian's cc65
python benchmarks/c64.py export                      the time that export_c64.py takes
python benchmarks/c64.py screenshot FILE             a game in progress, on c64py and open-roms
"""

from pathlib import Path

from measure import command, command_line, exit_with_verdict, meets  # which also puts tests/ on the path

from gramrun.report import Table, print_table
from tictacmoe.c64.check import compare
from tictacmoe.c64.engine import build_engine
from tictacmoe.c64.game import build_game
from tictacmoe.game import domain
from tictacmoe.loading import SHIPPED_PACKET, load_model

ORIGINAL_CYCLES = 8_087_911  # Falken-9's mean, as its authors count it
MOST_CYCLES = {"shipped": (100_000, 130_000), "reference": (1_000_000, 1_200_000)}  # mean, worst
MOST_EXPORT_SECONDS = 60


def cycles(options):
    from sim65 import Sim65

    paths = {"shipped": SHIPPED_PACKET} | ({"reference": options.reference} if options.reference else {})
    rows, verdicts = [], []
    for name, path in paths.items():
        engine = build_engine(load_model(path))
        totals = compare(engine, range(len(domain().raw_boards)), Sim65(engine, options.scratch)).totals
        most_mean, most = MOST_CYCLES[name]
        verdicts.append(totals.mean() <= most_mean and totals.max() <= most)
        figures = len(totals), totals.mean(), most_mean, totals.max(), most, ORIGINAL_CYCLES / totals.mean()
        rows.append([name, *(f"{figure:,.0f}" for figure in figures)])
    columns = ["model", "exact boards", "mean", "target", "worst", "target", "x Falken-9"]
    print_table(Table("Cycles a move", columns, rows))
    return all(verdicts)


def export(options):
    wall, cpu, *_ = command("export_c64")
    return meets(f"seconds to export, with {cpu:.1f} s of CPU time", wall, most=MOST_EXPORT_SECONDS)


def screenshot(options):
    from commodore import Commodore

    folder = options.scratch
    (folder / "game.prg").write_bytes(build_game(build_engine(load_model())).prg())
    c64 = Commodore(folder)
    c64.load_and_run(folder / "game.prg")
    for key in "19":
        c64.wait_for("YOUR MOVE")
        c64.press(key)
    c64.wait_for("YOUR MOVE")
    c64.screenshot(options.file)
    return True


if __name__ == "__main__":
    parser, modes = command_line(__doc__, cycles, export, screenshot)
    modes[cycles].add_argument("--reference", type=Path, help="Falken-9's network, as a model.json")
    modes[screenshot].add_argument("file", type=Path)
    exit_with_verdict(parser)
