"""Hidden units, and the edits that address one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tictacmoe.edits import StageEdit, patch, scale
from tictacmoe.evaluator import Trace

FULL_DOSE = 4  # a dose is the number of quarters that remain


@dataclass(frozen=True, order=True)
class Unit:
    """One hidden unit of one expert, after its GELU. Edits reach it only on boards where that expert runs."""

    expert: int
    index: int

    def __str__(self) -> str:
        return f"E{self.expert}.h{self.index}"

    def activation(self, trace: Trace) -> np.ma.MaskedArray:
        return trace.by_expert("expert_hidden")[:, self.expert, self.index]

    def gate(self, trace: Trace) -> np.ma.MaskedArray:
        return trace.by_expert("gates")[:, self.expert]

    def dose(self, quarters: int) -> StageEdit:
        """Keep `quarters`/4 of the activation. A dose of 0 silences the unit."""
        return scale("expert_hidden", quarters, FULL_DOSE, at=self.index, expert=self.expert)

    def patch(self, values: ArrayLike) -> StageEdit:
        """Put in a constant, or a value per board. Masked boards keep their own."""
        return patch("expert_hidden", values, at=self.index, expert=self.expert)
