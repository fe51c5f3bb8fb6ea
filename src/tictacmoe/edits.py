"""Interventions for `run(model, boards, edits)`. They are plain values, and last for that call alone."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramrun.errors import UserError
from quantize.fixed import INT32_MAX, Ints, round_div
from quantize.tensor import as_integers
from tictacmoe.architecture import SLOT_STAGES
from tictacmoe.errors import explained
from tictacmoe.model import IntegerModel


@dataclass(frozen=True)
class StageEdit:
    """Replace part of a stage by `change(part)` before later stages read it.

    `at` indexes one board's values, so `part` has a row per board. With `expert`, `at` indexes that
    expert's values in whichever slot it ran; rows where it did not run are masked, and stay absent.
    Masked entries of the result leave the stage as it was.
    """

    stage: str
    change: Callable[[Ints], ArrayLike]
    _: KW_ONLY
    at: Any = ()
    expert: int | None = None

    def apply(self, values: Ints, routes: Ints | None) -> Ints:
        edited = values.copy()
        if self.expert is None:
            self._overwrite(edited, edited.copy())
            return edited
        assert routes is not None
        running = routes == self.expert  # [N, slot]
        own = np.ma.MaskedArray(np.zeros_like(values[:, 0]), mask=True)
        ran = running.any(axis=1)
        own[ran] = values[running]
        self._overwrite(own.data, own.copy())
        edited[running] = own.data[ran]
        return edited

    def check(self, model: IntegerModel) -> None:
        architecture = model.architecture
        if self.stage not in architecture.stages:
            raise UserError(f"there is no stage {self.stage!r}; choose from {', '.join(architecture.stages)}")
        if self.expert is not None and self.stage not in SLOT_STAGES:
            raise UserError(f"{self.stage} belongs to no expert; expert= goes with {', '.join(SLOT_STAGES)}")
        if self.expert is not None and self.expert not in range(architecture.experts):
            raise UserError(f"there is no expert {self.expert}; choose from 0 to {architecture.experts - 1}")

    def _overwrite(self, target: Ints, shown: Ints) -> None:
        index = (slice(None), *np.index_exp[self.at])
        try:
            part = shown[index]
        except IndexError:
            raise UserError(f"at={self.at!r} is outside one board's shape {list(target.shape[1:])}") from None
        result: np.ma.MaskedArray = np.ma.asarray(self.change(part))
        new = as_integers("edited values", result.filled(0))
        try:
            target[index] = np.where(np.ma.getmaskarray(result), target[index], new)
        except ValueError:
            raise UserError(f"the edit gives shape {list(new.shape)}, not {list(part.shape)}") from None


@dataclass(frozen=True)
class WeightEdit:
    """Replace the stored code, or codes, at `index` of a tensor. The exponent stays."""

    tensor: str
    index: Any
    code: ArrayLike

    def apply(self, model: IntegerModel) -> IntegerModel:
        if self.tensor not in model.tensors:
            raise UserError(f"there is no tensor {self.tensor!r}; choose from {', '.join(model.tensors)}")
        with explained(self.tensor):
            new = model.tensors[self.tensor].with_codes(self.index, self.code)
        return replace(model, tensors={**model.tensors, self.tensor: new})


Edit = StageEdit | WeightEdit


def scale(
    stage: str, numerator: int, denominator: int = 1, *, at: Any = (), expert: int | None = None
) -> StageEdit:
    """Multiply by numerator/denominator, rounding halves away from zero. `scale(stage, 0)` is a lesion."""
    if abs(numerator) > INT32_MAX or not 0 < denominator <= INT32_MAX:
        raise UserError("a scale needs a 32-bit numerator and a positive 32-bit denominator")
    return StageEdit(stage, lambda part: round_div(part * numerator, denominator), at=at, expert=expert)


def patch(stage: str, values: ArrayLike, *, at: Any = (), expert: int | None = None) -> StageEdit:
    """Put in `values`: a constant, or a row per board. Masked entries are skipped."""
    return StageEdit(stage, lambda _: values, at=at, expert=expert)
