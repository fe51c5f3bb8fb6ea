"""A frozen model with its baseline pass: where every experiment starts."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from gramrun.errors import UserError
from quantize.fixed import round_div
from quantize.packet import DEFAULT_LOAD_ADDRESS, MAGIC, Packet
from tictacmoe.edits import Edit, WeightEdit
from tictacmoe.evaluator import rerun, run
from tictacmoe.game import Bools
from tictacmoe.loading import SHIPPED_PACKET, load_model
from tictacmoe.model import IntegerModel
from tictacmoe.studies.effects import Effect
from tictacmoe.studies.expansion import Expansion, expand
from tictacmoe.studies.units import FULL_DOSE, Unit


class Lab:
    """Arrays have a row for each of the 627 canonical boards, in ID order. No edit outlasts its `run`."""

    def __init__(self, model: IntegerModel, load_address: int = DEFAULT_LOAD_ADDRESS) -> None:
        self.model = model
        self.packet = model.to_packet(load_address)
        self.baseline = run(model)
        shape = model.architecture
        self.units = [Unit(expert, index) for expert in range(shape.experts) for index in range(shape.hidden)]

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """From a packet, a model.json or a checkpoint; by default, the model in the package."""
        model = load_model(path)
        data = Path(path or SHIPPED_PACKET).read_bytes()
        return cls(model, Packet.from_bytes(data).load_address) if data.startswith(MAGIC) else cls(model)

    def run(self, *edits: Edit) -> Effect:
        return Effect(self.baseline, rerun(self.model, self.baseline, edits))

    def unit(self, name: str) -> Unit:
        """The unit with a name such as "E1.h0"."""
        for unit in self.units:
            if str(unit) == name:
                return unit
        raise UserError(f"there is no unit {name}; this model has {self.units[0]} to {self.units[-1]}")

    def lane(self, lane: int) -> int:
        """The same number, once it is known to be a lane."""
        if lane not in range(self.model.architecture.lanes):
            raise UserError(
                f"there is no lane {lane}; this model has 0 to {self.model.architecture.lanes - 1}"
            )
        return lane

    def next_unit(self, unit: Unit) -> Unit:
        """The adjacent control: the following unit of the same expert, wrapping round."""
        return Unit(unit.expert, (unit.index + 1) % self.model.architecture.hidden)

    def ran(self, units: Iterable[Unit]) -> Bools:
        """Where the experts of all these units ran. One with a gate of 0 did."""
        return np.all(self.baseline.ran[:, [unit.expert for unit in units]], axis=1)

    def activation(self, unit: Unit) -> np.ma.MaskedArray:
        """Q11, masked where the unit's expert did not run."""
        return unit.activation(self.baseline)

    def gate(self, unit: Unit) -> np.ma.MaskedArray:
        """Q15, masked where the unit's expert did not run."""
        return unit.gate(self.baseline)

    def dose_weight(self, unit: Unit, lane: int, quarters: int) -> WeightEdit:
        """Keep `quarters`/4 of the one stored weight from a unit to a lane."""
        index = (unit.expert, unit.index, self.lane(lane))
        code = self.model.tensors["expert_w2"].codes[index]
        return WeightEdit("expert_w2", index, round_div(code * quarters, FULL_DOSE))

    @cached_property
    def expansion(self) -> Expansion:
        return expand(self.model, self.baseline)
