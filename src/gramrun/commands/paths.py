"""Parsing the value of a path argument, by the rules in docs/arguments.md."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from gramrun.commands.limits import MAX_COMMA_COUNT, MAX_NAME_BYTES, abbreviate_argument
from gramrun.errors import UserError

_SPLIT_KEYS = {f"data.{role}" for role in ("train", "validation", "held_out", "weak_ood", "target_ood")}
_LIST_KEYS = {"model", "puzzles"}
_NULLABLE_KEYS = {"model", "puzzles", "operator_file", "kind_file", "data.train", "data.validation"}
# A test compares these with the `Path` fields of every task's settings.
PATH_KEYS = frozenset({"out", "runs", *_LIST_KEYS, *_NULLABLE_KEYS, *_SPLIT_KEYS})

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST = rf"\[(?:(?<=[\[, ])(?:{_QUOTED})|\\.|[^\[\]]|\[[^\[\]]*+\])*+\]"
_INTERPOLATION = r"\$\{(?:[^{}]|\{[^{}]*+\})*+\}"
# The text up to the next comma that is not escaped, nor in quotes, a list or an interpolation.
_FIELD = re.compile(
    rf"[ \t]*(?:{_QUOTED}|{_LIST})[ \t]*(?=,|\Z)|(?:{_INTERPOLATION}|\\[\\,]|[^,])*+", re.DOTALL
)
_SEPARATOR = re.compile(r",|\Z")
_HYDRA_ESCAPE = re.compile(r"\\([\\()\[\]{}:=, \t])")
_TRIAL_NAME_ITEM = re.compile(r"[+~]*[\w.%]+=")


@dataclass(frozen=True)
class ParsedPath:
    text: str
    quote: Quote | None = None  # the quotes that enclosed it, which are part of a trial's name
    exists: bool = False


type PathValue = ParsedPath | list[PathValue] | None


def parse_path_argument(key: str, text: str, *, multirun: bool) -> list[PathValue]:
    """Return the values that `key=text` gives: one, unless it is a sweep."""
    if text.count(",") > MAX_COMMA_COUNT:
        raise UserError(f"{key}= has more than {MAX_COMMA_COUNT:,} commas, which is the limit.")
    if multirun:
        values = _split_values(key, text, allow_lists=True)
        if len(values) > 1 and _is_resolved(key, values):
            return values
        # An output directory need not exist, so a missing one is no evidence of a separator.
        is_sweep = key != "out" or all(map(_is_quoted, values))
        value = _parse_value(key, text, allow_lists=True)
        return values if len(values) > 1 and is_sweep and not _is_resolved(key, value) else [value]
    value = _parse_value(key, text, allow_lists=True)
    if key != "out" and isinstance(value, ParsedPath) and not (value.exists or value.quote):
        _reject_missing_brackets(key, text)
    return [value]


def _reject_missing_brackets(key: str, text: str) -> None:
    values = _split_values(key, text, allow_lists=False)
    if len(values) > 1 and _is_resolved(key, values):
        alternative = f", or write a list: '{key}=[a,b]'" if key in _LIST_KEYS else ""
        raise UserError(
            f"{key}={abbreviate_argument(text)} names several paths. Add -m to sweep over them{alternative}."
        )


def _parse_value(key: str, text: str, *, allow_lists: bool) -> PathValue:
    if key in _NULLABLE_KEYS and text.lower() == "null":
        return None
    literal = _look_up_path(text)
    alternative: PathValue
    if re.fullmatch(_QUOTED, text, re.DOTALL):
        alternative = _unquote_path(text)
    elif allow_lists and key in _LIST_KEYS and text.startswith("[") and text.endswith("]"):
        alternative = _split_values(key, text[1:-1], allow_lists=False) if text[1:-1].strip() else []
    else:
        unescaped = _look_up_path(_HYDRA_ESCAPE.sub(r"\1", text))
        return unescaped if unescaped.exists and not literal.exists else literal
    if literal.exists and alternative and _is_resolved(key, alternative):
        raise _build_ambiguity_error(key, text, [literal], [alternative])
    return literal if literal.exists else alternative


def _parse_field(key: str, field: str, *, allow_lists: bool) -> PathValue:
    """Blanks around a comma are dropped, unless they are part of an existing path."""
    value = _parse_value(key, field, allow_lists=allow_lists)
    if _is_resolved(key, value):
        return value
    return _parse_value(key, field.strip(" \t"), allow_lists=allow_lists)


def _split_values(key: str, text: str, *, allow_lists: bool) -> list[PathValue]:
    """Decide which commas separate values: choose the partition of `text` with the fewest missing paths."""
    # For each offset at which a value can start: the least count of missing paths before it, and up to two
    # partitions with that count, which is enough to detect an ambiguity.
    best: dict[int, tuple[int, list[list[PathValue]]]] = {0: (0, [[]])}
    while (start := min(best)) <= len(text):
        previous_count, prefixes = best.pop(start)
        for end, value in _find_candidates(key, text, start, allow_lists=allow_lists).items():
            count = previous_count + (not _is_resolved(key, value))
            least_count, partitions = best.get(end + 1, (count, []))
            if count <= least_count:
                tied = partitions if count == least_count else []
                best[end + 1] = count, [*tied, *([*prefix, value] for prefix in prefixes)][:2]
    missing_count, partitions = best[start]
    if missing_count == 0 and len(partitions) > 1:
        first, second = partitions
        if allow_lists or key not in _LIST_KEYS:
            raise _build_ambiguity_error(key, text, first, second)
        raise _build_ambiguity_error(key, f"[{text}]", [first], [second])
    return _join_missing_trial_names(partitions[0])


def _find_candidates(key: str, text: str, start: int, *, allow_lists: bool) -> dict[int, PathValue]:
    """Return the values that can begin at offset `start`, by their end offsets."""
    field = next(_FIELD.finditer(text, start))
    candidates = {field.end(): _parse_field(key, field[0], allow_lists=allow_lists)}
    for separator in _SEPARATOR.finditer(text, start):
        path = text[start : separator.start()]
        if found := next(filter(_exists, dict.fromkeys([path, path.strip(" \t")])), None):
            candidates.setdefault(separator.start(), ParsedPath(found, exists=True))
        directory, slash, name = path.rpartition("/")
        has_parent = not slash or _exists(f"{directory}/") or _exists(f"{directory.lstrip()}/")
        if len(name) > MAX_NAME_BYTES or not has_parent:
            break  # no longer path can exist
    return candidates


def _join_missing_trial_names(values: list[PathValue]) -> list[PathValue]:
    """Keep a missing `arm=q,seed=1/model.ckpt` in one piece, so that the error shows all of it."""
    joined: list[PathValue] = []
    for value in values:
        match joined[-1:], value:
            case [ParsedPath(head, None, False)], ParsedPath(tail, None, False) if (
                "=" in head and _TRIAL_NAME_ITEM.match(tail)
            ):
                joined[-1] = ParsedPath(f"{head},{tail}")
            case _:
                joined.append(value)
    return joined


def _unquote_path(text: str) -> ParsedPath:
    """As in Hydra, backslashes are escapes only before the quote character."""
    unescaped = re.sub(rf"(\\++)({text[0]}?)", _halve_backslashes, text[1:])[:-1]
    return ParsedPath(unescaped, Quote.single if text[0] == "'" else Quote.double, _exists(unescaped))


def _halve_backslashes(match: re.Match[str]) -> str:
    return match[1][: len(match[1]) // 2] + match[2] if match[2] else match[0]


def _look_up_path(text: str) -> ParsedPath:
    return ParsedPath(text, exists=_exists(text))


def _exists(text: str) -> bool:
    return os.path.lexists(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for ~unknown)


def _is_quoted(value: PathValue) -> bool:
    return isinstance(value, ParsedPath) and value.quote is not None


def _is_resolved(key: str, value: PathValue) -> bool:
    """Return whether every path in `value` exists or names a built-in split."""
    if isinstance(value, ParsedPath):
        return value.exists or (key in _SPLIT_KEYS and value.text.startswith("builtin:"))
    return value is None or all(_is_resolved(key, item) for item in value)


def _build_ambiguity_error(key: str, text: str, first: list[PathValue], second: list[PathValue]) -> UserError:
    argument, *choices = (
        abbreviate_argument(f"{key}={value}")
        for value in (text, _format_values(first), _format_values(second))
    )
    return UserError(
        f"{argument} is ambiguous, because the paths of two readings exist. "
        f"Write {' or '.join(choices)}, and escape the quotes from the shell."
    )


def _format_values(values: list[PathValue]) -> str:
    """Return a spelling that has only one reading."""
    items = []
    for value in values:
        if isinstance(value, ParsedPath):
            prefix = "./" if value.exists and value.text[0] != "~" and not Path(value.text).root else ""
            items.append(QuotedString(prefix + value.text, Quote.double).with_quotes())
        else:
            items.append("null" if value is None else f"[{_format_values(value)}]")
    return ",".join(items)
