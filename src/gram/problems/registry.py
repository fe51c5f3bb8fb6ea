"""From the name in a config or a checkpoint to a kind of problem."""

from collections.abc import Mapping
from typing import Any

from pydantic import SerializeAsAny, model_validator

from gram.problems import colouring, constraints, queens, sudoku  # noqa: F401 (importing registers them)
from gram.problems.kind import ProblemKind
from gram.user_code import execute_file
from gramrun.errors import UserError
from gramrun.settings import InputPath, Settings, validate


def get_kind_class(name: object) -> type[ProblemKind]:
    if not isinstance(name, str) or name not in ProblemKind.named:
        raise UserError(
            f"there is no kind named {name}, only {', '.join(ProblemKind.named)}. "
            "If it is your own, give its Python file as kind_file=."
        )
    return ProblemKind.named[name]


class KindFileSettings(Settings):
    kind_file: InputPath | None = None

    @model_validator(mode="after")
    def _register_kinds(self) -> KindFileSettings:
        if self.kind_file:
            try:
                module = execute_file(self.kind_file)
            except ValueError as error:
                raise UserError(f"kind_file={self.kind_file}: {error}") from None
            # Each time: in a sweep over files, another may have taken the same names since.
            for value in vars(module).values():
                if isinstance(value, type) and issubclass(value, ProblemKind) and value is not ProblemKind:
                    ProblemKind.named[value.model_fields["name"].default] = value
        return self


class KindSettings(KindFileSettings):
    """A config has the kind's name under `kind`, and the kind's own settings beside it, such as `colours`."""

    kind: SerializeAsAny[ProblemKind]

    @model_validator(mode="before")
    @classmethod
    def _gather_kind(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        validate(KindFileSettings, {"kind_file": values.get("kind_file")})
        kind_class = get_kind_class(values.get("kind"))
        own = {key: value for key, value in values.items() if key in kind_class.model_fields}
        return {key: values[key] for key in values if key not in own} | {"kind": validate(kind_class, own)}
