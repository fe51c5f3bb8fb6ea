"""A float net together with what it takes to turn it into its integer model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch

from gramrun.checkpoint import CheckpointSchema, load_checkpoint
from gramrun.errors import UserError
from gramrun.records import Schema
from tictacmoe.architecture import Architecture
from tictacmoe.game import Selection, domain
from tictacmoe.model import IntegerModel
from tictacmoe.net import Net
from tictacmoe.quantization import FloatStages

KIND = "tictacmoe"


class _SelectionSchema(Schema):
    """`Selection` would take a missing field for all boards."""

    folds: Sequence[int]
    plies: Sequence[int]


class _ArchitectureSchema(Schema):
    top_k: int  # the weights' shapes check the other fields


class _ModelSchema(Schema):
    architecture: _ArchitectureSchema
    weights: dict[str, torch.Tensor]
    int8: list[str]
    trained_on: _SelectionSchema


class _CheckpointSchema(CheckpointSchema):
    model: _ModelSchema


@dataclass(frozen=True)
class FloatModel:
    net: Net
    int8: tuple[str, ...]
    trained_on: Selection

    def quantize(self) -> IntegerModel:
        net = self.net
        return IntegerModel.from_floats(
            net.architecture, net.arrays(), int8=self.int8, trained_on=self.trained_on
        )

    def stages(self) -> FloatStages:
        """Every stage of the unrounded net on the canonical boards."""
        boards = torch.tensor(domain().boards, device=next(self.net.parameters()).device)
        return {name: values.numpy(force=True) for name, values in self.net(boards).items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "architecture": asdict(self.net.architecture),
            "weights": {name: weight.cpu() for name, weight in self.net.state_dict().items()},
            "int8": list(self.int8),
            "trained_on": asdict(self.trained_on),
        }

    @classmethod
    def load(cls, path: Path) -> Self:
        content = load_checkpoint(path, KIND, _CheckpointSchema)
        try:
            entry = content["model"]
            net = Net(Architecture(**entry["architecture"]))
            net.load_state_dict(entry["weights"])
            return cls(net, tuple(entry["int8"]), Selection(**entry["trained_on"]))
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} does not hold a whole net. Use a checkpoint that training wrote."
            ) from error
