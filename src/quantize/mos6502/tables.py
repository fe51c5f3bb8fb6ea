"""The look-up tables of the nonlinear kernels, cut down to the knots that matter."""

import numpy as np

from quantize.fixed import KNOTS, Ints, exp_knots, gelu_knots

GELU_SEGMENTS = 256  # from -4.0 to 4.0; the knots below are 0, and those above lie on the identity
PRODUCT_LIFT = 128 * 128  # added to a product of two signed bytes, it leaves none negative
EXP_KNOTS = 384  # from 12.0 up, every knot is 0


def planes(values: Ints, width: int) -> bytes:
    """Each row of `values` [..., count] in the layout of a `Vector`."""
    return (values[..., None, :] >> 8 * np.arange(width)[:, None]).astype(np.uint8).tobytes()


def gelu_segments() -> dict[str, bytes]:
    """Each segment climbs from its lower knot, so that its one product is unsigned.

    At a fraction f of 256, it is base + slope * (f ^ flip) / 256, rounded up from a remainder of `half`.
    """
    knots = gelu_knots()[(KNOTS - GELU_SEGMENTS) // 2 :][: GELU_SEGMENTS + 1]
    bases, slopes, falling = np.minimum(knots[:-1], knots[1:]), np.abs(np.diff(knots)), np.diff(knots) < 0
    # A negative half rounds down, and a flipped fraction is 1 short of 256 - f.
    halves = 128 + (bases < 0) - slopes * falling
    columns = {"slopes": slopes, "flips": 255 * falling, "halves": halves}
    return {"bases": planes(bases, 2)} | {name: planes(column, 1) for name, column in columns.items()}


def exp_heights() -> bytes:
    return exp_knots()[: EXP_KNOTS + 1].astype("<u2").tobytes()
