"""From the name in a config or a checkpoint to an operator class.

A name only picks among the classes that are loaded already, so a checkpoint cannot cause an import.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, get_type_hints

from pydantic import AfterValidator, PlainValidator, SerializeAsAny

from gram.operators import BaseOperator, OperatorSettings
from gram.user_code import execute_file
from gramrun.errors import UserError
from gramrun.files import sha256
from gramrun.settings import InputPath

_UNNAMED = "equivariant"  # in checkpoints of format 1


def parse_operator_settings(values: Mapping[str, Any]) -> OperatorSettings:
    name = values.get("name", _UNNAMED)
    if not isinstance(name, str) or name not in BaseOperator.named:
        raise UserError(
            f"there is no operator named {name}, only {', '.join(BaseOperator.named)}. "
            "If it is your own, give its Python file as operator_file=."
        )
    kind: type[OperatorSettings] | None = get_type_hints(BaseOperator.named[name].__init__).get("settings")
    if not (isinstance(kind, type) and issubclass(kind, OperatorSettings)):
        raise UserError(f"annotate `settings` in the __init__ of {name} with a subclass of OperatorSettings")
    return kind.model_validate(values)


def build_operator(settings: OperatorSettings, **arguments: Any) -> BaseOperator:
    kind = BaseOperator.named[settings.name]
    if unwritten := sorted(kind.__abstractmethods__):
        raise UserError(
            f"the operator {settings.name} needs a method named {' and one named '.join(unwritten)}."
        )
    return kind(settings, *arguments.values())


def load_operator_file(path: Path) -> Path:
    """Run the user's Python file, whose operators then answer to their names."""
    # Each time: in a sweep over files, another may have taken the same names since.
    BaseOperator.named.update(_list_operators(execute_file(path)))
    for operator_class in BaseOperator.named.values():
        operator_class.operator_file_hash = None if operator_class.is_built_in() else sha256(path)
    return path


@functools.cache
def _list_operators(module: ModuleType) -> dict[str, type[BaseOperator]]:
    """Those that `module` registered when it ran."""
    return {name: kind for name, kind in BaseOperator.named.items() if kind.__module__ == module.__name__}


OperatorFile = Annotated[InputPath, AfterValidator(load_operator_file)]
AnyOperator = Annotated[OperatorSettings, PlainValidator(parse_operator_settings), SerializeAsAny()]
