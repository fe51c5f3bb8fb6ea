"""One entry point for every puzzle format. `docs/puzzles.md` states the rules and the limits."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from gram.puzzles.formats.arrays import INPUTS, read_array, read_directory
from gram.puzzles.formats.json_records import is_json, read_json
from gram.puzzles.formats.parquet import read_parquet
from gram.puzzles.formats.records import ReadContext, Record, build_chunks
from gram.puzzles.formats.streams import open_bytes, open_text
from gram.puzzles.formats.text import read_text
from gram.puzzles.puzzle_set import PuzzleSet
from gramrun.errors import UserError

_HEAD_LENGTH = 2**13
_ARCHIVE_MAGICS = (b"PK\x03\x04", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x1f\x8b", b"ARROW1", b"%PDF")


def get_puzzle_source(path: Path) -> Path:
    """The file or directory that reading `path` depends on: an HRM array stands for its directory."""
    name = path.name.removesuffix(".gz")
    if not (name.startswith("all__") and name.endswith(".npy")):
        return path
    if name != INPUTS:
        raise UserError(
            f"{path} is part of an HRM or TRM data directory; name the directory or its {INPUTS}."
        )
    return path.parent


def stream_puzzles(path: Path | str, limit: int | None = None, *, boxes: bool = True) -> Iterator[PuzzleSet]:
    """Yield a file's first `limit` puzzles in chunks, in constant memory. Nothing is solved."""
    if limit is not None and limit < 1:
        raise UserError(f"limit must be at least 1, not {limit}.")
    context = ReadContext(get_puzzle_source(Path(path)), boxes)
    return _read_chunks(context, limit and min(limit, sys.maxsize))


def read_puzzles(path: Path | str, limit: int | None = None, *, boxes: bool = True) -> PuzzleSet:
    with _report_memory_error(path):
        return PuzzleSet.join(list(stream_puzzles(path, limit, boxes=boxes)))


def _read_chunks(context: ReadContext, limit: int | None) -> Iterator[PuzzleSet]:
    with _report_memory_error(context.path):
        yield from build_chunks(context, _select_parser(context)(context), limit)


def _select_parser(context: ReadContext) -> Callable[[ReadContext], Iterator[Record]]:
    if context.path.is_dir():
        return read_directory
    with open_bytes(context.path) as stream:
        head = stream.read(256)
    if head.startswith(b"\x93NUMPY"):
        return read_array
    if head.startswith(b"PAR1") and not head[4:5].isalnum():
        return read_parquet
    if head.startswith(_ARCHIVE_MAGICS) or 4 * head.count(0) > len(head):
        raise UserError(
            f"{context.path} is UTF-16, an archive, a workbook or another unsupported binary format. "
            "Save it as UTF-8 text, CSV, JSON, Parquet or .npy; gzip is the only supported compression."
        )
    with open_text(context.path) as text:
        return read_json if is_json(context, text.read(_HEAD_LENGTH)) else read_text


@contextlib.contextmanager
def _report_memory_error(path: Path | str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise UserError(f"{path} does not fit in memory. Set a limit, or split the file.") from None
