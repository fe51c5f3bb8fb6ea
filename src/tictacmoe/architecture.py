"""The sizes of a net, and the tensors and stages that follow from them. Float and integer nets share it."""

import math
from dataclasses import dataclass
from typing import Literal

from gramrun.errors import UserError
from tictacmoe.game import SQUARES

FrontEnd = Literal["table", "attention"]
Shapes = dict[str, tuple[int, ...]]

# Small enough that every packet fits a 6502's memory, and that no matrix product can pass 64 bits.
LIMITS = {"lanes": (2, 16), "experts": (1, 16), "hidden": (1, 16), "table_width": (1, 64)}

FRONT_STAGES = {
    "table": ("table_sum", "table_gelu"),
    "attention": (
        "board_embedding",
        "board_normalized",
        "board_query",
        "board_key",
        "board_value",
        "attention_scores",
        "attention_probs",
        "attended",
        "projected",
        "attention_residual",
    ),
}
# Axis 1 of these is the route slot, so they hold values only for the experts that ran.
SLOT_STAGES = ("gates", "expert_hidden_pre", "expert_hidden", "expert_outputs")
TAIL_STAGES = (
    *("readout_pre", "readout_gelu", "norm2_output", "router_scores", "routes"),
    *SLOT_STAGES,
    *("merged", "logits"),
)
PROBABILITY_STAGES = ("attention_probs", "gates")  # Q15; the others, but for the routes, are Q11

# Multiplied tensors: an exponent per output, and int8 or int16 codes. All others are Q11 int16.
MATRICES = (
    *("query.weight", "key.weight", "value.weight", "projection.weight"),
    *("readout.weight", "router.weight", "expert_w1", "expert_w2", "output.weight"),
)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    front_end: FrontEnd = "table"
    lanes: int = 8
    experts: int = 4
    hidden: int = 4  # units in each expert
    top_k: int = 2
    table_width: int = 16

    def __post_init__(self) -> None:
        if self.front_end not in tuple(FRONT_STAGES):
            raise UserError(f"the front end must be 'table' or 'attention', not {self.front_end!r}")
        for name, (low, high) in (LIMITS | {"top_k": (1, self.experts)}).items():
            value = getattr(self, name)
            if type(value) is not int or not low <= value <= high:
                raise UserError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        if self.front_end == "attention":  # it has no table, and its stored forms no width
            object.__setattr__(self, "table_width", Architecture.table_width)

    @property
    def stages(self) -> tuple[str, ...]:
        return FRONT_STAGES[self.front_end] + TAIL_STAGES

    @property
    def shapes(self) -> Shapes:
        """Every tensor, in packet order."""
        lanes, experts, hidden = self.lanes, self.experts, self.hidden
        return self._front_shapes() | {
            "readout.bias": (lanes,),
            "norm2.weight": (lanes,),
            "norm2.bias": (lanes,),
            "router.weight": (experts, lanes),
            "router.bias": (experts,),
            "expert_w1": (experts, lanes, hidden),
            "expert_b1": (experts, hidden),
            "expert_w2": (experts, hidden, lanes),
            "expert_b2": (experts, lanes),
            "output.weight": (SQUARES, lanes),
            "output.bias": (SQUARES,),
        }

    @property
    def matrices(self) -> tuple[str, ...]:
        return tuple(name for name in self.shapes if name in MATRICES)

    @property
    def parameter_count(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def _front_shapes(self) -> Shapes:
        lanes, width = self.lanes, self.table_width
        if self.front_end == "table":
            return {
                "table.weight": (3 * SQUARES, width),
                "table.bias": (width,),
                "readout.weight": (lanes, width),
            }
        return {
            "position": (SQUARES, lanes),
            "occupancy.weight": (3, lanes),
            "side.weight": (2, lanes),
            "norm1.weight": (lanes,),
            "norm1.bias": (lanes,),
            "query.weight": (lanes, lanes),
            "key.weight": (lanes, lanes),
            "value.weight": (lanes, lanes),
            "projection.weight": (lanes, lanes),
            "readout.weight": (lanes, SQUARES * lanes),
        }
