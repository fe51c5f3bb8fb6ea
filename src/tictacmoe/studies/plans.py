"""What a study will do, fixed before it runs. The defaults are in configs/study."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gramrun.settings import Count, Settings
from quantize.fixed import CERTAIN
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.units import FULL_DOSE


def _distinct[Item](items: list[Item]) -> list[Item]:
    if any(item in items[:position] for position, item in enumerate(items)):
        raise ValueError("list each item once")
    return items


def _with_zero(doses: list[int]) -> list[int]:
    if 0 not in doses:
        raise ValueError("include 0, the dose that the report describes")
    return sorted(doses)


type Distinct[Item] = Annotated[list[Item], AfterValidator(_distinct)]
Task = Literal["has_win", "must_block", "has_fork", "has_fork_prevention"]
Label = Literal["win", "block", "fork", "prevention"]


class Plan(Settings):
    name: str
    doses: Annotated[Distinct[Annotated[int, Field(ge=0, le=FULL_DOSE)]], AfterValidator(_with_zero)]
    gate_tolerance: int = Field(ge=0, le=CERTAIN)
    min_cases: Count


class InterventionsPlan(Plan):
    name: Literal["interventions"]
    anchor: str | None
    anchor_task: Task
    contrast: str | None
    contrast_task: Task
    lane: int | None
    groups: Distinct[Annotated[Distinct[str], Field(min_length=2)]] | None

    @model_validator(mode="after")
    def _tasks_differ(self) -> Self:
        if self.anchor_task == self.contrast_task:
            raise ValueError("anchor_task and contrast_task are compared, so choose two different ones")
        return self

    def check(self, lab: Lab) -> None:
        """Refuse components that this model does not have."""
        for name in (self.anchor, self.contrast, *(name for group in self.groups or [] for name in group)):
            if name is not None:
                lab.unit(name)
        if self.lane is not None:
            lab.lane(self.lane)


class PathsPlan(Plan):
    name: Literal["paths"]
    labels: Annotated[Distinct[Label], Field(min_length=1)]
    hints: Distinct[str]

    def check(self, lab: Lab) -> None:
        """Refuse components that this model does not have."""
        for name in self.hints:
            lab.unit(name)
