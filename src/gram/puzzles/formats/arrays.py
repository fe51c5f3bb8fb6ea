"""NumPy arrays: a single .npy file, or a data directory of HRM, TRM or nano-trm."""

import contextlib
import json
import math
import sys
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gram.puzzles.formats.columns import parse_rows
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import MAX_LINE_LENGTH, decompress_to_file, open_text
from gram.puzzles.grids import SYMBOLS
from gramrun.errors import UserError

INPUTS, _LABELS, _GROUPS = "all__inputs.npy", "all__labels.npy", "all__group_indices.npy"

_BATCH_SIZE = 1024
_VALUE_SYMBOLS = np.frombuffer(f".0{SYMBOLS[1:]}".encode(), np.uint8)  # of the values from -1


def read_array(context: ReadContext) -> Iterator[Record]:
    context.unit = "row"
    with _open_array(context.path) as array:
        if array.dtype.kind in "SU" and array.ndim and 0 < array[:1].nbytes <= MAX_LINE_LENGTH:
            code_points = (
                array.ravel("K").view(f"{array.dtype.byteorder}u4")
                if array.dtype.kind == "U"
                else np.zeros(1)
            )
            if code_points.max() > sys.maxunicode:  # NumPy does not check them
                raise UserError(f"{context.path} has a string with an invalid character.")
            rows = (array[index].tolist() for index in range(len(array)))
            is_pair = array.shape[1:] == (2,)  # a puzzle and its answer; else a row is one grid
            fields = ({"first": row[0], "second": row[1]} if is_pair else {"puzzle": row} for row in rows)
            yield from parse_rows(context, enumerate(fields, 1))
            return
        if array.dtype.kind not in "iuf":
            raise UserError(f"{context.path} holds {array.dtype} values; it needs integers or strings.")
        array, size = _reshape_to_records(context, array)
        for start in range(0, len(array), _BATCH_SIZE):
            values = np.nan_to_num(array[start : start + _BATCH_SIZE].astype(np.float64), nan=-1)
            positions = range(start + 1, start + len(values) + 1)
            cause = f"cells must hold 0 for a blank, or a digit from 1 to {size}"
            is_invalid = (values < -1) | (values > size) | (values != values.round())
            yield from _convert_to_records(context, positions, values, is_invalid, cause)


def _reshape_to_records(context: ReadContext, array: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Return a view of shape [records, 1 or 2, ...], and the grid size."""
    shape = array.shape
    for size in reversed(context.sizes):
        grid_shapes = [(size * size,), (size, size)]
        # A 16x16 array is 16 flat 4x4 grids, unless a digit past 4 shows it to be one grid.
        is_flat_batch = (
            shape == (size, size) and math.sqrt(size) in context.sizes and not (array > math.sqrt(size)).any()
        )
        if shape in grid_shapes and not is_flat_batch:
            return array[None, None], size
        if shape[1:] in grid_shapes:
            return array[:, None], size
        if shape[2:] in grid_shapes and shape[1] in (1, 2):
            return array, size
    raise UserError(
        f"{context.path} has shape {shape}; it needs [puzzles, size, size] or [puzzles, size * size], "
        f"and {context.describe_sizes()}."
    )


def _convert_to_records(
    context: ReadContext,
    positions: Sequence[int],
    values: NDArray[Any],
    is_invalid: NDArray[np.bool_],
    cause: str,
) -> Iterator[Record]:
    """Yield the records of `values`, shape [records, 1 or 2, ...], up to the first invalid one."""
    is_invalid = is_invalid.reshape(len(values), -1).any(axis=1)
    valid_count = int(is_invalid.argmax()) if is_invalid.any() else len(values)
    text = _VALUE_SYMBOLS[values[:valid_count].astype(np.intp) + 1].tobytes().decode()
    cell_count, record_length = values[0, 0].size, values[0].size
    for position, start in zip(positions, range(0, len(text), record_length), strict=False):
        yield position, text[start : start + cell_count], text[start + cell_count : start + record_length]
    if valid_count < len(values):
        raise context.create_error(positions[valid_count], cause)


def read_directory(context: ReadContext) -> Iterator[Record]:
    """Yield the first puzzle of each group; the others are augmented copies of it."""
    directory = context.path
    if not (inputs_path := _find_array(directory, INPUTS)):
        splits = " or ".join(str(path.parent) for path in sorted(directory.glob(f"*/{INPUTS}*")))
        raise UserError(
            f"{directory} holds no {INPUTS}. Name {splits or 'a puzzle file or an HRM data directory'}."
        )
    context.path, context.unit = inputs_path, "row"
    with contextlib.ExitStack() as stack:
        inputs, labels, bounds = (
            stack.enter_context(_open_array(path, "iu")) if (path := _find_array(directory, name)) else None
            for name in (INPUTS, _LABELS, _GROUPS)
        )
        assert inputs is not None
        size = next((size for size in context.sizes if inputs.shape[1:] in [(size * size,), (size, size)]), 0)
        if not size or not len(inputs):
            raise UserError(f"{inputs_path} has shape {inputs.shape}; {context.describe_sizes()}.")
        if labels is not None and labels.shape != inputs.shape:
            raise UserError(
                f"{directory / _LABELS} has shape {labels.shape}, and the inputs have {inputs.shape}."
            )
        if bounds is not None and not _is_partition(bounds, len(inputs)):
            raise UserError(
                f"{directory / _GROUPS} must rise from 0 to the number of input rows, {len(inputs)}."
            )
        blank_code = 2 if _read_vocabulary_size(directory / "dataset.json") == size + 3 else 1
        cause = (
            f"inputs and labels must be coded {blank_code} for a blank "
            f"and {blank_code + 1} to {blank_code + size} for the digits"
        )
        group_starts = range(len(inputs)) if bounds is None else bounds[:-1]
        for start in range(0, len(group_starts), _BATCH_SIZE):
            rows = np.asarray(group_starts[start : start + _BATCH_SIZE], np.int64)
            codes = np.stack([array[rows] for array in (inputs, labels) if array is not None], axis=1)
            values = codes.astype(np.int64) - blank_code
            yield from _convert_to_records(
                context, (rows + 1).tolist(), values, (values < 0) | (values > size), cause
            )


def _find_array(directory: Path, name: str) -> Path | None:
    return next((path for path in (directory / name, directory / f"{name}.gz") if path.exists()), None)


def _is_partition(bounds: NDArray[Any], row_count: int) -> bool:
    if bounds.ndim != 1 or len(bounds) < 2:
        return False
    return bool(bounds[0] == 0 and bounds[-1] == row_count and (bounds[1:] > bounds[:-1]).all())


def _read_vocabulary_size(path: Path) -> object:
    if not path.exists():
        return None
    with open_text(path) as text:
        content = text.read(MAX_LINE_LENGTH)
    try:
        metadata = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid JSON of at most {MAX_LINE_LENGTH:,} characters: {error}"
        ) from error
    return metadata.get("vocab_size") if isinstance(metadata, dict) else None


@contextlib.contextmanager
def _open_array(path: Path, kinds: str = "") -> Iterator[NDArray[Any]]:
    """Map an array into memory. The mapping fails at once if the header's shape exceeds the file."""
    with decompress_to_file(path) as plain_path:
        try:
            with np.errstate(over="raise"):
                array = np.lib.format.open_memmap(plain_path, mode="r")
        except (ValueError, TypeError, ArithmeticError, SyntaxError, tokenize.TokenError, OSError) as error:
            raise UserError(
                f"{path} is not a readable NumPy array: {str(error).partition('\n')[0]}"
            ) from error
        if kinds and array.dtype.kind not in kinds:
            raise UserError(f"{path} holds {array.dtype} values; it needs integers.")
        yield np.asarray(array)
