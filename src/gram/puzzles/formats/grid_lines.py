"""Text without a header that has a grid a line, and perhaps its answer, among other fields."""

import csv
import re
from collections.abc import Iterator

from gram.puzzles.formats.cells import (
    MAX_GRID_LENGTH,
    MISSING_PUZZLE_CAUSE,
    GridError,
    find_tokens,
    is_damaged_grid,
    is_full,
    is_rule,
    is_truncated_answer,
    parse_line,
    parse_valid_grid,
    quote_value,
    require_unrounded,
    resembles_cells,
)
from gram.puzzles.formats.pairing import Entry, get_title_key, is_answer_title, pair_answers, replace_title
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import DELIMITERS, Line, is_skipped
from gram.puzzles.grids import SYMBOLS

# A count or a date.
_match_number = re.compile(r'[\s"]*+(?:\d{1,11}|\d++[/-]\d\d?[/-]\d++(?:[ T][\d:]++)?)[\s"]*+').fullmatch
_match_empty_record = re.compile(r'"?(?:#|\d+"?[,;\t|])').match  # a spreadsheet's error value, or an id


def find_grids(line: str, size: int) -> list[str]:
    """The grids of an upper-case line: its tokens of that length, else its fields, else all its cells."""
    cell_count = size * size
    if len(line) < cell_count:
        return []
    grids = [
        token for token in find_tokens(line) if len(token) == cell_count and resembles_cells(token, size)
    ]
    if len(line) > MAX_GRID_LENGTH or len(line) < cell_count * (len(grids) + 1):
        return grids
    for delimiter in (delimiter for delimiter in DELIMITERS if delimiter in line):
        fields = next(csv.reader([line], delimiter=delimiter))
        values = [fields] if len(fields) == cell_count else fields  # a field for each cell, or for each grid
        grids = max(grids, list(filter(None, (parse_valid_grid(value, [size]) for value in values))), key=len)
    cells, tokens = parse_line(line), find_tokens(line)
    # An id or a rating must not complete a short grid.
    has_equal_tokens = len(tokens) == len(cells) or len(set(map(len, tokens))) == 1
    if not grids and len(cells) in (cell_count, 2 * cell_count) and has_equal_tokens:
        grids = [cells[start : start + cell_count] for start in range(0, len(cells), cell_count)]
    return [grid for grid in grids if resembles_cells(grid, size)]


def parse_grid_lines(context: ReadContext, lines: Iterator[Line], size: int) -> Iterator[Record]:
    return pair_answers(context, _scan_lines(context, lines, size), needs_title=True)


def _scan_lines(context: ReadContext, lines: Iterator[Line], size: int) -> Iterator[Entry]:
    # The common case: a puzzle, perhaps its answer, and an id and a rating that are too short to be grids.
    digits, cell_count = SYMBOLS[1 : size + 1], size * size
    match_plain_line = re.compile(
        rf"(?:\d{{1,8}}[,;\t ])?([.0{digits}]{{{cell_count}}})(?<!0{{50}})"
        rf"(?:[,;\t ]([{digits}]{{{cell_count}}}))?(?:[,;\t ]++[\w.]{{1,8}})?\n"
    ).fullmatch
    leading_titles, title, has_started = set(), "", False
    answer_layout = None  # the token count and the answer's index, in the last line that had an answer
    for number, original in lines:
        match = match_plain_line(original) if has_started else None
        if match and bool(match[2]) == bool(answer_layout) and ("." in match[1] or "0" in match[1]):
            yield Entry(number, match[1], match[2] or "", title)
            title = ""
            continue
        if is_skipped(original) or (is_rule(original) and "." not in original):
            continue
        line = original.upper()
        try:
            grids, tokens = find_grids(line, size), find_tokens(line)
            _require_whole_grids(line, grids, tokens, size, answer_layout, has_started)
            if not grids:
                # Text is a title above the first grid. Later it must repeat one: "Grid 02", or a header.
                title, key = replace_title(title, line), get_title_key(line)
                is_leading = (
                    not has_started and (key or _match_number(line)) and not _match_empty_record(line)
                )
                if not (is_leading or (key and key in leading_titles) or is_answer_title(line)):
                    raise GridError(
                        f"there is no grid of {size * size} cells in {quote_value(original.strip())}, so it "
                        "has no puzzle; a comment needs a leading #, and the file's other grids take one "
                        "line each"
                    )
                leading_titles.add(key)
                continue
            if len(grids) == 2:
                answer = grids[0] if is_full(grids[0]) else grids[1]
                answer_layout = (len(tokens), tokens.index(answer)) if answer in tokens else None
            elif is_answer_title(tokens[0]):
                title = tokens[0]
            elif is_full(grids[0]) and (answer_layout or parse_line(line) != grids[0] or line[0] in ",;\t"):
                raise GridError(MISSING_PUZZLE_CAUSE)
        except GridError as error:
            raise context.create_error(number, str(error)) from None
        yield Entry(number, grids[0], "".join(grids[1:]), title)
        title, has_started = "", True


def _require_whole_grids(
    line: str,
    grids: list[str],
    tokens: list[str],
    size: int,
    answer_layout: tuple[int, int] | None,
    has_started: bool,
) -> None:
    if len(grids) > 2:
        raise GridError(f"there are {len(grids)} grids; keep one puzzle and at most one answer")
    for text in [*grids, line] if len(grids) < 2 else grids:
        require_unrounded(text)
    if (
        not (grids or _match_number(line))
        and len(cells := parse_line(line)) >= 12
        and (resembles_cells(cells, size) or sum(map(str.isdigit, tokens)) >= 12)
    ):
        damaged = max(filter(is_damaged_grid, tokens), key=len, default=cells)
        raise GridError(f"there is no grid of {size * size} cells: this one has {len(damaged)} cells")
    for index, token in enumerate(tokens):
        # The fewer tokens are tested, the shorter a match can be without arising by chance.
        min_length = 3 if (len(tokens), index) == answer_layout else 16 if has_started else 9
        is_truncated = len(grids) == 1 and is_truncated_answer(token, grids[0], min_length)
        if token not in grids and (is_damaged_grid(token) or is_truncated):
            raise GridError(f"a grid has {len(token)} cells, and this file's grids need {size * size}")
