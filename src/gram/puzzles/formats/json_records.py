"""JSON Lines, which are streamed, and JSON documents, which are loaded whole."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from gram.puzzles.formats.cells import holds_smaller_grids, is_full, parse_valid_grid, quote_value
from gram.puzzles.formats.columns import (
    ANSWER_NAMES,
    MAX_FIELD_COUNT,
    MAX_NESTING_DEPTH,
    Row,
    flatten_fields,
    match_name,
    parse_rows,
)
from gram.puzzles.formats.records import ReadContext, Record
from gram.puzzles.formats.streams import (
    MAX_LINE_LENGTH,
    SAMPLE_RECORD_COUNT,
    is_skipped,
    open_text,
    read_lines,
)

MAX_DOCUMENT_LENGTH = 2**26  # characters

# An object, or an array that holds objects, strings or arrays. A row such as [4,0,0] is text.
_match_json = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+(?:[{"]|\[[\[\s]*+(?:[{"]|[\w.-]++\s*+,)))').match


def is_json(context: ReadContext, head: str) -> bool:
    return ".json" in context.path.suffixes[-2:] or bool(_match_json(head))


def read_json(context: ReadContext) -> Iterator[Record]:
    try:
        yield from parse_rows(
            context, _read_lines(context) if _is_json_lines(context) else _read_document(context)
        )
    except RecursionError:
        raise context.create_error(
            1, f"the nesting exceeds the limit of {MAX_NESTING_DEPTH} levels"
        ) from None


def _is_json_lines(context: ReadContext) -> bool:
    """Whether the first line is a whole value, and another follows."""
    with open_text(context.path) as text:
        head = text.read(2 * MAX_LINE_LENGTH).lstrip()
    first_line, _, rest = head.partition("\n")
    try:
        json.loads(first_line)
    except ValueError:
        return False
    return bool(rest.strip())


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):  # `json` would keep the last value only
        key = next(key for (key, _), other in zip(pairs, [*members, None], strict=False) if key != other)
        raise ValueError(f"the key {quote_value(key)} appears twice in one object")
    return members


_decode_value = json.JSONDecoder(object_pairs_hook=_build_object).raw_decode
_find_value = re.compile(r"[^\s\ufeff]").search


def _decode_json(context: ReadContext, text: str, first_line_number: int) -> list[Any]:
    """Return the values that follow one another in `text`."""
    values, end, text = [], 0, text.rstrip()
    try:
        while start := _find_value(text, end):
            value, end = _decode_value(text, start.start())
            values.append(value)
        return values
    except ValueError as error:
        line_number = first_line_number + getattr(error, "lineno", 1) - 1
        raise context.create_error(line_number, f"invalid JSON: {getattr(error, 'msg', error)}") from None


def _read_lines(context: ReadContext) -> Iterator[Row]:
    with open_text(context.path) as text:
        for number, line in read_lines(context.path, text):
            if not is_skipped(line):
                yield from (
                    (number, _get_fields(context, value)) for value in _decode_json(context, line, number)
                )


def _read_document(context: ReadContext) -> Iterator[Row]:
    with open_text(context.path) as text:
        content = text.read(MAX_DOCUMENT_LENGTH + 1)
    if len(content) > MAX_DOCUMENT_LENGTH:
        cause = (
            f"a JSON document exceeds the limit of {MAX_DOCUMENT_LENGTH:,} characters; save it as JSON Lines"
        )
        raise context.create_error(1, cause)
    documents = _decode_json(context, content, 1)
    context.unit = "record"
    records = (record for document in documents for record in _list_records(context, document))
    for position, record in enumerate(records, 1):
        yield position, _get_fields(context, record)


def _get_fields(context: ReadContext, record: Any) -> Any:
    """A record is an object, a grid, or an array of fields."""
    if isinstance(record, dict):
        return flatten_fields(record)
    is_fields = isinstance(record, list) and not _is_grid(context, record)
    if is_fields and any(_is_grid(context, item) for item in record[:MAX_FIELD_COUNT]):
        return {f"field {index}": item for index, item in enumerate(record, 1)}
    return {"puzzle": record}


def _is_grid(context: ReadContext, value: Any) -> bool:
    if not isinstance(value, str | list) or len(value) > 2**14:
        return False
    cells = parse_valid_grid(value, context.sizes)
    is_batch = len(value) ** 2 == len(cells) and holds_smaller_grids(
        cells, math.isqrt(len(cells)), context.sizes
    )
    return bool(cells) and not is_batch


def _list_records(context: ReadContext, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) and not _is_grid(context, document) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas' split
        names = list(map(str, document["columns"]))
        return [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in document["data"]
        ]
    if any(_is_grid(context, value) for value in document.values()):  # grids under their ids, or one record
        if all(name[-1:].isdigit() for name in document):
            return list(document.values())
        fields = [
            name for name, value in document.items() if isinstance(value, dict) or _is_grid(context, value)
        ]
        _require_no_other_puzzles(context, document, fields)
        return [document]
    # pandas writes a column as an object with a member for each row number.
    arrays = {
        name: value if isinstance(value, list) else list(value.values())
        for name, value in document.items()
        if isinstance(value, list) or (isinstance(value, dict) and all(map(str.isdigit, value)))
    }
    if not arrays and all(isinstance(value, dict) for value in document.values()):  # records under their ids
        return list(document.values())
    columns = [
        name for name in arrays if any(_is_grid(context, item) for item in arrays[name][:SAMPLE_RECORD_COUNT])
    ]
    if any(
        match_name(name, ANSWER_NAMES) or is_full(parse_valid_grid(arrays[name][0], context.sizes) or ".")
        for name in columns
    ):  # an array for each field
        _require_no_other_puzzles(context, document, columns)
        if len({len(arrays[name]) for name in columns}) > 1:
            cause = f"the arrays {quote_value(columns)} differ in their number of items"
            raise context.create_error(1, cause)
        rows = zip(*(arrays[name] for name in columns), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]
    # The parts of one collection. An array of records without a valid puzzle is one too, and is refused.
    parts = [
        name
        for name, items in arrays.items()
        if name in columns or dict in map(type, items[:1]) or _holds_puzzle(context, items)
    ]
    if not parts:
        return [document]
    _require_no_other_puzzles(context, document, parts)
    return [record for name in parts for record in arrays[name]]


def _holds_puzzle(context: ReadContext, value: Any) -> bool:
    if _is_grid(context, value):
        return not is_full(parse_valid_grid(value, context.sizes))
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(_holds_puzzle(context, item) for item in itertools.islice(items, SAMPLE_RECORD_COUNT))


def _require_no_other_puzzles(context: ReadContext, document: dict[str, Any], read_names: list[str]) -> None:
    for name, value in document.items():
        if name not in read_names and _holds_puzzle(context, value):
            cause = (
                f"{quote_value(name)} holds puzzles beside {quote_value(read_names)}; put all in one array"
            )
            raise context.create_error(1, cause)
