"""Muon for the hidden matrices and AdamW for the rest, on one schedule."""

import torch
from torch import nn

from gramrun.settings import Count, NonNegative, Positive, Settings

_ENDS = ("embed", "readout")  # an operator's first and last layers, by name


class OptimizerSettings(Settings):
    learning_rate: Positive
    weight_decay: NonNegative
    warmup_steps: Count
    clip_norm: Positive

    def build(self, operator: nn.Module) -> list[torch.optim.Optimizer]:
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, weight in operator.named_parameters():
            hidden = weight.ndim == 2 and not name.removeprefix("network.").startswith(
                _ENDS
            )  # Muon takes nothing but matrices
            (matrices if hidden else others).append(weight)
        optimizers: list[torch.optim.Optimizer] = []
        if matrices:  # match_rms_adamw scales Muon's updates so that one learning rate suits both
            optimizers.append(
                torch.optim.Muon(matrices, weight_decay=self.weight_decay, adjust_lr_fn="match_rms_adamw")
            )
        if others:
            optimizers.append(torch.optim.AdamW(others, betas=(0.9, 0.95), weight_decay=0))
        return optimizers

    def get_learning_rate(self, step: int, total_steps: int) -> float:
        """A short warm-up, then a straight line to zero."""
        return self.learning_rate * min((step + 1) / self.warmup_steps, 1 - step / total_steps)
