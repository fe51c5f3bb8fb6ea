"""Writing files so that a crash never leaves half of one, and hashing them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name `path` in an error that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block ends well, and vanishes otherwise."""
    # Staged beside the target: a rename is atomic only within one file system.
    staged = _staged(path, str(os.getpid()))
    try:
        with blaming(path), staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        with suppress(OSError):
            staged.unlink()


def remove_staged(folder: Path, pattern: str) -> None:
    """Remove what a killed process left of its writes to the files that match `pattern`."""
    for path in folder.glob(str(_staged(Path(pattern), "[0-9]*"))):
        if not path.name.endswith(f".{os.getpid()}.tmp"):
            path.unlink()


def _staged(path: Path, process: str) -> Path:
    return path.with_name(f".{path.name}.{process}.tmp")


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_writer(path) as file:
        file.write(content)


def escape_formula(text: str) -> str:
    """Return a CSV cell that stays text. A spreadsheet would run `+key=1` as a formula, but not `-1`."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not text[1:].isdecimal()
    return f"'{text}" if is_formula else text


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())


def sha256(path: Path) -> str:
    """The hash of a file, or of the names and hashes of the files in a folder."""
    if path.is_dir():
        listing = "".join(
            f"{sha256(item)} {item.name}\n" for item in sorted(path.iterdir()) if item.is_file()
        )
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
