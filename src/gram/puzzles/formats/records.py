"""From the records that a parser yields to validated chunks of puzzles."""

import itertools
import math
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gram.puzzles import puzzle_set
from gram.puzzles.formats.cells import BLANKS, quote_value
from gram.puzzles.formats.streams import peek_items
from gram.puzzles.grids import SYMBOLS, Grids, get_grid_sizes
from gram.puzzles.puzzle_set import PuzzleError, PuzzleSet
from gramrun.errors import UserError

type Record = tuple[int, str, str]  # position from 1; cell strings of the puzzle and the answer ("" if none)

_RARE_BLANK, _INVALID_SYMBOL = 254, 255


@dataclass
class ReadContext:
    path: Path
    boxes: bool
    unit: str = "line"  # what a record's position counts; a parser sets it before its first record

    @property
    def sizes(self) -> tuple[int, ...]:
        return get_grid_sizes(self.boxes)

    def create_error(self, position: int, cause: str) -> PuzzleError:
        return PuzzleError(self.path, position, cause, self.unit)

    def describe_sizes(self) -> str:
        if self.boxes:
            return (
                "a Sudoku needs 16, 81, 256 or 625 cells, or rows of 4, 9, 16 or 25 "
                "(data.boxes=false reads Latin squares, of other sizes too)"
            )
        return "a Latin square needs from 4x4 to 25x25 cells"


def build_chunks(context: ReadContext, records: Iterator[Record], limit: int | None) -> Iterator[PuzzleSet]:
    # The sample does not depend on `limit`, so neither does the reading of a record.
    sample, records = peek_items(records)
    if not sample:
        raise UserError(f"{context.path} holds no puzzles.")
    lengths = Counter(len(puzzle) for _, puzzle, _ in sample)
    size = max(context.sizes, key=lambda size: lengths[size * size])
    if not lengths[size * size]:
        position, puzzle, _ = sample[0]
        raise context.create_error(position, _describe_length("puzzle", puzzle, context.describe_sizes()))
    alphabet = _select_alphabet([cells.upper() for _, *grids in sample for cells in grids], size)
    records = itertools.islice(records, limit)
    while chunk := list(itertools.islice(records, puzzle_set.CHUNK)):
        yield _build_chunk(context, chunk, alphabet)


def _select_alphabet(grids: Sequence[str], size: int) -> str:
    """Return the symbols of the digits 1 to `size`: the standard ones, unless the sample rules them out."""
    standard, symbols = SYMBOLS[1 : size + 1], set().union(*grids)
    if size > 9 and symbols.isdisjoint("123456789") and symbols - set(standard + BLANKS + "0"):
        return string.ascii_uppercase[:size]
    is_zero_based = (
        standard[-1] not in symbols
        and standard[-2] in symbols
        and any("0" in cells and not set(cells).isdisjoint(BLANKS) for cells in grids)
        and all(cells.count("0") <= size for cells in grids)
    )
    return "0" + standard[:-1] if is_zero_based else standard


def _build_chunk(context: ReadContext, records: Sequence[Record], alphabet: str) -> PuzzleSet:
    size = len(alphabet)
    positions, puzzle_cells, answer_cells = zip(*records, strict=True)
    empty_grid = "." * size**2
    grids = _decode_cells(context, positions, puzzle_cells, alphabet, "puzzle")
    answers = _decode_cells(
        context, positions, [cells or empty_grid for cells in answer_cells], alphabet, "answer"
    )
    is_partial = answers.any(axis=(1, 2)) & ~answers.all(axis=(1, 2))
    is_swapped = is_partial & grids.all(axis=(1, 2))
    grids[is_swapped], answers[is_swapped] = answers[is_swapped], grids[is_swapped]
    is_copy = is_partial & (grids == answers).all(axis=(1, 2))  # as solvers write an unsolved puzzle
    answers[is_copy] = 0
    chunk = PuzzleSet(context.path, np.array(positions), grids, answers, context.boxes, context.unit)
    cause = "both grids have blanks; a record holds one puzzle and at most one complete answer"
    chunk.refuse(is_partial & ~is_swapped & ~is_copy, cause)
    return chunk


def _decode_cells(
    context: ReadContext, positions: Sequence[int], grids: Sequence[str], alphabet: str, role: str
) -> Grids:
    size = len(alphabet)
    if set(map(len, grids)) != {size * size}:
        index = next(index for index, cells in enumerate(grids) if len(cells) != size * size)
        cause = _describe_length(role, grids[index], f"this file's grids need {size * size}")
        raise context.create_error(positions[index], cause)
    codes = (
        dict.fromkeys(BLANKS, _RARE_BLANK)
        | {".": 0, "0": 0}
        | {symbol: digit for digit, symbol in enumerate(alphabet, 1)}
    )
    table = bytes(codes.get(chr(byte).upper(), _INVALID_SYMBOL) for byte in range(256))
    text = "".join(grids)
    encoded = bytearray(text if text.isascii() else re.sub(r"[^\0-\xff]", "\0", text), "latin-1")
    digits = np.frombuffer(encoded.translate(table), np.uint8).reshape(len(grids), size, size)
    if digits.max() > size:
        # A rare blank beside another blank is more probably a typo than a blank.
        for index in np.flatnonzero(digits.max(axis=(1, 2)) > size).tolist():
            symbols = [symbol for symbol in dict.fromkeys(grids[index]) if symbol.upper() not in alphabet]
            if len({symbol.upper() for symbol in symbols}) > 1 or symbols[0].upper() not in BLANKS:
                symbol = min(symbols, key=lambda symbol: (symbol.upper() in BLANKS + "0", symbol in ".0"))
                raise context.create_error(positions[index], _describe_invalid_symbol(symbol, alphabet))
        digits[digits == _RARE_BLANK] = 0
    if (size > 9 or not context.boxes) and "0" not in alphabet and "0" in text:
        for position, cells in zip(positions, grids, strict=True):
            if "0" in cells and "." in cells:
                cause = f"both . and 0 appear, so 0 may be a digit; write the digits as {alphabet}"
                raise context.create_error(position, cause)
    return digits


def _describe_length(role: str, cells: str, requirement: str) -> str:
    cause = f"the {role} has {len(cells)} cells, and {requirement}: {quote_value(cells)}"
    if role == "puzzle" and cells.isdigit() and cells[0] != "0" and math.isqrt(len(cells)) ** 2 != len(cells):
        return f"{cause}. If it was stored as a number, it has lost its leading zeros"
    return cause


def _describe_invalid_symbol(symbol: str, alphabet: str) -> str:
    size = len(alphabet)
    return f"{symbol!r} is not a cell; this {size}x{size} grid takes {alphabet}, and one symbol for a blank"
