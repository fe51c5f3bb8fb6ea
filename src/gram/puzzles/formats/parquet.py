"""Parquet files, read in batches."""

from collections.abc import Iterator
from typing import Any

lazy import pyarrow
lazy from pyarrow.parquet import ParquetFile

from gram.puzzles.formats.columns import Row, flatten_fields, parse_rows
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import MAX_LINE_LENGTH, decompress_to_file
from gramrun.errors import UserError

_BATCH_SIZE = 256
_BUFFER_SIZE = 2**20  # bytes; without it pyarrow reads a whole column chunk at once


def read_parquet(context: ReadContext) -> Iterator[Record]:
    context.unit = "row"
    with decompress_to_file(context.path) as path, path.open("rb") as stream:
        try:
            file = ParquetFile(stream, buffer_size=_BUFFER_SIZE, pre_buffer=False)
            yield from parse_rows(context, _read_rows(context, file))
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError, RecursionError) as error:
            raise UserError(f"{context.path} is not a readable Parquet file: {str(error).strip()}") from error


def _read_rows(context: ReadContext, file: Any) -> Iterator[Row]:
    # The footer declares the sizes, so they are checked before any page is decompressed.
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        if group.total_byte_size > max(group.num_rows, 1) * MAX_LINE_LENGTH:
            raise context.create_error(1, f"the mean row exceeds the limit of {MAX_LINE_LENGTH:,} bytes")
    names = [field.name for field in file.schema_arrow if not pyarrow.types.is_temporal(field.type)]
    if len(set(names)) < len(names):
        raise context.create_error(1, "two columns have the same name")
    batches = file.iter_batches(_BATCH_SIZE, columns=names, use_threads=False)
    return enumerate((flatten_fields(row) for batch in batches for row in batch.to_pylist()), 1)
