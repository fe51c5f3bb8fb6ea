"""Every logit as an exact sum of named parts, in unbounded integers over one power of two.

Shapes: N boards, K route slots, E experts, H hidden units, L lanes, 9 squares.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramrun.errors import UserError
from quantize.fixed import INT32_MAX, INT32_MIN, PROBABILITY_BITS, round_div
from quantize.tensor import Tensor
from tictacmoe.evaluator import Trace
from tictacmoe.game import EMPTY, domain
from tictacmoe.model import IntegerModel
from tictacmoe.studies.units import Unit

Exact = NDArray[Any]  # Python ints, in an array of objects

ROUNDINGS = ("expert_rounding", "mix_rounding", "head_rounding")
CLAMPS = ("expert_clamp", "merged_clamp", "head_clamp")


@dataclass(frozen=True, eq=False)
class Expansion:
    """Numerators over `denominator`. A path is a unit's gated activation times two stored weights."""

    bits: int
    parts: dict[str, Exact]  # [N, 9] each; together they make the logits
    trace: Trace
    wiring: Exact  # [E, H, L, 9]: expert_w2 times output.weight

    @property
    def denominator(self) -> int:
        return 1 << self.bits

    @property
    def term_count(self) -> int:
        return self.trace["routes"].size * self.wiring[0].size

    @property
    def residual(self) -> Exact:
        """[N, 9]: all that rounding and clamping add. It is shared, so no unit is credited with it."""
        return np.sum([self.parts[name] for name in ROUNDINGS + CLAMPS], axis=0)

    def terms(self, board: int) -> Exact:
        """[K, H, L, 9]: every hidden-to-lane-to-square path of one board."""
        return _terms(self.trace, self.wiring, board)

    def support(self, unit: Unit, lane: int | None = None) -> np.ma.MaskedArray:
        """[N, 9]: what a unit adds to each logit, by one lane or all. Masked where its expert did not run."""
        lanes = self.wiring[unit.expert, unit.index]
        weights = lanes.sum(axis=0) if lane is None else lanes[lane]
        gated = unit.activation(self.trace) * unit.gate(self.trace)
        return gated[:, None] * (weights / self.denominator).astype(float)


def expand(model: IntegerModel, trace: Trace) -> Expansion:
    """Expand a trace's logits, and check that the parts add up to every one of them.

    The last three stages are worked out afresh here. Residuals read off the trace would cancel whatever the
    evaluator did, and the check could not fail.
    """
    outgoing, lane_bits = _numerators(model.tensors["expert_w2"])  # [E, H, L]
    head, head_bits = _numerators(model.tensors["output.weight"])  # [9, L]
    routes, gates = trace["routes"], _exact(trace["gates"])[:, :, None]
    readout, bias = _exact(trace["readout_gelu"]), _exact(model.tensors["output.bias"].codes)
    expert_bias = _exact(model.tensors["expert_b2"].codes)[routes]  # [N, K, L]

    sums = (_exact(trace["expert_hidden"])[:, :, None] @ outgoing[routes])[:, :, 0]  # [N, K, L]
    outputs, expert_rounding, expert_clamp = _store(sums, lane_bits, expert_bias)
    merged, mix_rounding, merged_clamp = _store((gates * outputs).sum(axis=1), PROBABILITY_BITS, readout)
    _, head_rounding, head_clamp = _store(merged @ head.T, head_bits, bias)

    def from_experts(values: Exact) -> Exact:
        return (gates * values).sum(axis=1) @ head.T

    def from_mix(values: Exact) -> Exact:
        return (values << lane_bits) @ head.T

    def from_head(values: Exact) -> Exact:
        return values << (lane_bits + PROBABILITY_BITS)

    wiring = outgoing[..., None] * head.T
    parts = {
        "readout": from_mix(readout << PROBABILITY_BITS),
        "output_bias": from_head(np.tile(bias, (len(routes), 1)) << head_bits),
        # A board at a time: the largest model has 23 million terms.
        "paths": np.array([_terms(trace, wiring, board).sum(axis=(0, 1, 2)) for board in range(len(routes))]),
        "expert_bias": from_experts(expert_bias << lane_bits),
        "expert_rounding": from_experts(expert_rounding),
        "expert_clamp": from_experts(expert_clamp),
        "mix_rounding": from_mix(mix_rounding),
        "merged_clamp": from_mix(merged_clamp),
        "head_rounding": from_head(head_rounding),
        "head_clamp": from_head(head_clamp),
    }
    bits = lane_bits + PROBABILITY_BITS + head_bits
    if wrong := np.count_nonzero(sum(parts.values()) != _exact(trace["logits"]) << bits):
        raise UserError(
            f"{wrong:,} logits are not the sum of their paths; "
            "expand a trace of this very model, with no edit after expert_hidden"
        )
    return Expansion(bits, parts, trace, wiring)


def centred(values: NDArray[Any]) -> NDArray[Any]:
    """Per-square values [627, 9] less each board's mean over its empty squares: a general lift drops out."""
    empty = domain().boards == EMPTY
    return values - (values * empty).sum(axis=1, keepdims=True) / empty.sum(axis=1, keepdims=True)


def _terms(trace: Trace, wiring: Exact, board: int) -> Exact:
    gated = _exact(trace["expert_hidden"][board]) * _exact(trace["gates"][board])[:, None]  # [K, H]
    return gated[:, :, None, None] * wiring[trace["routes"][board]]


def _store(numerators: Exact, bits: int, addend: Exact) -> tuple[Exact, Exact, Exact]:
    """Round, add and clamp, as a stage does. Also gives what rounding and clamping added, over 2**bits."""
    rounded = round_div(numerators, 1 << bits)
    stored = np.clip(rounded + addend, INT32_MIN, INT32_MAX)
    return stored, (rounded << bits) - numerators, (stored - rounded - addend) << bits


def _numerators(tensor: Tensor) -> tuple[Exact, int]:
    """A tensor's weights as whole numbers over 2**bits, and those bits."""
    bits = max(0, -int(tensor.exponents.min()))
    return _exact(tensor.codes) << _exact(tensor.code_exponents + bits), bits


def _exact(values: NDArray[Any]) -> Exact:
    return values.astype(object)
