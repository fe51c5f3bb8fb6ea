"""Quantized tensors: a weight is `code * 2**exponent`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quantize.errors import QuantizeError
from quantize.fixed import ACTIVATION_BITS, ONE, Ints

CODE_BITS = (8, 16)
MIN_EXPONENT, MAX_EXPONENT = -30, 7
MAX_RANK = 3
_RETRAIN = "retrain with a lower learning rate"


@dataclass(frozen=True, eq=False)
class Tensor:
    """Read-only signed codes, and a flat list of exponents: one for the whole tensor, or one per output.

    A matrix is [out, in]. A stack of matrices is [matrix, in, out], with an exponent per (matrix, out).
    """

    codes: Ints
    exponents: Ints
    bits: int = 16

    def __post_init__(self) -> None:
        if not isinstance(self.bits, int) or self.bits not in CODE_BITS:
            raise QuantizeError(f"codes are 8 or 16 bits wide, not {self.bits!r}")
        limit = 1 << (self.bits - 1)
        object.__setattr__(self, "codes", _checked("codes", self.codes, -limit, limit - 1))
        object.__setattr__(
            self, "exponents", _checked("exponents", self.exponents, MIN_EXPONENT, MAX_EXPONENT)
        )
        if not 1 <= self.codes.ndim <= MAX_RANK:
            raise QuantizeError(f"a tensor has 1 to {MAX_RANK} axes, not {self.codes.ndim}")
        if self.exponents.shape not in {(1,), (output_count(self.shape),)}:
            raise QuantizeError(
                f"shape {list(self.shape)} takes one exponent, or one per output, not {self.exponents.size}"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and self.to_dict() == other.to_dict()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @cached_property
    def code_exponents(self) -> Ints:
        """The exponent of every code, in the shape of `codes`."""
        per_output = self.exponents
        if per_output.size > 1:
            per_output = per_output.reshape(self.shape[0], 1, *self.shape[2:])
        return np.broadcast_to(per_output, self.shape)

    def dequantize(self) -> NDArray[np.float64]:
        return np.ldexp(self.codes, self.code_exponents)

    def with_codes(self, index: Any, codes: ArrayLike) -> Self:
        """A copy in which `codes[index]` is replaced."""
        changed, new = self.codes.copy(), as_integers("codes", codes)
        try:
            changed[index] = new
        except IndexError:
            raise QuantizeError(f"shape {list(self.shape)} has no weight {index!r}") from None
        except ValueError:
            raise QuantizeError(f"codes of shape {list(new.shape)} do not fit at {index!r}") from None
        return type(self)(changed, self.exponents, self.bits)

    def to_dict(self) -> dict[str, Any]:
        return {
            "shape": list(self.shape),
            "bits": self.bits,
            "exponents": self.exponents.tolist(),
            "codes": self.codes.ravel().tolist(),
        }

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        if not isinstance(entry, dict) or not {"shape", "exponents", "codes"} <= entry.keys():
            raise QuantizeError("a tensor needs 'shape', 'exponents' and 'codes'")
        shape, codes = as_integers("shape", entry["shape"]), as_integers("codes", entry["codes"])
        if (
            shape.shape not in {(1,), (2,), (3,)}
            or shape.min() < 1
            or math.prod(shape.tolist()) != codes.size
        ):
            raise QuantizeError(f"{codes.size} codes do not fill shape {shape.tolist()}")
        return cls(codes.reshape(shape), entry["exponents"], entry.get("bits", 16))


def output_count(shape: tuple[int, ...]) -> int:
    """How many exponents a matrix, or a stack of matrices, of this shape has."""
    return 1 if len(shape) == 1 else math.prod(shape) // shape[1]


def quantize_matrix(weights: ArrayLike, bits: int = 16) -> Tensor:
    """Give each output the smallest exponent at which its codes fit in +-(2**(bits - 1) - 1)."""
    values = _finite(weights)
    largest = np.abs(values).max(axis=1, keepdims=True)  # axis 1 is the input in both layouts
    largest = np.maximum(largest, 2.0**MIN_EXPONENT)  # frexp gives 0 the exponent 0
    # A code overflows from 2**(bits - 1) - 0.5 up, and frexp gives the least e with |x| < 2**e.
    exponents = np.maximum(np.frexp(largest / (2 ** (bits - 1) - 0.5))[1], MIN_EXPONENT)
    if exponents.max() > MAX_EXPONENT:
        raise QuantizeError(
            f"a weight of size {largest.max():.3g} is too large for int{bits} codes; {_RETRAIN}"
        )
    return Tensor(_round(np.ldexp(values, -exponents)), exponents.ravel(), bits)


def quantize_q11(weights: ArrayLike) -> Tensor:
    """Codes in activation units, for what is added or looked up. Past +-16 is refused, not clipped."""
    values = _finite(weights)
    if values.min() * ONE <= -32768.5 or values.max() * ONE >= 32767.5:
        raise QuantizeError(f"a value of size {np.abs(values).max():.3g} is outside Q11's +-16; {_RETRAIN}")
    return Tensor(_round(values * ONE), np.array([-ACTIVATION_BITS]))


def as_integers(what: str, values: ArrayLike) -> Ints:
    """An int64 copy. Floats are refused, since a cast would hide fractions and NaN."""
    refusal = QuantizeError(f"{what} must be whole numbers, with no fraction, NaN or infinity")
    try:
        array = np.asarray(values)
    except ValueError:  # ragged lists
        raise refusal from None
    if array.dtype.kind not in "iu" or not np.can_cast(array.dtype, np.int64):
        raise refusal
    return array.astype(np.int64, order="C")


def _checked(what: str, values: ArrayLike, low: int, high: int) -> Ints:
    array = as_integers(what, values)
    if array.size == 0 or array.min() < low or array.max() > high:
        raise QuantizeError(f"{what} must be one or more numbers from {low} to {high}")
    array.flags.writeable = False
    return array


def _finite(weights: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(weights, dtype=np.float64)
    if not np.isfinite(values).all():
        raise QuantizeError(f"a weight is NaN or infinite; {_RETRAIN}")
    return values


def _round(values: NDArray[np.float64]) -> Ints:
    whole = np.trunc(values)
    return (whole + np.trunc(2 * (values - whole))).astype(np.int64)  # halves away from zero, exactly
