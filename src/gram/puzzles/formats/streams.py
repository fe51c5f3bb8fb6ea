"""Bounded access to the bytes and lines of a file, gzipped or not."""

import contextlib
import functools
import gzip
import io
import itertools
import re
import shutil
import tempfile
import zlib
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import BinaryIO, TextIO, override

from gram.puzzles.puzzle_set import PuzzleError
from gramrun.errors import UserError

type Line = tuple[int, str]  # line number from 1, text

DELIMITERS = ",;\t|"
MAX_LINE_LENGTH = 2**20  # characters
MAX_COMPRESSION_RATIO = 500  # one puzzle repeated reaches about 350; a run of one byte, 1,000
SAMPLE_RECORD_COUNT = 100  # from the start of the file: they determine the columns, the size and the digits

# A spreadsheet saves an empty row as bare delimiters, and may quote a comment.
_PADDING = ' \t\n\f\x1a,;|"\ufeff\xa0'
# An id such as #2 before a grid, or a spreadsheet's error value.
_match_record_with_hash = re.compile(
    r'#(?:\d{1,15}[\s,;:|"]++[\d._*-]{16}|N/A|(?:VALUE|REF|NUM)!|NAME\?)'
).match
_GZIP_MAGIC = b"\x1f\x8b"
_COMPRESSED_BLOCK_SIZE = 1024  # small, so that the file position tracks what has been decompressed
_MAX_OUTPUT_CREDIT = 2**20  # bytes by which the output may run ahead of MAX_COMPRESSION_RATIO


class _ShortReadFile(io.FileIO):
    @override
    def read(self, size: int | None = -1) -> bytes:
        return super().read(min(size, _COMPRESSED_BLOCK_SIZE) if size and size > 0 else size)


class _GzipStream(io.RawIOBase):
    """Decompresses a file, and stops at any part that exceeds MAX_COMPRESSION_RATIO."""

    def __init__(self, path: Path, file: io.FileIO) -> None:
        self._path, self._file, self._gzip = path, file, gzip.GzipFile(fileobj=file)
        self._position, self._credit = 0, _MAX_OUTPUT_CREDIT

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        try:
            byte_count = self._gzip.readinto1(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{self._path} is a truncated or corrupt gzip file: {error}") from error
        previous_position, self._position = self._position, self._file.tell()
        earned = (self._position - previous_position) * MAX_COMPRESSION_RATIO
        self._credit = min(self._credit + earned, _MAX_OUTPUT_CREDIT) - byte_count
        if self._credit < 0:
            raise UserError(
                f"{self._path} exceeds the limit of {MAX_COMPRESSION_RATIO}:1 on the compression ratio. "
                "If it does hold puzzles, decompress it first."
            )
        return byte_count


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    if _is_gzipped(path):
        with _ShortReadFile(path) as file, io.BufferedReader(_GzipStream(path, file)) as stream:
            yield stream
    else:
        with path.open("rb") as stream:
            yield stream


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    # Grids are ASCII, so a title in another 8-bit encoding does no harm.
    with open_bytes(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
        yield text


@contextlib.contextmanager
def decompress_to_file(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary decompressed copy, for the formats that need random access."""
    if not _is_gzipped(path):
        yield path
        return
    with open_bytes(path) as stream, tempfile.NamedTemporaryFile(delete_on_close=False) as copy:
        shutil.copyfileobj(stream, copy)
        copy.close()
        yield Path(copy.name)


def read_lines(path: Path, text: TextIO, max_length: int = MAX_LINE_LENGTH) -> Iterator[Line]:
    for line in enumerate(iter(functools.partial(text.readline, max_length + 1), ""), 1):
        if len(line[1]) > max_length and not line[1].endswith("\n"):
            raise PuzzleError(path, line[0], f"the line exceeds the limit of {max_length:,} characters")
        yield line


def is_skipped(line: str) -> bool:
    """Whether `line` is empty or a comment."""
    text = line.lstrip(_PADDING)
    return not text or (text.startswith(("#", "//", "```")) and not _match_record_with_hash(text))


def peek_items[T](items: Iterator[T], count: int = SAMPLE_RECORD_COUNT) -> tuple[list[T], Iterator[T]]:
    """Return the first `count` items, and an iterator over all the items.

    An error after the first item is deferred to that iterator, so that a fault beyond `limit` is not raised.
    """
    sample: list[T] = []
    try:
        for item in itertools.islice(items, count):
            sample.append(item)
    except UserError as error:
        if not sample:
            raise
        items = _raise_on_iteration(error)
    return sample, itertools.chain(sample, items)


def _raise_on_iteration[T](error: UserError) -> Iterator[T]:
    yield from ()
    raise error
