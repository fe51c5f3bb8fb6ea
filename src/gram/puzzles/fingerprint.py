"""A 64-bit hash that is the same for all symmetric images of a puzzle.

Sudoku's symmetries are relabelled digits; permuted bands, stacks, and lines within them; and
transposition. The hash is colour refinement: each cell repeatedly mixes in the sums over its groups, and
sums ignore order. It never misses an image. Two different puzzles share a hash only by chance, or if
they are so regular (full grids, say) that every cell looks alike.

Checkpoints store these values, so any change here needs a new checkpoint format.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gram.puzzles.grids import Grids, get_band_shape, require_grids

Hashes = NDArray[np.uint64]

_ROUNDS = 3
_BATCH = 256  # keeps the work in cache
_GROUP_AXES = ((3, 4), (1, 2), (2, 4), (2, 3, 4), (1, 2, 4))  # row, column, box, band, stack


def fingerprints(puzzles: ArrayLike, boxes: bool = True) -> NDArray[np.int64]:
    puzzles = require_grids(puzzles)
    hashes = np.empty(len(puzzles), np.uint64)
    for start in range(0, len(puzzles), _BATCH):
        part = puzzles[start : start + _BATCH]
        upright, transposed = (
            _hash_oriented_grids(part, boxes),
            _hash_oriented_grids(part.swapaxes(1, 2), boxes),
        )
        hashes[start : start + _BATCH] = np.minimum(upright, transposed)
    return hashes.view(np.int64)


def _hash_oriented_grids(puzzles: Grids, boxes: bool) -> Hashes:
    count, size, _ = puzzles.shape
    digits = puzzles.reshape(count, *2 * get_band_shape(size, boxes))  # [puzzle, band, row, stack, column]
    digit_group = np.arange(count).reshape(-1, 1, 1, 1, 1) * (size + 1) + digits
    colours = _mix_bits((digits > 0).astype(np.uint64), 0)
    for _ in range(_ROUNDS):
        digit_sums = np.zeros(count * (size + 1), np.uint64)
        np.add.at(digit_sums, digit_group.ravel(), colours.ravel())
        mixed = colours + _mix_bits(digit_sums, 1)[digit_group]
        for salt, axes in enumerate(_GROUP_AXES, 2):
            mixed += _mix_bits(colours.sum(axes, np.uint64, keepdims=True), salt)
        colours = _mix_bits(mixed, 0)
    return colours.sum((1, 2, 3, 4), np.uint64)


def _mix_bits(values: Hashes, salt: int) -> Hashes:
    """SplitMix64's output function."""
    values = values + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return np.bitwise_xor(values, values >> 31)


def hash_clues(puzzles: Grids) -> NDArray[np.int64]:
    """[P]: a random linear hash modulo 2^64, under which two given grids collide with probability 2^-60."""
    multipliers = np.random.default_rng(0).integers(2**64, size=puzzles.shape[1:], dtype=np.uint64)
    hashes: NDArray[np.uint64] = np.einsum("prc,rc->p", puzzles, multipliers)
    return hashes.view(np.int64)
