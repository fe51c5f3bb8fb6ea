"""The two-level recursion of TRM (arXiv 2510.04871), with the latent noise of GRAM (arXiv 2605.19376).

Its cell-mixing weights depend on each cell's index and its embedding on each digit, so it has no
symmetry but what it learns, and it can memorize puzzles.

Shapes: B rollouts, N x N = C cells, W channels. The latent is [B, 2, C, W]: the answer y and the scratch z.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from gram.operators.base import OperatorSettings
from gram.operators.grid.base import Operator
from gram.operators.grid.carry import Carry
from gram.ruler import CHANNELS, Observation, candidates, one_hot, violation_map
from gramrun.settings import NonNegative


class MixerSettings(OperatorSettings):
    name: Literal["mixer"] = "mixer"
    width: int = Field(ge=2, le=4096)
    hidden: int = Field(ge=1, le=16384)
    cell_hidden: int = Field(ge=1, le=16384)
    blocks: int = Field(ge=1, le=16)
    inner: int = Field(ge=1, le=64)
    cycles: int = Field(ge=1, le=64)
    noise: NonNegative
    observation: Observation


class Mixer(Operator, name="mixer"):
    def __init__(self, settings: MixerSettings, size: int = 9, boxes: bool = True) -> None:
        super().__init__(settings, size, boxes)
        observed = {"none": 0, "violations": len(CHANNELS), "candidates": len(CHANNELS) + size}
        self.embed = nn.Linear(3 * size + observed[settings.observation], settings.width)
        nn.init.normal_(self.embed.weight, std=0.5)  # few inputs are on at once
        self.f = nn.Sequential(*(_Block(settings, size * size) for _ in range(settings.blocks)))
        self.readout = nn.Linear(settings.width, size + 1, bias=False)  # the digits, and a dead-end score
        if settings.noise:
            self.noise_shape = (settings.cycles, size * size, settings.width)

    def latent_shape(self, size: int) -> tuple[int, ...]:
        return 2, size * size, self.settings.width

    def think(self, carry: Carry, noise: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        x, (y, z) = self._observe(carry), carry.latent.unbind(1)
        for cycle in range(self.settings.cycles):
            # As in TRM, only the last cycle is differentiated.
            with torch.set_grad_enabled(torch.is_grad_enabled() and cycle == self.settings.cycles - 1):
                for _ in range(self.settings.inner):
                    z = self.f(z + y + x)
                y = self.f(y + z)
                if noise is not None:
                    y = y + self.settings.noise * noise[:, cycle].to(y.dtype)
        outputs = self.readout(y)
        return torch.stack([y, z], 1), outputs[..., :-1].reshape(carry.banned.shape), outputs[..., -1]

    def _observe(self, carry: Carry) -> Tensor:
        """[B, C, W]."""
        features = [one_hot(carry.fixed), one_hot(carry.grid), carry.banned]
        if self.settings.observation != "none":
            features.append(violation_map(carry.grid, self.boxes).log1p())
        if self.settings.observation == "candidates":
            features.append(candidates(carry.grid, self.boxes))
        return self.embed(torch.cat(features, -1).flatten(1, 2).to(self.embed.weight.dtype))


class _Block(nn.Module):
    """An MLP across the cells and one across the channels, each followed by an RMS norm."""

    def __init__(self, settings: MixerSettings, cells: int) -> None:
        super().__init__()
        self.across_cells = _SwiGLU(cells, settings.cell_hidden)
        self.across_channels = _SwiGLU(settings.width, settings.hidden)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = _normalize_rms(hidden + self.across_cells(hidden.mT).mT)
        return _normalize_rms(hidden + self.across_channels(hidden))


class _SwiGLU(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.down.weight)  # a window is dozens of blocks deep, and would lose its input

    def forward(self, inputs: Tensor) -> Tensor:
        gate, value = self.up(inputs).chunk(2, -1)
        return self.down(nn.functional.silu(gate) * value)


def _normalize_rms(hidden: Tensor) -> Tensor:
    return torch.rms_norm(hidden, hidden.shape[-1:], eps=1e-5)
