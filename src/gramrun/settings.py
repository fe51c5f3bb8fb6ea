"""Typed, frozen settings: what a config becomes before any task sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from gramrun.errors import UserError
from gramrun.team import Layout


def existing_path(name: object) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("expected a path")
    path = Path(name).expanduser()
    if not path.exists():
        raise ValueError("no such file or folder")
    if not (path.is_file() or path.is_dir()):
        raise ValueError("a pipe or device cannot be read twice; save it to a file first")
    return path.resolve()


def as_list(value: Any) -> Any:
    """On a command line, one value needs no brackets."""
    return [value] if isinstance(value, str | int | float | Path) else value


INCIDENTAL_TO_TRAINING = (
    "checkpoint_seconds",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "trainer.max_time",
    "trainer.profiler",
)

# Every number has an upper limit, so that none overflows an int64 or a float32 further down.
MAX_COUNT = 10**9
MAX_MAGNITUDE = 1e30
MAX_DEVICES = 64  # on one node

Count = Annotated[int, Field(ge=1, le=MAX_COUNT)]
DeviceCount = Annotated[int, Field(ge=1, le=MAX_DEVICES)]
NodeCount = Annotated[int, Field(ge=1, le=4096)]
Positive = Annotated[float, Field(gt=0, le=MAX_MAGNITUDE)]
NonNegative = Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]
Probability = Annotated[float, Field(ge=0, le=1)]
InputPath = Annotated[Path, BeforeValidator(existing_path)]
type OneOrMore[Item] = Annotated[list[Item], Field(min_length=1), BeforeValidator(as_list)]


class Settings(BaseModel):
    """A group of settings. Types and limits are declared here; defaults are in `configs/`.

    A key that a later release adds also has a default here: the value that earlier runs had in effect.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _no_flags_as_numbers(cls, values: Any) -> Any:
        for name, value in values.items() if isinstance(values, Mapping) else ():
            field = cls.model_fields.get(name)
            if isinstance(value, bool) and field and field.annotation in (int, float):
                raise ValueError(f"{name} takes a number, not {str(value).lower()}")
        return values


class TaskSettings(Settings):
    """Everything that decides the result of one run."""

    incidental: ClassVar[tuple[str, ...]] = ()  # the exceptions, which may change when a run resumes
    former_tasks: ClassVar[tuple[str, ...]] = ()  # names under which stored runs record this task

    seed: int = Field(ge=0, lt=2**32)

    def inputs(self) -> list[Path]:
        """The files that the run reads. They are hashed, and a run resumes only while they are the same."""
        return []

    def layout(self) -> Layout:
        """The processes that run the task. Each calls it, and finds its place in `run.team`."""
        return Layout()


def validate[AnySettings: Settings](kind: type[AnySettings], values: Mapping[str, Any]) -> AnySettings:
    """Build settings, or raise one `UserError` that lists every bad key and value."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError("\n".join(_describe(problem, values) for problem in error.errors())) from None


def _describe(problem: Mapping[str, Any], values: Any) -> str:
    # Pydantic's location also holds union tags and list positions, which the user never typed.
    parts = []
    for part in problem["loc"]:
        if isinstance(values, Mapping) and part in values:
            parts.append(part)
            values = values[part]
    key = ".".join(parts)
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        return f"{key}: no such setting; --cfg job lists them"
    if problem["type"] == "missing":
        return f"{'.'.join([*parts, problem['loc'][-1]])}: this setting needs a value"
    if isinstance(problem["input"], Mapping):
        return f"{key}: {reason}" if key else reason
    return f"{key}={problem['input']}: {reason[0].lower()}{reason[1:]}"
