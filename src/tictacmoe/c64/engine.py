"""The 6502 engine for one model: the whole forward pass and the wrapper, specialized from proven ranges.

The network only ever sees the 627 canonical boards, so one pass of the host evaluator gives the exact range
of every stage, and with it the narrowest kernel that is exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from quantize.errors import QuantizeError
from quantize.fixed import peak
from quantize.mos6502.layers import Linear, Norm, Weights
from quantize.mos6502.memory import Block
from quantize.mos6502.operands import Vector
from quantize.mos6502.program import Image, Program
from quantize.mos6502.tables import planes
from quantize.packet import DEFAULT_LOAD_ADDRESS
from tictacmoe.architecture import PROBABILITY_STAGES
from tictacmoe.errors import explained
from tictacmoe.evaluator import Trace, run
from tictacmoe.game import LINES, SQUARES, SYMMETRIES, domain
from tictacmoe.model import IntegerModel
from tictacmoe.wrapper import NO_MOVE, TIE_ORDER

ROOM = range(0x1000, 0xD000)  # the game lies below, and the I/O chips above
UNDER_KERNAL = range(0xE000, 0xFFFA)  # LOAD cannot reach it, but a large model's working memory can use it
TOKENS = 3 * SQUARES  # (square, mark) pairs, for each side to move
# These only feed the attention scores, which are tabulated, so the engine never holds them.
FOLDED_STAGES = ("board_normalized", "board_query", "board_key")


@dataclass(frozen=True)
class Engine:
    model: IntegerModel
    trace: Trace  # of the host evaluator, on the canonical boards
    image: Image
    stages: dict[str, Vector]  # where the engine keeps each stage that it holds, in order

    @property
    def steps(self) -> list[str]:
        """What a call runs, in order. Each starts at the label `run_<step>`."""
        return ["validate", "canonicalize", *self.stages, "choose"]


def build_engine(model: IntegerModel, load_address: int = DEFAULT_LOAD_ADDRESS) -> Engine:
    plan = _Plan(model, load_address)
    with explained("the C64 engine"):
        try:
            image = _link(plan, Program("tictacmoe.c64"))
        except QuantizeError:
            image = _link(plan, Program("tictacmoe.c64", roomy=False))
    return Engine(model, plan.trace, image, plan.stages)


def _link(plan: _Plan, program: Program) -> Image:
    code = program.templates.get_template("engine.asm").render(
        plan=plan,
        stages=plan.stages,
        shape=plan.model.architecture,
        LINES=LINES,
        NO_MOVE=NO_MOVE,
        SYMMETRIES=SYMMETRIES,
        TIE_ORDER=TIE_ORDER,
        TOKENS=TOKENS,
    )
    packet = Block("packet", plan.packet.size, plan.packet.to_bytes(), start=plan.packet.load_address)
    return program.link(code, packet, ROOM, UNDER_KERNAL)


class _Plan:
    """Answers the templates' questions about one model."""

    def __init__(self, model: IntegerModel, load_address: int) -> None:
        self.model, self.packet, self.trace = model, model.to_packet(load_address), run(model)
        self.stages = {name: self._vector(name) for name in self.trace if name not in FOLDED_STAGES}

    def codes(self, tensor: str) -> str:
        return f"packet+{self.packet.placements[tensor].codes}"

    def linear(self, target: str, matrix: str, source: str, bias: str | None = None) -> Linear:
        exponents = f"packet+{self.packet.placements[matrix].exponents}"
        return Linear(
            source=self.stages[source],
            target=self.stages[target],
            weights=Weights.of_tensor(self.model.tensors[matrix], self.codes(matrix), exponents),
            usage=self.trace.usage[target],
            bias=bias and self.codes(bias),
            routes=self.stages["routes"],
            input_peak=peak(self.trace[source]),
        )

    def mix(self, target: Vector, stage: str, probabilities: str, values: str) -> Linear:
        """The weighted sum in `stage`, kept in `target`. It lies among the values, so it never saturates."""
        weights = Weights.of_values(self.stages[values], items=self.trace[probabilities].shape[-1])
        usage = replace(self.trace.usage[stage], clamps=0)
        return Linear(source=self.stages[probabilities], target=target, weights=weights, usage=usage)

    def norm(self, target: str, layer: str, source: str) -> Norm:
        return Norm.proven(
            self.stages[source],
            self.stages[target],
            self.trace[source],
            weight=self.codes(f"{layer}.weight"),
            bias=self.codes(f"{layer}.bias"),
        )

    def token_table(self, stage: str) -> bytes:
        """A stage that depends on one token as [side, token, lane], or on two as [side, token, token].

        Entries that no canonical board has are never read, and stay 0.
        """
        values, game = self.trace[stage], domain()
        tokens = 3 * np.arange(SQUARES) + game.boards  # [N, 9]
        paired = stage == "attention_scores"
        columns = tokens[:, None, :] if paired else np.arange(values.shape[-1])
        table = np.zeros((2, TOKENS, TOKENS if paired else values.shape[-1]), dtype=np.int64)
        table[game.plies[:, None, None] % 2, tokens[:, :, None], columns] = values
        return planes(table, self.stages[stage].width)

    def _vector(self, stage: str) -> Vector:
        values, name = self.trace[stage], f"stage_{stage}"
        if stage == "routes":
            return Vector(name, values[0].size, 1)
        if stage in PROBABILITY_STAGES:
            return Vector(name, values[0].size, 2, signed=False)
        return Vector.holding(name, values)
