"""The two cross-entropies. The ruler is only observed, unless `loss.objective=energy` asks otherwise."""

from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gram.ruler import one_hot
from gramrun.settings import MAX_MAGNITUDE, NonNegative, Settings


class LossSettings(Settings):
    objective: Literal["answers", "energy"] = "answers"
    knee: float | None = Field(ge=1e-12, le=MAX_MAGNITUDE)
    flag_weight: NonNegative

    def combine_losses(self, digits: Tensor, flags: Tensor) -> Tensor:
        """One number from the two losses of each grid at each step."""
        if self.knee:
            # The logarithm spends the gradient on grids near a solution, not on hopeless ones.
            digits = (digits / self.knee).log1p()
        return digits.mean() + self.flag_weight * flags.mean()


def compute_digit_loss(logits: Tensor, answers: Tensor, fixed: Tensor) -> Tensor:
    """[B]: the mean over each grid's free cells."""
    negative_log_probabilities = -(logits.log_softmax(-1) * one_hot(answers)).sum(-1)
    free = 1 - fixed.clamp(max=1).float()
    return (negative_log_probabilities * free).sum((1, 2)) / free.sum((1, 2)).clamp(min=1)


def compute_flag_loss(flag: Tensor, dead_end: Tensor) -> Tensor:
    """[B]."""
    return binary_cross_entropy_with_logits(flag, dead_end.to(flag.dtype), reduction="none")
