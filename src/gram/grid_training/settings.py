"""Everything that decides a Sudoku training run."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from gram.grid_training.damage import Damage
from gram.grid_training.distillation import DistillSettings
from gram.grid_training.losses import LossSettings
from gram.operators import BaseOperator, Operator
from gram.operators.registry import AnyOperator, OperatorFile
from gram.puzzles.reader import get_puzzle_source, read_puzzles
from gram.puzzles.splits import ROLES, Role, SplitFiles
from gram.training.optimizers import OptimizerSettings
from gram.training.settings import ValidationSettings, WindowSettings
from gramrun.compilation import Compile
from gramrun.trainer import TrainingSettings


class SudokuSettings(TrainingSettings):
    former_tasks = ("gram.training.task.train",)

    data: SplitFiles
    operator_file: OperatorFile | None = None  # before `operator`, which may name a class in it
    operator: AnyOperator
    damage: Damage
    window: WindowSettings
    loss: LossSettings
    optim: OptimizerSettings
    validation: ValidationSettings
    distill: DistillSettings | None = None
    compile: Compile

    @property
    def boxes(self) -> bool:
        return self.data.boxes is not False

    def files(self) -> dict[Role, Path]:
        """The built-in splits follow the size of the training puzzles."""
        size = read_puzzles(self.data.file("train"), 1, boxes=self.boxes).size
        return self.data.for_task(size, self.boxes).files(ROLES)

    def inputs(self) -> list[Path]:
        return [*map(get_puzzle_source, self.files().values()), *filter(None, [self.operator_file])]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not issubclass(BaseOperator.named[self.operator.name], Operator):
            raise ValueError(
                f"operator={self.operator.name} trains with experiment=constraints, or one built on it"
            )
        if self.damage.guess and self.damage.carry * self.window.steps <= 2 * self.damage.guess_every:
            raise ValueError(
                "rollouts would end before their first guess; raise damage.carry, lower damage.guess_every, "
                "or set damage.guess=0"
            )
        return self
