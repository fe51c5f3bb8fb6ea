"""The spellings of one grid, reduced to a *cell string*: one upper-case character a cell, row after row.

A cell string keeps 0 apart from the other blanks, since only the whole file shows whether 0 is a digit.
"""

import math
import re
import reprlib
import string
from collections.abc import Collection, Sequence

from gram.puzzles.grids import SYMBOLS

MAX_GRID_LENGTH = 2**14  # characters; a 25x25 grid with a rule around every cell has about 6,500
BLANKS = "._*?-X\xb7"
ROUNDED_SUFFIX = "0" * 50  # a quick test for a grid that a spreadsheet may have rounded
MISSING_PUZZLE_CAUSE = "there is an answer, but its puzzle is missing or truncated"
SPREADSHEET_CAUSE = (
    "a spreadsheet kept 15 digits of the grid, as if it were a number; "
    "import that column as text from the original file, or write the blanks as ."
)

find_tokens = re.compile(r"""[^\s,;:|!+/"'`=#\[\](){}\u2500-\u257f\ufeff]+""").findall
_split_rows = re.compile(r"\\N|[\r\n\]/]").split
_find_exponent = re.compile(r"(?<![\w.])\d(?:[.,]\d++)?E\+[1-9]\d\b").search
_match_rounded = re.compile(r"(?=(?:0*[1-9]){3})0*+\d{15}0{50,}").fullmatch
_match_symbols = re.compile(r"[\W_]*+").fullmatch
_find_stroke = re.compile(r"--|==|__|\*\*|~~|- -|-\+|[\u2500\u2501\u2550]").search

_MISSING_VALUES = frozenset({"", "NULL", "NONE", "NAN", "NA", "N/A", "UNKNOWN", "-"})
# Where cells are separated, each may be a number in any common format.
_CELL_OF_TOKEN = {
    **{symbol: symbol for symbol in BLANKS + string.ascii_uppercase},
    **dict.fromkeys([*_MISSING_VALUES, "-1", "..", "--", "__"], "."),
    **{
        format(number, style).replace("+", ""): symbol
        for number, symbol in enumerate("0" + SYMBOLS[1:])
        for style in ("d", "02d", ".1f", ".18E")
    },
}


class GridError(ValueError):
    """A value is not a grid. The caller adds the file and the line."""


def parse_grid(value: object) -> str:
    """Return the cells of a string, a flat list or a list of rows; "" for a missing value.

    The number of cells and their range are not checked.
    """
    match value:
        case [list(), *_]:
            return _join_rows([parse_cell_list(row) for row in value])
        case [str(first), *_] if len(first) >= 4 and first.upper() not in _MISSING_VALUES:
            return _join_rows([parse_line(str(row).upper()) for row in value])
        case list():
            return parse_cell_list(value)
        case bytes():
            return parse_grid(value.decode(errors="replace"))
        case str() | int() | float() | None:
            return _parse_string(str(value).upper())
    raise GridError(f"{quote_value(value)} is not a grid")


def _parse_string(text: str) -> str:
    if len(text) > MAX_GRID_LENGTH:
        raise GridError(f"the grid exceeds the limit of {MAX_GRID_LENGTH:,} characters")
    if text.strip() in _MISSING_VALUES:
        return ""
    require_unrounded(text)
    lines = [line for line in _split_rows(text) if find_tokens(line)]
    if len(lines) <= 1:
        return parse_line(text)
    size = max((len(parse_line(line)) for line in lines if not is_rule(line)), default=0)
    rows = [parse_line(line) for line in lines if not is_rule(line)]
    if len(rows) < size:  # then the strokes are rows of - or _ blanks
        rows = [row for row in map(parse_line, lines) if len(row) == size or not is_rule(row)]
    return _join_rows(rows)


def parse_line(line: str) -> str:
    """Return the cells of an upper-case line: one for each token if all are cells, else for each symbol."""
    tokens = find_tokens(line.replace("E+0", "E0"))
    cells = [_CELL_OF_TOKEN.get(token, "") for token in tokens]
    # In a row of under 10 cells no digit passes 9, so 12 and .. are two cells each.
    has_pairs = len(tokens) < 10 and any(len(token) == 2 and token != "-1" for token in tokens)
    return "".join(cells if len(tokens) >= 4 and all(cells) and not has_pairs else tokens)


def parse_cell_list(values: object) -> str:
    if not isinstance(values, list):
        raise GridError(f"{quote_value(values)} is not a row of cells")
    cells = [_CELL_OF_TOKEN.get(str(value).strip().upper(), "") for value in values]
    if not all(cells):
        raise GridError(f"{quote_value(values[cells.index('')])} is not a cell")
    return "".join(cells)


def _join_rows(rows: Sequence[str]) -> str:
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise GridError(f"the grid has {len(rows)} rows, and its row {number} has {len(row)} cells")
    return "".join(rows)


def parse_valid_grid(value: object, sizes: Collection[int]) -> str:
    """Return the cells of `value` if it is a grid of one of `sizes`; else ""."""
    try:
        cells = parse_grid(value)
    except GridError:
        return ""
    size = math.isqrt(len(cells))
    return cells if size in sizes and size * size == len(cells) and resembles_cells(cells, size) else ""


def require_unrounded(text: str) -> None:
    if ("E+" in text and _find_exponent(text)) or (text.endswith(ROUNDED_SUFFIX) and _match_rounded(text)):
        raise GridError(SPREADSHEET_CAUSE)


def is_rule(line: str) -> bool:
    """Whether `line` has the form of a horizontal box rule. A row of - blanks has that form too."""
    return bool(_match_symbols(line) and _find_stroke(line))


def resembles_cells(text: str, size: int) -> bool:
    """Whether `text` is meant as cells of a grid of `size`, rather than as a word or a hash.

    One wrong symbol is tolerated, so that a grid with a typo is refused and not skipped.
    """
    symbols = set(text) - set(BLANKS + "0")
    alphabets = [SYMBOLS[1 : max(size, 9) + 1], *[string.ascii_uppercase[:size]] * (size > 9)]
    is_word = text.isalpha() and (size <= 9 or (len(text) <= size and len(set(text)) < size))
    return min(len(symbols - set(alphabet)) for alphabet in alphabets) <= 1 and not is_word


def is_damaged_grid(text: str) -> bool:
    """Whether `text` has more digits and blanks than an id, a hash or a float can have."""
    return len(text) > 40 and sum(symbol.isdigit() or symbol == "." for symbol in text) >= 0.94 * len(text)


def is_truncated_answer(text: str, puzzle: str, min_length: int = 16) -> bool:
    """Whether `text` starts as an answer to `puzzle` does. By chance, a shorter id or rating could too."""
    size = math.isqrt(len(puzzle))
    first_row = text[:size]
    is_row = len(set(first_row)) == len(first_row) and set(text) <= set(SYMBOLS[1 : size + 1])
    return len(text) >= min_length and is_row and keeps_clues(text, puzzle)


def is_full(cells: str) -> bool:
    """Whether a grid has no blank. Above 9x9, 0 and X are digits in some alphabets."""
    size = math.isqrt(len(cells))
    if size > 9 and "." not in cells:
        return len(set(cells)) == size and all(cells.count(symbol) in (0, size) for symbol in "0" + BLANKS)
    return set(cells).isdisjoint("0" + BLANKS)


def keeps_clues(answer: str, puzzle: str) -> bool:
    """Whether `answer`, which may be truncated, agrees with every clue of `puzzle` that it covers."""
    return all(clue == cell or clue in "0" + BLANKS for clue, cell in zip(puzzle, answer, strict=False))


def holds_smaller_grids(cells: Collection[str], row_length: int, sizes: Collection[int]) -> bool:
    """Whether rows of 16 (or 25) cells are each a 4x4 (or 5x5) grid: they have none of the higher digits."""
    size = math.isqrt(row_length)
    higher_digits = set(cells) - set(BLANKS + "0" + SYMBOLS[: size + 1])
    return size * size == row_length and size in sizes and len(higher_digits) <= 1


def quote_value(value: object) -> str:
    return reprlib.Repr(maxstring=100, maxlevel=2).repr(value)
