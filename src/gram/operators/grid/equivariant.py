"""The default operator: message passing among (cell, digit) candidates.

Every weight is shared by all cells and digits, and rows share theirs with columns. The step therefore
commutes with each Sudoku symmetry, and the same weights serve any grid size.

Shapes: B rollouts, N x N cells, N digits, n x n boxes, W latent channels. The latent is
[B, band, row, stack, column, digit, W] = [B, n, n, n, n, N, W], so each group's sum is a sum over axes.
A Latin square is one band and one stack, with no messages in boxes.
"""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from gram.operators.base import OperatorSettings
from gram.operators.grid.base import Operator
from gram.operators.grid.carry import Carry
from gram.puzzles.grids import get_band_shape
from gram.ruler import Observation, candidates, one_hot, violation_map

_BAND, _ROW, _STACK, _COLUMN, _DIGIT = 1, 2, 3, 4, 5
_ATTENTION_SCALE = 3  # the sum of a cell's attention; it brings a new net's sums near unit scale
_CELL_FEATURE_COUNT = 3  # a constant, "is fixed" and "holds a digit"
_VIOLATION_FEATURE_COUNT = 3  # the map's channels, with rows and columns as one


class EquivariantSettings(OperatorSettings):
    name: Literal["equivariant"] = "equivariant"
    width: int = Field(ge=2, le=1024)
    hidden: int = Field(ge=1, le=4096)
    rounds: int = Field(ge=1, le=64)
    triads: bool
    observation: Observation = "violations"


class Equivariant(Operator, name="equivariant"):
    any_size = True

    def __init__(self, settings: EquivariantSettings, size: int = 9, boxes: bool = True) -> None:
        super().__init__(settings, size, boxes)
        features = _CELL_FEATURE_COUNT + _VIOLATION_FEATURE_COUNT * (settings.observation != "none")
        self.embed = nn.Linear(features, 2 * settings.width, bias=False)
        self.ban = nn.Parameter(torch.randn(settings.width) / 4)
        self.round = _MessageRound(settings, boxes)
        self.readout = nn.Parameter(torch.randn(settings.width) / settings.width**0.5)
        self.alarm = nn.Parameter(torch.zeros(settings.width))
        if settings.observation == "candidates":
            self.candidate = nn.Parameter(torch.randn(settings.width) / 4)

    def latent_shape(self, size: int) -> tuple[int, ...]:
        return *2 * get_band_shape(size, self.boxes), size, self.settings.width

    def think(self, carry: Carry, noise: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        observation = self._observe(carry)
        latent = carry.latent
        for _ in range(self.settings.rounds):
            latent = self.round(latent + observation)
        logits = (latent * self.readout).sum(-1).reshape(carry.banned.shape)
        return latent, logits, (latent * self.alarm).sum(-1)

    def _observe(self, carry: Carry) -> Tensor:
        grid, cells = carry.grid, carry.latent.shape[:_DIGIT]
        features = [torch.stack([torch.ones_like(grid), carry.fixed, grid], -1).clamp(max=1)]
        if self.settings.observation != "none":
            row, column, *others = violation_map(grid, self.boxes).log1p().split(1, -1)
            # Rows and columns share a weight, or transposing a puzzle would change its answer.
            features += [row + column, *others]
        # A cell shows one vector to all its candidates, and adds another for the digit that it holds.
        embedded = self.embed(torch.cat(features, -1).to(self.readout.dtype))
        observation, to_held = embedded.reshape(*cells, 1, -1).chunk(2, -1)
        masks = [(one_hot(grid), to_held), (carry.banned, self.ban)]
        if self.settings.observation == "candidates":
            masks.append((candidates(grid, self.boxes), self.candidate))
        for mask, vector in masks:
            observation = observation + mask.reshape(*cells, -1, 1).to(embedded.dtype) * vector.to(
                embedded.dtype
            )
        return observation


class _MessageRound(nn.Module):
    def __init__(self, settings: EquivariantSettings, boxes: bool) -> None:
        super().__init__()
        width, hidden = settings.width, settings.hidden
        self.message = nn.Linear(width, width, bias=False)
        self.cell, self.line = _MLP(width, hidden), _MLP(width, hidden)
        self.box = _MLP(width, hidden) if boxes else None
        self.update = _MLP(width, hidden)
        self.triad = _MLP(width, width) if boxes and settings.triads else None
        self.attention = nn.Parameter(torch.randn(width) / width**0.5)
        self.gain = nn.Parameter(torch.ones(width))

    def forward(self, latent: Tensor) -> Tensor:
        # Softmax over a cell's candidates scales each message by the candidate's probability.
        attention = _ATTENTION_SCALE * (latent * self.attention).sum(-1).softmax(-1)
        message = _relu(self.message(latent)) * attention[..., None].to(latent.dtype)
        # A triad is where a box meets a line, for one digit. Lines and boxes are sums of triads.
        row_triad, column_triad = message.sum(_COLUMN, True), message.sum(_ROW, True)
        dtype = latent.dtype  # CUDA's autocast widens sums
        latent = (
            latent
            + self.cell(message.sum(_DIGIT, True))
            + self.line(row_triad.sum(_STACK, True))
            + self.line(column_triad.sum(_BAND, True))
        )
        if self.box:
            latent = latent + self.box(row_triad.sum(_ROW, True))
        if self.triad:
            latent = latent + self.triad(row_triad) + self.triad(column_triad)
        latent = (latent + self.update(latent)).to(self.gain.dtype)
        return torch.rms_norm(latent, self.gain.shape, self.gain, 1e-5).to(dtype)


class _MLP(nn.Module):
    """No biases: they cost a quarter of the step on a CPU, and the observation supplies a constant."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.down(_relu(self.up(inputs)))


class _MasklessReLU(torch.autograd.Function):
    """ReLU whose backward pass uses floats alone. Compiled for a CPU, the usual bool mask doubles a step."""

    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        outputs = inputs.relu()
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0].sign()


_relu = _MasklessReLU.apply
