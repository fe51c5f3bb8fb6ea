"""Which fields of a table, a JSON record or a Parquet row hold the puzzle and the answer.

Content decides: a puzzle is a grid with blanks, and an answer a full grid. Names break ties.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from gram.puzzles.formats.cells import (
    MISSING_PUZZLE_CAUSE,
    ROUNDED_SUFFIX,
    GridError,
    is_damaged_grid,
    is_full,
    is_truncated_answer,
    parse_grid,
    parse_valid_grid,
    quote_value,
)
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import peek_items

MAX_FIELD_COUNT = 4096
MAX_NESTING_DEPTH = 32
PUZZLE_NAMES = frozenset(
    {"puzzle", "question", "quiz", "quizze", "problem", "input", "sudoku", "grid", "board"}
)
ANSWER_NAMES = frozenset({"solution", "answer", "solved", "target", "output", "label"})
EXACT_MATCH = 2

type Row = tuple[int, Mapping[str, Any]]  # position from 1, and the fields by name

_find_words = re.compile(r"[A-Z]?[a-z]+|[A-Z]+").findall


def match_name(name: str, known_names: frozenset[str]) -> int:
    """Return EXACT_MATCH for a known name, 1 for a name that contains one, else 0. Plurals match too.

    The name of a nested field is its last part.
    """
    words = [word.lower().removesuffix("s") for word in _find_words(name[-100:].rpartition(".")[2])]
    return 0 if known_names.isdisjoint(words) else EXACT_MATCH if len(words) == 1 else 1


@dataclass(frozen=True)
class Columns:
    puzzle: str
    answer: str | None
    cell_count: int

    def parse_record(self, context: ReadContext, position: int, puzzle: object, answer: object) -> Record:
        try:
            cells = self._parse_field(puzzle), self._parse_field(answer)
        except GridError as error:
            raise context.create_error(position, str(error)) from None
        if not cells[0]:
            raise context.create_error(
                position, f"the puzzle is missing: no puzzle in the field {self.puzzle!r}"
            )
        if self.answer is not None and not cells[1] and is_full(cells[0].upper()):
            raise context.create_error(position, MISSING_PUZZLE_CAUSE)
        return position, *cells

    def _parse_field(self, value: object) -> str:
        # A string of the right length has no separator, and its symbols are checked with its chunk.
        if type(value) is str and len(value) == self.cell_count and not value.endswith(ROUNDED_SUFFIX):
            return value
        return "" if value is None else parse_grid(value)


def select_columns(context: ReadContext, sample: Sequence[Row]) -> Columns:
    names, position = list(dict.fromkeys(name for _, row in sample for name in row)), sample[0][0]
    if len(names) > MAX_FIELD_COUNT:
        raise context.create_error(
            position, f"there are {len(names):,} fields, and the limit is {MAX_FIELD_COUNT:,}"
        )
    values = {name: [row.get(name) for _, row in sample] for name in names}
    grids = {name: [parse_valid_grid(value, context.sizes) for value in values[name]] for name in names}
    # Only the largest grids count, since a 16-digit id resembles a 4x4 grid.
    cell_count = max((len(cells) for name in names for cells in grids[name]), default=0)
    fullness = {
        name: {is_full(cells) for cells in grids[name] if len(cells) == cell_count > 0} for name in names
    }

    def select(role: str, known_names: frozenset[str], *preferences: list[str]) -> str | None:
        candidates = next(filter(None, preferences), [])
        best_score = max((match_name(name, known_names) for name in candidates), default=0)
        best = [name for name in candidates if match_name(name, known_names) == best_score]
        rows = zip(*(grids[name] for name in best), strict=True)
        if any(len({cells.replace("0", ".") for cells in row}) > 1 for row in rows):
            cause = f"the fields {quote_value(best)} could each be the {role}; name one of them {role!r}"
            raise context.create_error(position, cause)
        return best[0] if best else None

    # A field with the role's name or a damaged grid is selected too, so that its fault is reported.
    damaged = [
        name
        for name in names
        if not fullness[name] and any(values[name]) and all(map(_is_damaged, filter(None, values[name])))
    ]
    puzzle = select(
        "puzzle",
        PUZZLE_NAMES,
        [name for name in names if False in fullness[name] and not match_name(name, ANSWER_NAMES)],
        [name for name in names if match_name(name, PUZZLE_NAMES) == EXACT_MATCH],
        [name for name in names if False in fullness[name]],
        [name for name in damaged if not match_name(name, ANSWER_NAMES)],
    )
    if puzzle is None:
        cause = f"there is no puzzle column among {quote_value(names)}; {context.describe_sizes()}"
        raise context.create_error(position, cause)
    others = [name for name in names if name != puzzle]
    named = [name for name in others if match_name(name, ANSWER_NAMES)]
    for name in others:
        min_length = 5 if name in named else 16
        pairs = [
            (str(value)[:1000], cells)
            for value, cells in zip(values[name], grids[puzzle], strict=True)
            if value
        ]
        if pairs and all(is_truncated_answer(value, cells, min_length) for value, cells in pairs):
            damaged.append(name)
    answer = select(
        "answer",
        ANSWER_NAMES,
        [
            name
            for name in named
            if fullness[name] or name in damaged or any(map(_is_long_list, values[name]))
        ],
        [name for name in others if True in fullness[name] or name in damaged],
        [name for name in named if not any(values[name])],
    )
    return Columns(puzzle, answer, cell_count or -1)


def _is_damaged(value: object) -> bool:
    text = str(value)[:1000].strip().upper() if isinstance(value, str | int | float) else ""
    return is_damaged_grid(text) or (text[-4:-2] == "E+" and text[-2] != "0")  # a spreadsheet's notation


def _is_long_list(value: object) -> bool:
    return isinstance(value, list) and len(value) >= 4


def flatten_fields(fields: Mapping[str, Any], depth: int = 1) -> Mapping[str, Any]:
    """Return `fields` with the members of nested objects under dotted names."""
    if dict not in map(type, fields.values()):
        return fields
    if depth >= MAX_NESTING_DEPTH:
        raise RecursionError
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= {f"{name[:100]}.{key}": item for key, item in flatten_fields(value, depth + 1).items()}
        else:
            flat[name] = value
    return flat


def parse_rows(
    context: ReadContext, rows: Iterator[tuple[int, Any]], names: Sequence[str] | None = None
) -> Iterator[Record]:
    """Each row is a mapping of fields or, with `names`, a list of them."""

    def name_fields(row: Any) -> Mapping[str, Any]:
        return row if names is None else dict(zip(names, row, strict=False))

    first_rows, rows = peek_items(rows)
    if not first_rows:
        return
    sample = [(position, name_fields(row)) for position, row in first_rows]
    columns = select_columns(context, sample)
    sampled_names = {name for _, row in sample for name, value in row.items() if value}
    get_grids, plain_length = None, columns.cell_count
    if names and columns.answer is not None and isinstance(first_rows[0][1][0], str):
        get_grids = itemgetter(names.index(columns.puzzle), names.index(columns.answer))
    for position, fields in rows:
        if get_grids and len(fields) == len(names or ()):  # the common case needs no mapping and no parsing
            puzzle, answer = get_grids(fields)
            if len(puzzle) == len(answer) == plain_length and answer[-1] != "0":  # and so is not rounded
                yield position, puzzle, answer
                continue
        row = name_fields(fields)
        # A field that is empty throughout the sample may yet hold the answers.
        if columns.answer is None and any(row[name] for name in row.keys() - sampled_names):
            sampled_names.update(name for name in row if row[name])
            columns = replace(columns, answer=select_columns(context, [(position, row)]).answer)
        answer = None if columns.answer is None else row.get(columns.answer)
        yield columns.parse_record(context, position, row.get(columns.puzzle), answer)
