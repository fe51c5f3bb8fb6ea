"""The quantizer's report: what each integer stage needs, and how far it lies from the float net."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramrun.report import Table
from quantize.fixed import CERTAIN, ONE
from tictacmoe.architecture import PROBABILITY_STAGES, SLOT_STAGES
from tictacmoe.audit import margins
from tictacmoe.evaluator import Trace

FloatStages = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class StageReport:
    low: int
    high: int
    accumulator_bits: int
    clamps: int
    max_error: float | None  # against the float net, in real units
    rms_error: float | None


@dataclass(frozen=True)
class QuantizationReport:
    """Over the 627 canonical boards. What compares with the float net is None without one."""

    stages: dict[str, StageReport]
    route_flips: int | None  # boards whose ordered routes differ
    smallest_margin: int  # Q11; negative if some set is wrong

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def table(self) -> Table:
        compared = self.route_flips is not None
        columns = ["stage", "low", "high", "accumulator bits", "clamps"]
        rows = []
        for name, stage in self.stages.items():
            row = [
                name,
                f"{stage.low:,}",
                f"{stage.high:,}",
                f"{stage.accumulator_bits or '-'}",
                f"{stage.clamps}",
            ]
            errors = [
                "-" if error is None else f"{error:.4f}" for error in (stage.max_error, stage.rms_error)
            ]
            rows.append(row + errors if compared else row)
        return Table("Integer stages", [*columns, "max error", "rms error"] if compared else columns, rows)

    def note(self) -> str:
        margin = f"Smallest margin: {self.smallest_margin:,} in Q11 ({self.smallest_margin / ONE:.3f})."
        if self.route_flips is None:
            return margin
        return f"{margin} Canonical boards that quantizing routes differently: {self.route_flips}."


def quantization_report(trace: Trace, floats: FloatStages | None = None) -> QuantizationReport:
    same_routes = None if floats is None else (floats["routes"] == trace["routes"]).all(axis=1)
    stages = {}
    for name, values in trace.items():
        errors = np.empty(0)
        if floats is not None and name != "routes":
            errors = np.abs(values / (CERTAIN if name in PROBABILITY_STAGES else ONE) - floats[name])
            if name in SLOT_STAGES:  # after a flip, a slot holds another expert
                errors = errors[same_routes]
        stages[name] = StageReport(
            low=int(values.min()),
            high=int(values.max()),
            **asdict(trace.usage[name]),
            max_error=float(errors.max()) if errors.size else None,
            rms_error=float(np.sqrt(np.mean(errors**2))) if errors.size else None,
        )
    flips = None if same_routes is None else int((~same_routes).sum())
    return QuantizationReport(stages, flips, int(margins(trace["logits"]).min()))
