"""The content lines of a problem file, with errors that name them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from gram.puzzles.formats.streams import is_skipped, open_text, read_lines
from gram.puzzles.puzzle_set import PuzzleError
from gramrun.errors import UserError


def parse_lines[Item](
    path: Path, parse: Callable[[int, str], Item | None], max_line_length: int = 2**20
) -> Iterator[Item]:
    """Call `parse` with each line's number and text, skipping empty lines, comments and results of None.

    The file may be gzipped. A `UserError` from `parse` gets the file's name and the line's number.
    """
    with open_text(path) as text:
        for number, line in read_lines(path, text, max_line_length):
            try:
                if "\0" in line:
                    raise UserError("this is binary data or UTF-16; save the file as UTF-8 text")
                item = None if is_skipped(line) else parse(number, line.strip("\ufeff \t\n"))
            except UserError as error:
                raise PuzzleError(path, number, str(error)) from None
            if item is not None:
                yield item
