"""Rewriting arguments as overrides that Hydra reads as the user typed them."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from hydra._internal.grammar.utils import escape_special_characters
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from gramrun.commands.limits import abbreviate_argument, check_expression, check_path
from gramrun.commands.paths import PATH_KEYS, ParsedPath, PathValue, parse_path_argument
from gramrun.errors import UserError

_SWEEP_FUNCTION = re.compile(r"(choice|range|sort|shuffle)\(.*\)")
# Each `${`, the backslashes before it and, if it is well-formed, the setting or resolver that it names.
_INTERPOLATION_START = re.compile(
    r"(?<!\\)(?P<backslashes>\\*+)\$\{"
    r"(?=\s*(?:(?P<setting>\w++)[\w.\[\]]*+\s*\}|(?P<resolver>now|hydra|python_version|oc\.[\w.]+):.*\}))?"
)
_UNESCAPED_INTERPOLATION = re.compile(r"(?<!\\)(?:\\\\)*+\$\{")

_get_parser = cache(OverridesParser.create)


def is_path_argument(argument: str) -> bool:
    key, separator, _ = argument.partition("=")
    return bool(separator) and key.lstrip("+") in PATH_KEYS


def build_overrides(
    arguments: Sequence[str], *, multirun: bool, is_setting: Callable[[str], bool]
) -> list[str]:
    """Return `arguments` with their paths quoted. `is_setting` says whether `${name}` can be resolved."""
    overrides = []
    for argument in arguments:
        prefixed_key, _, text = argument.partition("=")
        is_function = multirun and _SWEEP_FUNCTION.fullmatch(text) and not os.path.lexists(text)
        if is_function or not is_path_argument(argument):
            check_expression(argument)
            overrides.append(argument)
            continue
        key = prefixed_key.lstrip("+")
        values = parse_path_argument(key, text, multirun=multirun)
        encoded = (_encode_value(key, value, multirun, is_setting) for value in values)
        overrides.append(f"{prefixed_key}={','.join(encoded)}")
    return overrides


def parse_override(override: str) -> Override:
    try:
        return _get_parser().parse_override(override)
    except HydraException, RecursionError:  # quoted brackets can hide the depth from `check_expression`
        raise UserError(
            f"cannot read the argument {abbreviate_argument(override)}. Write key=value, "
            """and quote a value that has special characters: 'key="a (1)"'."""
        ) from None


def _encode_value(key: str, value: PathValue, multirun: bool, is_setting: Callable[[str], bool]) -> str:
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{','.join(_encode_value(key, item, multirun, is_setting) for item in value)}]"
    text = _escape_interpolations(value, is_setting)
    if _UNESCAPED_INTERPOLATION.search(text):
        check_expression(text)
    else:
        check_path(key, value.text)
    if text == "???":  # OmegaConf's marker of a missing value
        text = "./???"
    text = _resolve_tilde(text, expand=key == "out")
    # Quotes would become part of a trial's name, and a repeated sweep must find the trials of release 0.2.0.
    if multirun and key != "out" and not value.quote and (bare := _encode_without_quotes(text)):
        return bare
    # OmegaConf also parses the whole override, and rejects an escaped quote inside an interpolation.
    default_quote = Quote.double if "'" in text else Quote.single
    return QuotedString(text, value.quote or default_quote).with_quotes()


def _escape_interpolations(path: ParsedPath, is_setting: Callable[[str], bool]) -> str:
    """Escape each `${` that is part of the path from OmegaConf."""

    def escape_match(match: re.Match[str]) -> str:
        is_escaped = path.quote and len(match["backslashes"]) % 2
        is_interpolation = (path.quote or not path.exists) and (
            match["resolver"] or (match["setting"] and is_setting(match["setting"]))
        )
        return match[0] if is_escaped or is_interpolation else match["backslashes"] * 2 + r"\${"

    return _INTERPOLATION_START.sub(escape_match, path.text)


def _resolve_tilde(text: str, *, expand: bool) -> str:
    """Make `~unknown_user` and `./~` absolute, since `Path` drops `./` and then fails or expands them."""
    if not str(Path(text)).startswith("~"):
        return text
    expanded = os.path.expanduser(text)  # noqa: PTH111
    if expanded == text:
        return str(Path(text).absolute())
    return expanded if expand else text  # Hydra creates a sweep's directory without expanding it


def _encode_without_quotes(text: str) -> str | None:
    """Return `text` as Hydra's sweeper writes an unquoted value, if `str` of the parsed value is `text`."""
    if r"\${" in text:
        return None
    escaped = escape_special_characters(text)
    try:
        value = _get_parser().parse_override(f"key={escaped}").value()
    except HydraException:
        return None
    return escaped if isinstance(value, str | int | float) and str(value) == text else None
