"""Fixed-point primitives on int64 arrays. Activations are Q11 and probabilities Q15."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

ACTIVATION_BITS = 11
PROBABILITY_BITS = 15
ONE = 1 << ACTIVATION_BITS
CERTAIN = 1 << PROBABILITY_BITS
INT32_MIN, INT32_MAX = -(1 << 31), (1 << 31) - 1
NORM_EPSILON = 42  # 1e-5 in Q22

KNOTS = 513
KNOT_BITS = 6  # knots lie 1/32 apart: 64 Q11 units
TABLE_SPAN = (KNOTS - 1) << KNOT_BITS
GELU_LIMIT = TABLE_SPAN // 2


def round_div(numerator: Ints, denominator: Ints | int) -> Ints:
    """The nearest integer to a quotient, halves away from zero. The denominator is positive."""
    return np.sign(numerator) * ((np.abs(numerator) + (denominator >> 1)) // denominator)


def round_shift(values: Ints, bits: Ints | int) -> Ints:
    """`round_div` by 2**bits, for bits >= 1."""
    # The shift floors, which would send a negative half towards zero: `values >> 63` takes 1 off first.
    return (values + (values >> 63) + (1 << (bits - 1))) >> bits


def isqrt(values: Ints) -> Ints:
    """The floor of the square root, found one bit at a time."""
    root = np.zeros_like(values)
    for bit in reversed(range((peak(values).bit_length() + 1) // 2)):
        trial = root | (1 << bit)
        # Unsigned, because a trial near 2**32 has a square past int64.
        root = np.where(trial.view(np.uint64) ** 2 <= values.view(np.uint64), trial, root)
    return root


def peak(values: Ints) -> int:
    """The largest magnitude, as an unbounded integer."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def signed_bits(values: Ints) -> int:
    """The width of the narrowest two's-complement integer that holds every value."""
    return max(int(values.max(initial=0)), ~int(values.min(initial=0))).bit_length() + 1


def inverse_sqrt(count: int) -> int:
    """1/sqrt(count) in Q15, to the nearest integer."""
    return (math.isqrt(4 * CERTAIN**2 // count) + 1) // 2


@cache
def exp_knots() -> Ints:
    """exp(-x) in Q15 for x = 0, 1/32, ... 16."""
    return _knots([CERTAIN * math.exp(-knot / 32) for knot in range(KNOTS)])


@cache
def gelu_knots() -> Ints:
    """x * Phi(x) in Q11 for x = -8, -8 + 1/32, ... 8."""
    points = (knot / 32 - 8 for knot in range(KNOTS))
    return _knots([ONE * x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in points])


def interpolate(knots: Ints, positions: Ints) -> Ints:
    """Blend the two knots around each Q11 position. The whole blend is rounded, not the increment."""
    left, fraction = np.divmod(np.clip(positions, 0, TABLE_SPAN), 1 << KNOT_BITS)
    right = np.minimum(left + 1, KNOTS - 1)
    return round_shift(knots[left] * ((1 << KNOT_BITS) - fraction) + knots[right] * fraction, KNOT_BITS)


def gelu(values: Ints) -> Ints:
    # The first knot is 0, so clipping the position also covers everything below the table.
    return np.where(values > GELU_LIMIT, values, _gelu_curve().take(values + GELU_LIMIT, mode="clip"))


def softmax(scores: Ints) -> Ints:
    """Q15 probabilities along the last axis. They sum to exactly 1: the first best score takes the rest."""
    rows = scores.reshape(-1, scores.shape[-1])
    best = np.arange(len(rows)), rows.argmax(axis=1)
    weights = _exp_curve().take(rows[best][:, None] - rows, mode="clip")
    shares = (weights << PROBABILITY_BITS) // row_sums(weights)
    shares[best] += CERTAIN - row_sums(shares)[:, 0]
    return shares.reshape(scores.shape)


def row_sums(values: Ints) -> Ints:
    """Sums along the last axis, which is kept. On short rows einsum is several times faster than `sum`."""
    return np.einsum("...i->...", values)[..., None]


def _knots(heights: list[float]) -> Ints:
    # No height comes near a half, so neither the tie rule nor the platform's libm can change a knot.
    knots = np.array([round(height) for height in heights], dtype=np.int64)
    knots.flags.writeable = False
    return knots


@cache
def _exp_curve() -> Ints:
    return interpolate(exp_knots(), np.arange(TABLE_SPAN + 1))


@cache
def _gelu_curve() -> Ints:
    return interpolate(gelu_knots(), np.arange(TABLE_SPAN + 1))
