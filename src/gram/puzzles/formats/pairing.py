"""Titles, and answers that stand below their puzzles, in text without a header."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gram.puzzles.formats.cells import GridError, is_full, keeps_clues, quote_value
from gram.puzzles.formats.columns import EXACT_MATCH, match_name
from gram.puzzles.formats.records import ReadContext, Record
from gramrun.errors import UserError


class Entry(NamedTuple):
    line_number: int
    grid: str
    answer: str  # from the same line
    title: str  # directly above it


def is_answer_title(title: str) -> bool:
    return (
        bool(title) and match_name(title.replace(".", " "), frozenset({"solution", "answer"})) == EXACT_MATCH
    )


def get_title_key(title: str) -> str:
    """Return the letters of a title, which `Grid 01` and `Grid 02` share."""
    return re.sub(r"[\d\W_]+", "", title)


def replace_title(unused_title: str, line: str) -> str:
    """Return `line` as the next grid's title, unless it shows that the previous title has lost its grid."""
    if (key := get_title_key(line)) and key == get_title_key(unused_title) and line != unused_title:
        raise GridError(
            f"there is no grid between the title {quote_value(unused_title.strip())} and this one"
        )
    return line


def pair_answers(context: ReadContext, entries: Iterator[Entry], *, needs_title: bool) -> Iterator[Record]:
    """A full grid is the answer of the puzzle above it if it keeps its clues.

    With `needs_title`, it must also have an answer's title, since a list may include full grids as puzzles.
    """
    pending: Record | None = None
    try:
        for line_number, grid, answer, title in entries:
            is_titled = is_answer_title(title)
            may_pair = (is_titled or not needs_title) and not answer and is_full(grid)
            if (
                may_pair
                and pending
                and not (pending[2] or is_full(pending[1]))
                and keeps_clues(grid, pending[1])
            ):
                pending = pending[0], pending[1], grid
                continue
            if is_titled and pending and not answer:
                cause = (
                    "this grid is titled as an answer, but it has blanks or does not keep the clues above it"
                )
                raise context.create_error(line_number, cause)
            if pending:
                yield pending
            pending = line_number, grid, answer
    except UserError:
        if pending:  # `limit` may end the reading before the fault
            yield pending
        raise
    if pending:
        yield pending
