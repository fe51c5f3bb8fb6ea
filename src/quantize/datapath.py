"""The layers of an integer network: 64-bit sums that never wrap, stored as saturated int32."""

from dataclasses import dataclass

import numpy as np

from quantize.errors import QuantizeError
from quantize.fixed import (
    ACTIVATION_BITS,
    INT32_MAX,
    INT32_MIN,
    NORM_EPSILON,
    PROBABILITY_BITS,
    Ints,
    inverse_sqrt,
    isqrt,
    peak,
    round_div,
    round_shift,
    row_sums,
    signed_bits,
)
from quantize.tensor import Tensor

# Leaves room in an int64 for the half that rounding adds, and for a bias.
_ACCUMULATOR_LIMIT = (1 << 63) - (1 << 33)


@dataclass(frozen=True)
class Usage:
    """What one stage needed, over a whole batch."""

    accumulator_bits: int  # signed width of the widest sum or product before rounding; 0 if it has none
    clamps: int  # values that saturated


class Datapath:
    """Layers that take int32 activations and return unclamped results, for `store` to saturate.

    It notes the widest accumulator since the last `store`, so one forward pass needs one datapath.
    """

    def __init__(self) -> None:
        self._accumulator_bits = 0

    def store(self, values: Ints) -> tuple[Ints, Usage]:
        clamps = 0
        if signed_bits(values) > 32:
            saturated = np.clip(values, INT32_MIN, INT32_MAX)
            values, clamps = saturated, int(np.count_nonzero(saturated != values))
        usage = Usage(self._accumulator_bits, clamps)
        self._accumulator_bits = 0
        return values, usage

    def linear(self, inputs: Ints, matrix: Tensor) -> Ints:
        """[..., in] by [out, in] gives [..., out]."""
        outputs, width = matrix.shape
        sums = self._accumulate(np.matmul, inputs.reshape(-1, width), matrix.codes.T)
        return self._scale(sums, matrix.code_exponents[:, 0]).reshape(*inputs.shape[:-1], outputs)

    def routed_linear(self, inputs: Ints, stack: Tensor, routes: Ints) -> Ints:
        """[batch, slot or 1, in] by the [in, out] matrix that `routes` [batch, slot] picks."""
        sums = self._accumulate(np.matmul, inputs[..., None, :], stack.codes[routes])[..., 0, :]
        return self._scale(sums, stack.code_exponents[:, 0][routes])

    def layer_norm(self, inputs: Ints, weight: Tensor, bias: Tensor) -> Ints:
        lanes = inputs.shape[-1]
        centred = inputs - round_div(row_sums(inputs), lanes)
        squares = self._accumulate(np.matmul, centred[..., None, :], centred[..., None])[..., 0]
        deviation = isqrt(round_div(squares, lanes) + NORM_EPSILON)
        normal = round_div(self._note(centred << ACTIVATION_BITS), deviation)  # at most about sqrt(lanes)
        return round_shift(self._note(normal * weight.codes), ACTIVATION_BITS) + bias.codes

    def attention_scores(self, queries: Ints, keys: Ints) -> Ints:
        """[batch, token, lane] twice gives [batch, query, key], scaled by 1/sqrt(lanes). Rounds twice."""
        dots = round_shift(self._accumulate(np.matmul, queries, keys.swapaxes(-1, -2)), ACTIVATION_BITS)
        factor = np.array([inverse_sqrt(queries.shape[-1])])
        return round_shift(self._accumulate(np.multiply, dots, factor), PROBABILITY_BITS)

    def mix(self, probabilities: Ints, values: Ints) -> Ints:
        """Q15 [batch, row, item] by [batch, item, lane] gives [batch, row, lane]. Rounds once."""
        return round_shift(self._accumulate(np.matmul, probabilities, values), PROBABILITY_BITS)

    def _scale(self, sums: Ints, exponents: Ints) -> Ints:
        if exponents.max(initial=-1) < 0:
            return round_shift(sums, -exponents)
        multiplied = self._accumulate(np.multiply, sums, 1 << np.maximum(exponents, 0))
        return round_div(multiplied, 1 << np.maximum(-exponents, 0))

    def _accumulate(self, product: np.ufunc, left: Ints, right: Ints) -> Ints:
        """`np.matmul` or `np.multiply`, refused if a result would not fit."""
        # The cheap bound clears any trained model. Past it, unbounded integers decide.
        if peak(left) * peak(right) * left.shape[-1] > _ACCUMULATOR_LIMIT:
            largest = peak(product(left.astype(object), right.astype(object)))
            if largest > _ACCUMULATOR_LIMIT:
                raise QuantizeError(
                    f"a sum reaches {largest:,}, too much for 64 bits; use smaller weights or edits"
                )
        return self._note(product(left, right))

    def _note(self, accumulators: Ints) -> Ints:
        self._accumulator_bits = max(self._accumulator_bits, signed_bits(accumulators))
        return accumulators
