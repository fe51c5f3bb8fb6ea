"""From a plain config to the function that it names, and to typed settings."""

import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import Field

from gramrun.errors import UserError
from gramrun.report import Outcome
from gramrun.run import Run
from gramrun.settings import Settings, TaskSettings, validate

Task = Callable[[Any, Run], Outcome]


class LaunchSettings(Settings):
    """The keys that say where and how to run, and are not the task's business."""

    task: str
    out: Path
    overwrite: bool
    threads: int | None = Field(ge=1, le=1024)


def launch_settings(config: Mapping[str, Any]) -> LaunchSettings:
    return validate(
        LaunchSettings, {key: config[key] for key in LaunchSettings.model_fields if key in config}
    )


def load_task(config: Mapping[str, Any]) -> tuple[Task, TaskSettings]:
    """The function that `config` names, and the config as the type of its `settings` parameter."""
    name = launch_settings(config).task
    try:
        task = pkgutil.resolve_name(name)
        kind = get_type_hints(task)["settings"]
    except (ImportError, AttributeError, KeyError, ValueError) as error:
        raise UserError(f"task={name} is not an importable function(settings, run): {error}") from error
    return task, validate(
        kind, {key: config[key] for key in config if key not in LaunchSettings.model_fields}
    )
