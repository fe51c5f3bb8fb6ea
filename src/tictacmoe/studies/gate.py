"""The checks that a study must pass before it intervenes: baseline parity, then identity controls."""

import numpy as np

from quantize.packet import Packet
from tictacmoe.audit import audit_raw
from tictacmoe.edits import Edit
from tictacmoe.evaluator import Trace, run
from tictacmoe.game import domain
from tictacmoe.model import IntegerModel
from tictacmoe.studies.evidence import Row
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.units import FULL_DOSE
from tictacmoe.wrapper import play


def gate_checks(lab: Lab) -> list[Row]:
    """Each check compares the baseline with another way to the same numbers, and counts the mismatches."""
    stored = IntegerModel.from_packet(Packet.from_bytes(lab.packet.to_bytes()))
    lanes = range(lab.model.architecture.lanes)
    identities: dict[str, list[Edit]] = {
        "full_dose": [unit.dose(FULL_DOSE) for unit in lab.units],
        "self_patch": [unit.patch(lab.activation(unit)) for unit in lab.units],
        "same_weights": [lab.dose_weight(unit, lane, FULL_DOSE) for unit in lab.units for lane in lanes],
    }
    differences = {
        "packet_parity": _stage_differences(lab.baseline, run(stored)),
        "raw_board_parity": _raw_differences(lab),
        **{
            name: _stage_differences(lab.baseline, lab.run(*edits).after)
            for name, edits in identities.items()
        },
    }
    return [
        {"check": name, "compared": differs.size, "mismatches": int(differs.sum())}
        for name, differs in differences.items()
    ]


def _stage_differences(baseline: Trace, other: Trace) -> np.ndarray:
    """[stage, board]: whether the two vectors differ."""
    boards = len(baseline.boards)
    return np.array([(baseline[stage] != other[stage]).reshape(boards, -1).any(axis=1) for stage in baseline])


def _raw_differences(lab: Lab) -> np.ndarray:
    """Studies decide raw boards from the canonical logits. Here the whole player runs on each instead."""
    played, audited = play(lab.model, domain().raw_boards), audit_raw(lab.baseline["logits"]).decision
    squares = (played.logits != audited.logits) | (played.sets != audited.sets)
    return squares.any(axis=1) | (played.moves != audited.moves)
