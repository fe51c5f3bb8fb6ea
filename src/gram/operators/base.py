"""What checkpoints and decoders ask of any operator."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from torch import nn

from gram.operators.slots import Runner
from gram.problems.problem import Problem
from gram.problems.sudoku import build_problems
from gramrun.compilation import Compile
from gramrun.errors import UserError
from gramrun.files import sha256
from gramrun.hardware import Precision
from gramrun.settings import Settings


class OperatorSettings(Settings):
    name: str


class BaseOperator(nn.Module, ABC):
    named: ClassVar[dict[str, type[BaseOperator]]] = {}
    source_hash: ClassVar[str | None] = None  # SHA-256 of the file that defines a user's operator
    operator_file_hash: ClassVar[str | None] = None  # of the `operator_file=` that defined or imported it
    branch_order: ClassVar[Literal["depth_first", "best_first"]]  # of `decode=backtrack`, as it was tuned

    def __init_subclass__(cls, name: str = "") -> None:
        super().__init_subclass__()
        if not name and cls.is_built_in():  # an abstract class
            return
        if not name:
            raise UserError(f'name the operator, as in class {cls.__name__}(Operator, name="mine")')
        if name in BaseOperator.named and BaseOperator.named[name].is_built_in():
            raise UserError(f"the name {name} is taken by a built-in operator; choose another")
        BaseOperator.named[name] = cls
        source = Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")  # a notebook has none
        cls.source_hash = sha256(source) if source.is_file() and not cls.is_built_in() else None

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def get_source_hashes(cls) -> list[str]:
        return sorted({cls.source_hash or "", cls.operator_file_hash or ""} - {""})

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith(f"{__spec__.parent}.")

    def get_constructor_arguments(self) -> dict[str, Any]:
        """Those beside `settings`, which a checkpoint stores."""
        return {}

    def require_support(self, problem: Problem, source: str) -> None:
        """Raise a `UserError` if the operator cannot take `problem`, which comes from `source`."""

    def convert_array(self, array: Any) -> list[Problem]:
        """The problems that an array stands for, where a caller passes one: by default, Sudoku grids."""
        return build_problems(array)

    @abstractmethod
    def create_runner(self, device: torch.device, precision: Precision, compile: Compile) -> Runner: ...


@contextmanager
def evaluation_mode(module: nn.Module) -> Iterator[None]:
    """Switch dropout off and freeze running statistics, then give each submodule its own mode back."""
    training_modules = [submodule for submodule in module.modules() if submodule.training]
    if training_modules:
        module.eval()
    try:
        yield
    finally:
        for submodule in training_modules:
            submodule.training = True
