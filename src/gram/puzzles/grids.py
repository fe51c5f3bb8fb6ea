"""Grids and their geometry.

A batch of grids is a uint8 array `[puzzles, size, size]`, with 0 for a blank and 1 to `size` for digits.
Public functions also take NumPy arrays and torch tensors of any integer type, on any device.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Grids = NDArray[np.uint8]

SYMBOLS = ".123456789ABCDEFGHIJKLMNOP"
MAX_SIZE = len(SYMBOLS) - 1

_INVALID_SYMBOL = 255
_DIGIT_OF = {"0": 0} | {spelling: digit for digit, s in enumerate(SYMBOLS) for spelling in (s, s.lower())}
_DECODE = bytes(_DIGIT_OF.get(chr(byte), _INVALID_SYMBOL) for byte in range(256))
_ENCODE = SYMBOLS.encode().ljust(256, b"?")


class Geometry(NamedTuple):
    """Index tables over flat cells. Unsigned, so that numba emits no check for negative indices."""

    units: NDArray[np.uint16]  # [unit, size]: the cells of each row, column and box
    peers: NDArray[np.uint16]  # [cell, peer]: the other cells that share a unit with it


def get_grid_sizes(boxes: bool) -> tuple[int, ...]:
    """The sizes that files and built-in splits may have. Without boxes, a grid is a Latin square."""
    return (4, 6, 8, 9, 12, 16, 25) if boxes else tuple(range(4, MAX_SIZE + 1))


def get_band_shape(size: int, boxes: bool) -> tuple[int, int]:
    """The number of bands, and the lines in each. A Latin square is one band."""
    if not boxes:
        return 1, size
    box_size = round(size**0.5)  # math.isqrt would break the graph of a compiled step
    if box_size**2 != size:
        raise ValueError(f"a {size}x{size} grid has no square boxes; pass boxes=False for a Latin square")
    return box_size, box_size


def get_box_shape(size: int) -> tuple[int, int]:
    """The rows and the columns of a box: as square as possible, and no taller than wide."""
    height = max(rows for rows in range(1, math.isqrt(size) + 1) if size % rows == 0)
    if height == 1:
        raise ValueError(f"a {size}x{size} grid has no boxes; pass boxes=False for a Latin square")
    return height, size // height


@functools.cache
def build_geometry(size: int, boxes: bool = True, diagonal: bool = False) -> Geometry:
    """With `diagonal`, the two main diagonals are units too."""
    _require_size(size)
    rows = np.arange(size * size).reshape(size, size)
    units = [*rows, *rows.T]
    if boxes:
        height, width = get_box_shape(size)
        units += [*rows.reshape(width, height, height, width).swapaxes(1, 2).reshape(size, size)]
    if diagonal:
        units += [rows.diagonal(), rows[:, ::-1].diagonal()]
    shares_unit = np.zeros((size * size, size * size), bool)
    for unit in units:
        shares_unit[np.ix_(unit, unit)] = True
    np.fill_diagonal(shares_unit, False)
    # A cell with fewer peers repeats some, which propagation ignores.
    peers = [np.resize(np.flatnonzero(row), shares_unit.sum(1).max()) for row in shares_unit]
    return Geometry(np.array(units, np.uint16), np.array(peers, np.uint16))


def require_grids(grids: ArrayLike) -> Grids:
    """Validate a caller's batch and convert it to uint8: the compiled loops trust its shape and range."""
    array = _convert_to_integer_array(grids)
    if array.ndim != 3 or array.shape[1] != array.shape[2]:
        raise ValueError(f"grids must be integers of shape [puzzles, size, size], not of shape {array.shape}")
    size = array.shape[1]
    _require_size(size)
    if array.size and not 0 <= array.min() <= array.max() <= size:
        raise ValueError(
            f"cells must hold 0 for a blank, or a digit from 1 to {size}; "
            f"found values from {array.min()} to {array.max()}"
        )
    return np.require(array, np.uint8, ["C", "W"])


def from_text(*texts: str) -> Grids:
    """Grids from one-line strings such as `53..7....6..195...`."""
    size = math.isqrt(len(texts[0])) if texts else 0
    if not size or any(len(text) != size * size for text in texts):
        raise ValueError("every grid needs the same square number of symbols, such as 81")
    digits = bytearray("".join(texts), "ascii", "replace").translate(_DECODE)
    return require_grids(np.frombuffer(digits, np.uint8).reshape(len(texts), size, size))


def to_text(grids: ArrayLike) -> list[str]:
    """Return one string for each grid of a batch, or for a single grid of shape [size, size]."""
    array = _convert_to_integer_array(grids)
    is_single_grid = array.ndim == 2 and array.shape[0] == array.shape[1]
    batch = require_grids(array[None] if is_single_grid else array)
    cell_count = batch.shape[1] ** 2
    text = batch.tobytes().translate(_ENCODE).decode()
    return [text[start : start + cell_count] for start in range(0, len(text), cell_count)]


def _convert_to_integer_array(grids: Any) -> NDArray[np.integer]:
    if hasattr(grids, "is_floating_point"):  # a torch tensor, recognized without importing torch
        if grids.is_floating_point():  # checked first, since NumPy has no bfloat16
            raise ValueError(f"grids must be integers, not {grids.dtype}")
        grids = grids.numpy(force=True)  # copies from any device
    array = np.asarray(grids)
    if array.dtype.kind not in "iu":
        raise ValueError(f"grids must be integers, not {array.dtype}")
    return array


def _require_size(size: int) -> None:
    if not 2 <= size <= MAX_SIZE:
        raise ValueError(f"grids must be from 2x2 to {MAX_SIZE}x{MAX_SIZE}, not {size}x{size}")
