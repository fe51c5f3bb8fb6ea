"""What the layer templates need to know, worked out from every value that the layer will ever see.

Kernels compute modulo their widths, so they are exact for those values and promise nothing for others.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from quantize.datapath import Usage
from quantize.fixed import INT32_MIN, NORM_EPSILON, PROBABILITY_BITS, Ints, peak, round_div, row_sums
from quantize.mos6502.operands import Vector, bytes_for
from quantize.tensor import Tensor

_TWO_DIGITS = 127 * 256 + 128  # the largest input that narrow_linear.asm can split


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Signed codes in memory: byte b for input i and output o lies that many strides past `codes`."""

    codes: str
    inputs: int
    outputs: int
    width: int
    input_stride: int
    output_stride: int
    byte_stride: int = 1
    matrices: int = 1  # in a stack, one after another
    exponents: str | None  # where they are, one for each output; None: the only one is `known_exponents[0]`
    known_exponents: tuple[int, ...]

    @property
    def plain(self) -> bool:
        """Whether it is a single matrix that lies [out, in]."""
        return self.matrices == 1 and self.input_stride == self.width

    @classmethod
    def of_tensor(cls, tensor: Tensor, codes: str, exponents: str) -> Self:
        """A matrix [out, in] or a stack [matrix, in, out], as a packet stores it."""
        width, stacked = tensor.bits // 8, len(tensor.shape) == 3
        inputs, outputs = tensor.shape[1], tensor.shape[2 if stacked else 0]
        return cls(
            codes=codes,
            inputs=inputs,
            outputs=outputs,
            width=width,
            input_stride=width * (outputs if stacked else 1),
            output_stride=width * (1 if stacked else inputs),
            matrices=tensor.shape[0] if stacked else 1,
            exponents=exponents,
            known_exponents=tuple(tensor.exponents.tolist()),
        )

    @classmethod
    def of_values(cls, values: Vector, items: int) -> Self:
        """A vector [item, lane] that Q15 probabilities mix: it takes the place of the matrix."""
        lanes = values.count // items
        return cls(
            codes=values.name,
            inputs=items,
            outputs=lanes,
            width=values.width,
            input_stride=lanes,
            output_stride=1,
            byte_stride=values.count,
            exponents=None,
            known_exponents=(-PROBABILITY_BITS,),
        )


@dataclass(frozen=True, kw_only=True)
class Linear:
    """`target` [batch, out] from `source` [batch or 1, in]. In a stack, `routes` [batch] picks a matrix."""

    source: Vector
    target: Vector
    weights: Weights
    usage: Usage
    bias: str | None = None  # where its Q11 codes are
    routes: Vector | None = None
    input_peak: int = -INT32_MIN  # no input has a larger magnitude

    @property
    def batches(self) -> int:
        return self.target.count // self.weights.outputs

    @property
    def narrow(self) -> bool:
        """Whether narrow_linear.asm can run it."""
        weights, exponents = self.weights, self.weights.known_exponents
        # One register must reach the first weight of every column and, in a stack, every bias.
        if weights.plain:
            indexable = self.batches == 1 and weights.inputs <= 128
        else:
            indexable = len(exponents) * weights.inputs <= 256 and len(exponents) <= 128
        return (
            indexable
            and self.bias is not None
            and (weights.width, self.source.width, self.target.width) == (1, 2, 2)
            and self.input_peak <= _TWO_DIGITS
            and self.sum_width <= 3
            and all(-8 <= exponent < 0 for exponent in exponents)
        )

    @property
    def sum_width(self) -> int:
        return bytes_for(self.usage.accumulator_bits)

    @property
    def dropped(self) -> int:
        """The low bytes that rounding discards, chosen to leave the fewest single-bit shifts."""
        exponents = np.array(self.weights.known_exponents)
        return min(range(1, 5), key=lambda count: np.abs(exponents + 8 * count).sum())

    @property
    def shifts(self) -> list[int]:
        """For each output, the shift to the left that puts its result just above the dropped bytes."""
        return [exponent + 8 * self.dropped for exponent in self.weights.known_exponents]

    @property
    def work_width(self) -> int:
        """Bytes that hold a sum while it is shifted, rounded and biased."""
        if self.usage.clamps:  # saturation must see the whole result, and a spare bit for the bias
            return max(bytes_for(self.usage.accumulator_bits + max(0, *self.shifts) + 1), self.dropped + 5)
        return max(self.sum_width, self.dropped + self.target.width)


@dataclass(frozen=True, kw_only=True)
class Norm:
    """Layer normalization of one row."""

    source: Vector
    target: Vector
    weight: str  # where the Q11 codes are
    bias: str
    centred_bits: int  # in the magnitude of a value less the mean
    squares_width: int  # bytes in the sum of squares, with epsilon and the half that rounds it
    variance_width: int
    divisor_bits: int  # in the deviation, once it is shifted left by `headroom`

    @classmethod
    def proven(cls, source: Vector, target: Vector, inputs: Ints, *, weight: str, bias: str) -> Self:
        lanes = source.count
        centred = inputs - round_div(row_sums(inputs), lanes)
        squares = peak(row_sums(centred * centred)) + _squares_start(lanes)
        return cls(
            source=source,
            target=target,
            weight=weight,
            bias=bias,
            centred_bits=peak(centred).bit_length(),
            squares_width=max(3, bytes_for(squares.bit_length())),
            variance_width=bytes_for((squares // lanes).bit_length()),
            divisor_bits=math.isqrt(squares // lanes).bit_length() + _headroom(lanes),
        )

    @property
    def squares_start(self) -> int:
        return _squares_start(self.source.count)

    @property
    def headroom(self) -> int:
        return _headroom(self.source.count)


def _squares_start(lanes: int) -> int:
    """Added before a floor division by `lanes`, this both rounds the variance and adds epsilon."""
    return lanes // 2 + lanes * NORM_EPSILON


def _headroom(lanes: int) -> int:
    """The least h for which a centred value is always below deviation * 2**h.

    Its square is at most the sum of squares, which is below lanes * (deviation + 1)**2, and the
    deviation is at least isqrt(epsilon).
    """
    least = math.isqrt(NORM_EPSILON)
    return math.ceil(math.log2(math.sqrt(lanes) * (least + 1) / least))
