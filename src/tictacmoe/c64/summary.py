"""What a check of the engine covered and measured, as report values and as sentences."""

from typing import Any

import numpy as np

from tictacmoe.c64.check import Agreement
from tictacmoe.c64.engine import Engine
from tictacmoe.game import domain

PAL_HERTZ = 985_248


def summarize(engine: Engine, agreement: Agreement, refusals: int) -> dict[str, Any]:
    ids = domain().raw_ids[agreement.rows]
    return {
        "boards": len(ids),
        "canonical_boards": len(np.unique(ids)),
        "refused_boards": refusals,
        "stages": list(engine.stages),
        "experts": np.unique(engine.trace["routes"][ids]).tolist(),
        "symmetries": np.unique(domain().raw_symmetries[agreement.rows]).tolist(),
        "cycles": {"mean": float(agreement.totals.mean()), "worst": int(agreement.totals.max())},
    }


def describe(summary: dict[str, Any]) -> list[str]:
    mean, worst = summary["cycles"]["mean"], summary["cycles"]["worst"]
    return [
        f"On an emulated 6502, the engine matched the host evaluator in {len(summary['stages'])} stages and "
        f"the move on {summary['boards']:,} boards ({summary['canonical_boards']} canonical, "
        f"{len(summary['experts'])} experts, {len(summary['symmetries'])} symmetries), and refused "
        f"{summary['refused_boards']:,} illegal or finished ones.",
        f"A move took {mean:,.0f} cycles on average ({1000 * mean / PAL_HERTZ:,.0f} ms at the PAL clock), "
        f"and {worst:,} at worst.",
    ]
