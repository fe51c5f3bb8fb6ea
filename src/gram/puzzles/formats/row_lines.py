"""Text that has a row of a grid a line, with or without titles and box rules."""

import itertools
import re
from collections.abc import Iterator, Sequence

from gram.puzzles.formats.cells import (
    BLANKS,
    MAX_GRID_LENGTH,
    GridError,
    find_tokens,
    is_damaged_grid,
    is_rule,
    parse_cell_list,
    parse_line,
    quote_value,
    resembles_cells,
)
from gram.puzzles.formats.pairing import Entry, pair_answers, replace_title
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import DELIMITERS, Line, is_skipped

_match_section = re.compile(r"\s*\[([A-Z]{4,})\]\s*").fullmatch  # of a .sdk file
_GRID_SECTIONS = ("", "PUZZLE", "SOLUTION", "STATE")  # the others hold pencil marks or colours
_match_date = re.compile(r"\s*(?:\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})[\s,;]*").fullmatch
_find_word = re.compile(r"[^\W\d_X]{2}").search


def parse_row(line: str, size: int) -> str:
    """Return the cells of an upper-case line. An empty field is a blank, if that makes `size` cells."""
    line = re.split(r"\s(?:#|//)", line[:MAX_GRID_LENGTH], maxsplit=1)[0]
    cells = parse_line(line)
    has_box_bars = "|" in line and len(cells) == size
    return cells if has_box_bars else _parse_delimited_row(line, size) or cells


def _parse_delimited_row(line: str, size: int) -> str:
    for delimiter in (delimiter for delimiter in DELIMITERS if delimiter in line):
        fields = [field.strip(' \n"') for field in line.split(delimiter)]
        if delimiter == "|" and len(fields) == size + 2 and not fields[0]:  # a frame
            fields = fields[1:]
        if len(fields) >= size and not any(fields[size:]):
            try:
                return parse_cell_list(fields[:size])
            except GridError:
                return ""
    return ""


def parse_row_lines(
    context: ReadContext, lines: Iterator[Line], size: int, sample: Sequence[Line]
) -> Iterator[Record]:
    rows = [
        (line, row) for _, line in sample if not is_rule(line) and len(row := parse_row(line, size)) == size
    ]
    if any(len(find_tokens(line)) < size and _parse_delimited_row(line, size) for line, _ in rows):
        lines = _resolve_bare_rows(context, lines, size)
    blank = max(BLANKS, key="".join(row for _, row in rows).count)
    return pair_answers(context, _scan_lines(context, lines, size, blank), needs_title=False)


def _scan_lines(context: ReadContext, lines: Iterator[Line], size: int, blank: str) -> Iterator[Entry]:
    rows: list[str] = []
    first_number, title, section, is_sdk, has_gap = 0, "", "", False, False
    # The header that pandas writes. In a small grid, it is as likely to be a row.
    column_numbers = ",".join(map(str, range(size))) if size >= 9 else None
    match_plain_row = re.compile(rf"[.0-9]{{{size}}}\n").fullmatch
    for number, original in lines:
        row = original[:-1]
        if section or not match_plain_row(original):  # the common case needs none of these checks
            line = original.upper()
            if match := _match_section(line):
                section, is_sdk = match[1], is_sdk or match[1] == "PUZZLE"
            if (
                is_skipped(line)
                or (is_sdk and section not in _GRID_SECTIONS)
                or (number == 1 and line.strip() == column_numbers)
            ):
                has_gap = bool(rows) and (has_gap or not line.strip())
                continue
            row = parse_row(line, size)
            if is_rule(line) and (row != blank * size or "+" in line):
                continue
            if len(row) != size or not resembles_cells(row, size):
                try:
                    if rows or not _is_title(line, row, size):
                        raise GridError(_describe_bad_row(original, row, size, len(rows)))
                    title, has_gap = replace_title(title, line), False
                except GridError as error:
                    raise context.create_error(number, str(error)) from None
                continue
        if has_gap and not rows:
            cause = (
                "this grid spans an empty line, and the next follows without one; a row is missing or extra"
            )
            raise context.create_error(first_number, cause)
        first_number = first_number if rows else number
        rows.append(row)
        if len(rows) == size:
            if section != "STATE":  # a player's progress
                yield Entry(first_number, "".join(rows), "", title)
            rows, title, section = [], "", ""
    if rows:
        raise context.create_error(
            first_number, f"the file ends after {len(rows)} of this grid's {size} rows"
        )


def _describe_bad_row(line: str, cells: str, size: int, row_count: int) -> str:
    if len(line) <= MAX_GRID_LENGTH and resembles_cells(cells, size):
        return f"a row has {len(cells)} cells, and needs {size}: {quote_value(line.strip())}"
    return f"expected row {row_count + 1} of a {size}x{size} grid, found {quote_value(line.strip())}"


def _is_title(line: str, cells: str, size: int) -> bool:
    """Words, a date, or a number that is too short for a damaged row."""
    tokens = find_tokens(line)
    cell_count = sum(len(token) == 1 and not token.isalpha() for token in tokens)
    is_delimited = max(map(line.count, ",;\t")) >= size - 1
    has_cells = any(map(is_damaged_grid, tokens)) or cell_count >= (2 if is_delimited else max(4, size - 1))
    if has_cells or (len(tokens) == 1 and "." in cells[:-1]):
        return bool(_match_date(line))
    has_word = _find_word(line) or (size <= 9 and cells[:1].isalpha() and cells[0] not in BLANKS)
    return bool(has_word or _match_date(line)) or len(cells) <= size // 2 or not resembles_cells(cells, size)


def _resolve_bare_rows(context: ReadContext, lines: Iterator[Line], size: int) -> Iterator[Line]:
    """Where an empty field is a blank, a line of bare delimiters is spacing or a row without clues.

    Exactly one choice must divide the adjacent lines into whole grids.
    """
    content = (line for line in lines if line[1].strip(" \n"))
    for has_rows, group in itertools.groupby(
        content, lambda line: bool(_parse_delimited_row(line[1].upper(), size))
    ):
        block = list(group)
        is_bare = [has_rows and is_skipped(line) for _, line in block]
        if not any(is_bare):
            yield from block
            continue
        # The ways to divide the lines from each index on, counted up to 2.
        ways = [0] * len(block) + [1] + [0] * size
        for index in reversed(range(len(block))):
            as_grid = 0 if all(is_bare[index : index + size]) else ways[index + size]
            ways[index] = min(2, as_grid + is_bare[index] * ways[index + 1])
        if ways[0] != 1:
            cause = "a line of bare delimiters may be spacing or a row without clues; write the blanks as 0"
            raise context.create_error(block[is_bare.index(True)][0], cause)
        index = 0
        while index < len(block):
            if is_bare[index] and ways[index + 1]:
                index += 1
                continue
            yield from (
                (number, parse_row(line.upper(), size)) for number, line in block[index : index + size]
            )
            index += size
