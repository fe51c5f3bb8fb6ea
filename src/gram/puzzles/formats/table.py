"""CSV and TSV files with a header. Every line below it is a record."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gram.puzzles.formats.cells import is_rule, parse_valid_grid
from gram.puzzles.formats.columns import EXACT_MATCH, PUZZLE_NAMES, match_name, parse_rows
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import DELIMITERS, Line, is_skipped

_MAX_HEADER_INDEX = 30  # among the lines that are not skipped
_find_cells = re.compile(r"[\d.]{16}").search
_match_hash_id = re.compile(r'"?#(\w+)').match


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]


def find_header(context: ReadContext, sample: Sequence[Line]) -> Header | None:
    """Of the lines above the first record that have as many fields: the last with a puzzle's name, else the
    first with two names. The first record is the first line with a grid in one field.
    """
    candidates: list[Header] = []
    for number, line in sample:
        is_ignored = _is_ignored(line, candidates[-1]) if candidates else is_skipped(line)
        if is_ignored or len(candidates) == _MAX_HEADER_INDEX:
            continue
        # A record's other fields may contain more of another delimiter, so the line above comes first.
        above = [header.delimiter for header in candidates[-1:] if sum(map(bool, header.names)) > 1]
        delimiter = above[0] if above and '"' in line else max(DELIMITERS, key=line.count)
        try:
            fields = next(csv.reader((text for _, text in sample[number - 1 :]), delimiter=delimiter))
        except csv.Error:
            return None
        if _list_cell_columns(context, fields):
            return Header(number, delimiter, fields)
        if _find_cells(line) or any(parse_valid_grid(field, context.sizes) for field in fields):
            # A single column needs no header, unless its grids are quoted over several lines.
            is_table = len(fields) > 1 or "\n" in fields[0]
            candidates = [header for header in candidates if is_table and len(header.names) == len(fields)]
            break
        candidates.append(Header(number, delimiter, [field.strip() for field in fields]))
    else:  # no field holds a grid, so a line of names may stand above a grid's rows
        candidates = [header for header in candidates[:1] if len(header.names) > 1 and _is_table(candidates)]
    named = [
        header
        for header in candidates
        if any(match_name(name, PUZZLE_NAMES) == EXACT_MATCH for name in header.names)
        and (len(header.names) == 1 or sum(map(bool, header.names)) > 1 or not header.names[0])
    ]
    worded = [header for header in candidates if sum(name[:1].isalpha() for name in header.names) > 1]
    return named[-1] if named else worded[0] if worded else None


def _is_table(lines: Sequence[Header]) -> bool:
    """Whether the lines have equal field counts, and are too narrow or too wordy to be rows of a grid."""
    last_fields = lines[-1].names
    is_row = len(last_fields) >= 4 and all(len(field) <= 4 or field[0].isdigit() for field in last_fields)
    return len(lines) > 1 and len(lines[0].names) == len(last_fields) and not is_row


def _list_cell_columns(context: ReadContext, names: Sequence[str]) -> list[list[int]]:
    """The indices of one or two grids that have a column for each cell, under distinct numbered names."""
    indices = [index for index, name in enumerate(names) if name[-1:].isdigit()]
    # Writers sort names as text (c1, c10, c11), so the numbers give the order.
    indices.sort(key=lambda index: [part.zfill(20) for part in re.split(r"(\d+)", names[index])])
    if len({names[index] for index in indices}) == len(indices):
        for size in context.sizes:
            if len(indices) in (size**2, 2 * size**2) and (
                len(indices) > 25 or names[indices[0]][0].isalpha()
            ):
                return [indices[start : start + size**2] for start in range(0, len(indices), size**2)]
    return []


def _is_ignored(line: str, header: Header) -> bool:
    """A line that starts with # is a record if an id follows directly, and it has the header's fields."""
    if match := _match_hash_id(line):
        first_field, *other_fields = line.split(header.delimiter)
        has_content = match[1].isdigit() or any(map(_find_cells, other_fields))
        if len(other_fields) >= len(header.names) - 1 > 0 and has_content and not _find_cells(first_field):
            return False
    return is_skipped(line) or (line[0] == "|" and is_rule(line))


def parse_table(context: ReadContext, header: Header, lines: Iterator[Line]) -> Iterator[Record]:
    names, records = header.names, _read_records(context, header, lines)
    if cell_columns := _list_cell_columns(context, names):
        keys, padding = [f"cells {indices[0]}" for indices in cell_columns], [""] * len(names)
        padded = ((position, fields + padding) for position, fields in records)
        records = (
            (position, [[fields[index] for index in indices] for indices in cell_columns])
            for position, fields in padded
        )
    else:
        keys = [f"{name} {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    return parse_rows(context, records, keys)


def _read_records(
    context: ReadContext, header: Header, lines: Iterator[Line]
) -> Iterator[tuple[int, list[Any]]]:
    first_line_number = 0  # of the record that `csv` is reading; 0 between records
    is_multiline = False

    def feed_lines() -> Iterator[str]:
        nonlocal first_line_number, is_multiline
        for number, line in itertools.islice(lines, header.line_number, None):
            if is_multiline := bool(first_line_number):
                yield line
            elif line[0].isalnum() or not _is_ignored(line, header):
                first_line_number = number
                yield line

    names, delimiter, field_count = header.names, header.delimiter, len(header.names)
    try:
        for fields in csv.reader(feed_lines(), delimiter=delimiter, skipinitialspace=True):
            position, first_line_number = first_line_number, 0
            if is_multiline and any(
                "\n" in text and delimiter in text and _find_cells(text) for text in fields
            ):
                raise context.create_error(position, "a quoted field encloses another record")
            if len(fields) > field_count and any(map(_find_cells, fields[field_count:])):
                cause = f"the record has {len(fields)} fields, and the header {field_count}"
                raise context.create_error(position, cause)
            # Concatenated files repeat the header.
            if fields[-1] != names[-1] or [field.strip('\ufeff" ') for field in fields] != names:
                yield position, fields
    except csv.Error as error:
        raise context.create_error(first_line_number, f"invalid CSV: {error}") from None
