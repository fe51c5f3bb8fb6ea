"""Measure the times in docs/studies.md. Exits with 1 if a target is missed.

python benchmarks/studies.py [--model FILE | --largest]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import call_seconds, command, import_seconds, meets
from tictacmoe_support import LARGEST, random_model  # measure puts tests/ on the path

from gramrun.report import Table, print_table
from tictacmoe.evaluator import run
from tictacmoe.loading import SHIPPED_PACKET
from tictacmoe.studies import Lab, expand

# Targets are of CPU time, for models of the default size.
MOST_STUDY_SECONDS = 30
MOST_STUDY_RATIO = 20  # of a whole study over importing the libraries that it needs
MOST_LESION_RATIO = 4  # of a lesion, with its canonical and raw counts, over a plain pass


def measure(model):
    lab = Lab.load(model)

    def lesion():
        effect = lab.run(lab.units[0].dose(0))
        return effect.count(), effect.count(raw=True)

    plain, counted = call_seconds(lambda: run(lab.model)), call_seconds(lesion)
    calls = {
        "plain pass": plain,
        "lesion and counts": counted,
        "exact expansion": call_seconds(lambda: expand(lab.model, lab.baseline)),
    }
    rows = [[name, *(f"{1e3 * t:,.1f}" for t in times)] for name, times in calls.items()]
    print_table(Table("Python", ["call", "wall ms", "CPU ms"], rows))

    _, imports = import_seconds()
    rows, seconds = [], []
    for name in ("interventions", "paths"):
        wall, cpu, _, results = command("evaluate", "job=study", f"study={name}", f"model={model}")
        seconds.append(cpu)
        rows.append(
            [name, f"{results['interventions']:,}", f"{wall:.1f}", f"{cpu:.1f}", f"{cpu / imports:.1f}"]
        )
    print_table(Table("Command", ["study", "interventions", "wall s", "CPU s", "x imports"], rows))
    return (
        meets("a lesion, times a plain pass", counted[1] / plain[1], most=MOST_LESION_RATIO)
        & meets("seconds for the slower study", max(seconds), most=MOST_STUDY_SECONDS)
        & meets("the slower study, times its imports", max(seconds) / imports, most=MOST_STUDY_RATIO)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    models = parser.add_mutually_exclusive_group()
    models.add_argument("--model", type=Path, default=SHIPPED_PACKET)
    models.add_argument("--largest", action="store_true", help="random weights in the largest shape")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.largest:
            options.model = Path(folder, "largest.packet")
            options.model.write_bytes(random_model(front_end="attention", **LARGEST).to_packet().to_bytes())
        sys.exit(0 if measure(options.model) else 1)
