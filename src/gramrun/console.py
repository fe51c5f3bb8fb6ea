"""Terminal output. Results go to stdout; progress and errors go to stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

# Markup is off so that a file name with brackets or colons stays text.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str) -> None:
    stderr.print(message, soft_wrap=True)


@contextmanager
def silenced(silent: bool) -> Iterator[None]:
    """Hold back progress, which only one rank should show."""
    stderr.quiet = silent
    try:
        yield
    finally:
        stderr.quiet = False


def progress_bar(*, enabled: bool = True) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=stderr,
        refresh_per_second=2,
        disable=not enabled,
    )
