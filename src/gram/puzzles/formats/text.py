"""Text files: the choice between a table, a grid a line and a row a line."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gram.puzzles.formats.cells import (
    BLANKS,
    MAX_GRID_LENGTH,
    GridError,
    find_tokens,
    holds_smaller_grids,
    is_damaged_grid,
    is_rule,
    parse_line,
    quote_value,
    require_unrounded,
    resembles_cells,
)
from gram.puzzles.formats.grid_lines import find_grids, parse_grid_lines
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.row_lines import parse_row, parse_row_lines
from gram.puzzles.formats.streams import MAX_LINE_LENGTH, Line, is_skipped, open_text, peek_items, read_lines
from gram.puzzles.formats.table import find_header, parse_table
from gram.puzzles.grids import SYMBOLS
from gramrun.errors import UserError

_SAMPLE_LINE_COUNT = 200  # that are not skipped
_SAMPLE_LENGTH = 2**17  # characters in them
_MAX_SAMPLE_LINE_COUNT = 100_000  # in all


def read_text(context: ReadContext) -> Iterator[Record]:
    with open_text(context.path) as text:
        lines = read_lines(context.path, text)
        sample, sampled_lines = peek_items(_take_sample(lines), _MAX_SAMPLE_LINE_COUNT + 1)
        lines = itertools.chain(sampled_lines, lines)
        content = [(number, line.upper()) for number, line in sample if not is_skipped(line)]
        if not content:
            list(sampled_lines)  # raises the error that ended the sample, if one did
            extent = f" in its first {len(sample):,} lines" if next(lines, None) else ""
            raise UserError(f"{context.path} holds no puzzles{extent}.")
        if header := find_header(context, sample):
            yield from parse_table(context, header, lines)
            return
        length, cells = _find_line_length(context, content)
        if length in context.sizes and not holds_smaller_grids(cells, length, context.sizes):
            yield from parse_row_lines(context, lines, length, content)
        else:
            yield from parse_grid_lines(context, lines, math.isqrt(length))


def _take_sample(lines: Iterator[Line]) -> Iterator[Line]:
    content_count = content_length = total_length = 0
    for line in itertools.islice(lines, _MAX_SAMPLE_LINE_COUNT):
        yield line
        total_length += len(line[1])
        if not is_skipped(line[1]):
            content_count, content_length = content_count + 1, content_length + len(line[1])
        is_long = total_length > 8 * MAX_LINE_LENGTH or (
            content_length > _SAMPLE_LENGTH and content_count > 2
        )
        if content_count == _SAMPLE_LINE_COUNT or is_long:
            return


def _rank_row_size(size: int, cells: str) -> tuple[int, bool, bool, int]:
    """Trailing empty fields are blanks or padding, so rows may fit several sizes.

    The best fits the most rows and all digits, and is the smallest. A lone puzzle may lack its highest
    digit and have an empty last column, so it keeps its empty fields unless it is whole without them.
    """
    row_count, highest_digit = len(cells) // size, max(map(SYMBOLS.find, set(cells) - set(BLANKS)), default=0)
    is_whole = row_count == size and highest_digit >= size - 1
    is_lone = row_count <= size and highest_digit >= size - 2
    return row_count, highest_digit <= size, is_whole, size if is_lone else -size


def _find_line_length(context: ReadContext, content: Sequence[Line]) -> tuple[int, str]:
    """Return the number of cells a line that accounts for the most cells of the sample, and those cells."""
    cells_by_length: dict[int, str] = defaultdict(str)
    cells_by_row_size: dict[int, str] = defaultdict(str)
    for _, line in content:
        if len(line) > MAX_GRID_LENGTH or is_rule(line):
            continue
        if grids := next(filter(None, (find_grids(line, size) for size in reversed(context.sizes))), []):
            cells_by_length[len(grids[0])] += grids[0]
            continue
        for size in context.sizes:
            if len(row := parse_row(line, size)) == size and resembles_cells(row, size):
                cells_by_row_size[size] += row
    if cells_by_row_size:
        size = max(cells_by_row_size, key=lambda size: _rank_row_size(size, cells_by_row_size[size]))
        cells_by_length[size] += cells_by_row_size[size]
    if cells_by_length:
        return max(cells_by_length.items(), key=lambda item: len(item[1]))
    for number, line in content:
        try:
            require_unrounded(line)
        except GridError as error:
            raise context.create_error(number, str(error)) from None
    candidates = [
        (number, cells)
        for number, line in content
        for cells in list(filter(is_damaged_grid, find_tokens(line))) or [parse_line(line[:MAX_GRID_LENGTH])]
        if len(cells) > 4 and resembles_cells(cells, 9)
    ]
    if not candidates:
        cause = f"there is no puzzle column and no grid in or below {quote_value(content[0][1].strip())}"
        raise context.create_error(content[0][0], f"{cause}; {context.describe_sizes()}")
    number, cells = max(candidates, key=lambda candidate: len(candidate[1]))
    raise context.create_error(number, f"found {len(cells)} cells; {context.describe_sizes()}")
