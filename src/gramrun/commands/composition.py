"""From arguments to a config of plain values."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import ValueType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

import gramrun
from gramrun.commands.limits import check_arguments, check_expression, check_path, check_trial_count
from gramrun.commands.overrides import build_overrides, is_path_argument, parse_override
from gramrun.commands.paths import PATH_KEYS

_PACKAGE_DIRECTORY = Path(gramrun.__file__).parent
_PACKAGED_CONFIGS = _PACKAGE_DIRECTORY / "configs"
CONFIG_DIRECTORY = (
    _PACKAGED_CONFIGS if _PACKAGED_CONFIGS.is_dir() else _PACKAGE_DIRECTORY.parents[1] / "configs"
)


def compose(command: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The config that a command line would give, as plain values for `gramrun.launch.launch`."""
    check_arguments(overrides)
    prepared = prepare_overrides(command, overrides, multirun=False)
    with hydra.initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        return resolve_config(hydra.compose(command, prepared))


def prepare_overrides(command: str, arguments: Sequence[str], *, multirun: bool) -> list[str]:
    """Return the overrides for Hydra, or raise `UserError` if one is malformed or exceeds a limit."""
    find_setting_names = cache(lambda: _find_setting_names(command, arguments))

    def is_setting(name: str) -> bool:
        names = find_setting_names()
        return names is None or name in names

    overrides = build_overrides(arguments, multirun=multirun, is_setting=is_setting)
    parsed = [parse_override(override) for override in overrides]
    if multirun:  # a glob needs Hydra's config loader, so `CheckEveryTrial` counts it
        check_trial_count(item for item in parsed if item.value_type != ValueType.GLOB_CHOICE_SWEEP)
    return overrides


def resolve_config(config: DictConfig) -> dict[str, Any]:
    """Return `config` as plain values, with its interpolations resolved and each path a checked string."""
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    for key in sorted(PATH_KEYS):
        group_name, _, name = key.rpartition(".")
        group = values.get(group_name) if group_name else values
        if isinstance(group, dict) and name in group:
            group[name] = _convert_paths(key, group[name])
    return values


def _convert_paths(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_convert_paths(key, item) for item in value]
    if isinstance(value, str | int | float):  # a number comes from `${seed}`, or from a sweep over 1,2
        check_path(key, value := str(value))
    return value


def _find_setting_names(command: str, arguments: Sequence[str]) -> set[str] | None:
    """Return the top-level keys of the command's config, or None if it cannot be composed."""
    overrides = []
    for argument in arguments:
        if not is_path_argument(argument):
            check_expression(argument)
            override = parse_override(argument)
            if override.value_type in (ValueType.SIMPLE_CHOICE_SWEEP, ValueType.CHOICE_SWEEP):
                argument = f"{override.get_key_element()}={next(override.sweep_string_iterator())}"
            overrides.append(argument)
    with hydra.initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        try:
            config = (
                GlobalHydra.instance()
                .config_loader()
                .load_configuration(command, overrides, RunMode.MULTIRUN)
            )
        except HydraException:
            return None
    return {*map(str, config), *(argument.lstrip("+").partition("=")[0] for argument in arguments)}
