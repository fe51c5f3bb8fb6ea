"""Limits on a command line, checked before Hydra spends time or memory on it."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence

from hydra.core.override_parser.types import Override, RangeSweep

from gramrun.errors import UserError

MAX_ARGUMENT_COUNT = 256
MAX_TOTAL_LENGTH = 32_768
MAX_EXPRESSION_LENGTH = 4_096
MAX_NESTING_DEPTH = 8
MAX_TRIAL_COUNT = 1_000
MAX_COMMA_COUNT = 1_000  # in one path argument
MAX_NAME_BYTES = 255  # NAME_MAX
MAX_PATH_BYTES = 4_095  # PATH_MAX, without the terminating NUL


def abbreviate_argument(argument: str) -> str:
    """Return `argument` as one short, printable line for an error message."""
    text = argument if len(argument) <= 200 else f"{argument[:120]}...{argument[-40:]}"
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def check_arguments(arguments: Sequence[str]) -> None:
    if len(arguments) > MAX_ARGUMENT_COUNT:
        raise UserError(f"the command has {len(arguments):,} arguments; the limit is {MAX_ARGUMENT_COUNT}.")
    if (total_length := sum(map(len, arguments))) > MAX_TOTAL_LENGTH:
        raise UserError(
            f"the arguments have {total_length:,} characters; the limit is {MAX_TOTAL_LENGTH:,}. "
            f"The longest is {abbreviate_argument(max(arguments, key=len))}"
        )
    for argument in arguments:
        if "\0" in argument:
            raise UserError(f"{abbreviate_argument(argument)} contains a NUL character. Remove it.")
        if re.search(r"[\ud800-\udfff]", argument):  # how Python represents an undecodable byte
            raise UserError(
                f"{abbreviate_argument(argument)} contains a byte that is not valid UTF-8. "
                "If it names a file, rename the file."
            )


def check_expression(argument: str) -> None:
    """Check text that Hydra or OmegaConf will parse, which they do slowly and recursively."""
    if len(argument) > MAX_EXPRESSION_LENGTH:
        raise UserError(
            f"{abbreviate_argument(argument)} has more than {MAX_EXPRESSION_LENGTH:,} characters."
        )
    depth = 0
    for character in argument:
        depth = max(0, depth + (character in "([{") - (character in ")]}"))
        if depth > MAX_NESTING_DEPTH:
            raise UserError(
                f"{abbreviate_argument(argument)} nests brackets more than {MAX_NESTING_DEPTH} deep."
            )


def check_path(key: str, path: str) -> None:
    if not path:
        raise UserError(f"{key}= has an empty path. Give a path, or omit the argument.")
    encoded = os.fsencode(path)
    if len(encoded) > MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > MAX_NAME_BYTES:
        raise UserError(
            f"{key}={abbreviate_argument(path)}: the path is too long. The limits are "
            f"{MAX_NAME_BYTES} bytes for a file name and {MAX_PATH_BYTES:,} for a path."
        )


def check_trial_count(overrides: Iterable[Override]) -> None:
    last_overrides = {override.get_key_element(): override for override in overrides}  # as in Hydra's sweeper
    counts = {key: _count_values(override) for key, override in last_overrides.items()}
    if math.prod(counts.values()) > MAX_TRIAL_COUNT:
        keys = ", ".join(key for key, count in counts.items() if count > 1)
        raise UserError(
            f"the sweep over {keys} has more than {MAX_TRIAL_COUNT:,} trials, which is the limit. "
            "Split it into several commands with the same out=."
        )


def _count_values(override: Override) -> int:
    """Return the number of values, or `MAX_TRIAL_COUNT + 1` if there are more."""
    if not override.is_discrete_sweep():
        return 1
    argument, sweep = abbreviate_argument(str(override.input_line)), override.value()
    try:
        # `sweep_iterator` would store the whole of a shuffled range.
        values = sweep.range() if isinstance(sweep, RangeSweep) else override.sweep_iterator()
        count = sum(1 for _ in itertools.islice(values, MAX_TRIAL_COUNT + 1))
    except ValueError, ArithmeticError:
        raise UserError(f"{argument}: a range needs finite bounds and a nonzero step.") from None
    if count == 0:
        raise UserError(f"{argument} has no values, so the sweep has no trials.")
    return count
