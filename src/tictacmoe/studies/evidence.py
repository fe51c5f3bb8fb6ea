"""A study's folder of JSON, CSV and figures. Their bytes depend on the model and the plan alone."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gramrun.errors import UserError
from gramrun.files import sha256, write_bytes
from gramrun.records import FORMAT_VERSION, read_record

HASHES = "hashes.json"
DECIMALS = 6
MARKS = ".XO"  # a spreadsheet would read 001102221 as a number

Row = dict[str, Any]


class Rows(list[Row]):
    """The rows of a table, with the few queries that reports need."""

    def where(self, **wanted: Any) -> Rows:
        return Rows(row for row in self if wanted.items() <= row.items())

    def one(self, **wanted: Any) -> Row:
        (row,) = self.where(**wanted)
        return row

    def column(self, name: str) -> list[Any]:
        return [row[name] for row in self]

    def distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(self.column(name)))

    def total(self, name: str) -> Any:
        return sum(self.column(name))


class Evidence:
    """`evidence[name]` is read from disk, never kept from `save`, so reports rest on the files alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hashes: dict[str, str] = {}
        self._loaded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        """A JSON file as a dict, or a CSV file as `Rows` in which an empty cell is None."""
        if name not in self._loaded:
            read = _read_table if name.endswith(".csv") else read_record
            self._loaded[name] = read(self.folder / name)
        return self._loaded[name]

    def save(self, name: str, content: Mapping[str, Any] | Sequence[Row] | bytes) -> None:
        """JSON files carry the version of the run folder's format; the manifest's covers the CSV files."""
        if isinstance(content, Mapping):
            document = {"format_version": FORMAT_VERSION, **content}
            content = f"{json.dumps(document, indent=1, allow_nan=False)}\n".encode()
        elif not isinstance(content, bytes):
            content = _table_text(content).encode()
        self.folder.mkdir(parents=True, exist_ok=True)
        write_bytes(self.folder / name, content)
        self._hashes[name] = sha256(self.folder / name)

    def seal(self) -> None:
        """List the hash of every file saved so far."""
        self._hashes.pop(HASHES, None)
        self.save(HASHES, {"files": dict(self._hashes)})


def open_evidence(folder: Path | str) -> Evidence:
    """The evidence of a finished study, once every file has proved to be as the study left it."""
    evidence = Evidence(Path(folder))
    if not (evidence.folder / HASHES).is_file():
        raise UserError(f"{folder} holds no finished study; give the out= folder of job=study")
    for name, digest in evidence[HASHES]["files"].items():
        path = evidence.folder / name
        if not path.is_file() or sha256(path) != digest:
            raise UserError(f"{path} is missing or has changed; run the study again with overwrite=true")
    return evidence


def marks_text(board: Sequence[int]) -> str:
    return "".join(MARKS[mark] for mark in board)


def _table_text(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(rows[:1])  # a dict yields its keys
    writer.writerows([_cell(row[column]) for column in rows[0]] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
    return int(value) if isinstance(value, bool) else value


def _read_table(path: Path) -> Rows:
    with path.open(newline="") as file:
        return Rows({column: _value(cell) for column, cell in row.items()} for row in csv.DictReader(file))


def _value(cell: str) -> Any:
    if not cell:
        return None
    if cell.lstrip("-").isdigit():
        return int(cell)
    return float(cell) if cell[0] in "-0123456789" else cell
