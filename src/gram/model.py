"""A trained operator, with the fingerprints of the problems that it was trained on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from gram.operators import BaseOperator, Operator
from gram.operators.registry import build_operator, parse_operator_settings
from gram.puzzles.grids import MAX_SIZE
from gram.training_record import TrainingRecord, read_adjacent_run
from gramrun.checkpoint import CheckpointSchema, load_checkpoint
from gramrun.errors import UserError
from gramrun.records import Schema

KIND, GENERAL_KIND = "sudoku", "constraints"  # of the checkpoints of grid operators, and of the others
SHIPPED_MODEL = Path(__file__).parent / "pretrained" / "sudoku.ckpt"
GENERAL_MODEL = SHIPPED_MODEL.with_name("general.ckpt")
REGENERATION_MODEL = SHIPPED_MODEL.with_name("sudoku_regenerate.ckpt")
CAVITY_MODEL = SHIPPED_MODEL.with_name("sudoku_cavity.ckpt")


@dataclass(frozen=True)
class Model:
    operator: BaseOperator
    trained_on: NDArray[np.int64]  # sorted fingerprints
    flags: bool  # it has learned to flag dead ends
    training_record: TrainingRecord | None = None  # of a grid operator
    kind: dict[str, Any] = field(default_factory=dict)  # the settings of the kind of problem that it learned

    def has_fingerprints(self, query: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self.trained_on.take(self.trained_on.searchsorted(query), mode="clip") == query

    def export(self) -> dict[str, Any]:
        return {
            "operator": self.operator.settings.model_dump(),
            "operator_hashes": self.operator.get_source_hashes(),
            **self.operator.get_constructor_arguments(),
            "kind": self.kind,
            "weights": {name: weight.cpu() for name, weight in self.operator.state_dict().items()},
            "trained_on": torch.from_numpy(self.trained_on),
            "flags": self.flags,
            "training_record": self.training_record and self.training_record.model_dump(),
        }


class _ModelSchema(Schema):
    operator: dict[str, Any]
    operator_hashes: list[str] = Field(default_factory=list)
    kind: dict[str, Any] = Field(default_factory=dict)
    weights: dict[str, torch.Tensor]
    trained_on: torch.Tensor
    flags: bool
    training_record: TrainingRecord | None = None

    @field_validator("trained_on")
    @classmethod
    def _check_fingerprints(cls, values: torch.Tensor) -> torch.Tensor:
        if not (values.dtype == torch.int64 and values.ndim == 1 and len(values)):
            raise ValueError("expected a vector of int64")
        return values


class _GridSchema(Schema):
    size: int = Field(ge=2, le=MAX_SIZE)
    boxes: bool


class _CheckpointSchema(CheckpointSchema):
    model: _ModelSchema

    @model_validator(mode="before")
    @classmethod
    def _migrate_format_1(cls, content: dict[str, Any]) -> dict[str, Any]:
        if content["format_version"] == 1 and isinstance(content.get("model"), dict):
            content["model"] |= {"size": 9, "boxes": True}
        return content


def load_model(path: Path | str = SHIPPED_MODEL, *, allow_changed_operator: bool = False) -> Model:
    """Read a `model.ckpt` or a `last.ckpt`. The operator is in evaluation mode.

    A user's operator must come from the file that it was trained with, unless `allow_changed_operator`.
    """
    path = Path(path)
    stored = load_checkpoint(path, (KIND, GENERAL_KIND), _CheckpointSchema)["model"]
    if "training_record" not in stored:
        stored |= _recover_provenance(path)
    try:
        settings = parse_operator_settings(stored["operator"])
        operator_class = BaseOperator.named[settings.name]
        if not allow_changed_operator:
            _require_same_source(operator_class, stored.get("operator_hashes", []))
        arguments = (
            _GridSchema.model_validate(stored).model_dump() if issubclass(operator_class, Operator) else {}
        )
        operator = build_operator(settings, **arguments)
        operator.load_state_dict(stored["weights"])
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"{path} does not hold a whole model. Use a file that training wrote.") from error
    if any(weight.isnan().any() for weight in operator.buffers()) or not all(
        weight.isfinite().all() for weight in operator.parameters()
    ):
        raise UserError(f"{path} has a NaN or infinite weight. Use a file that training wrote.")
    record = stored.get("training_record")
    return Model(
        operator.eval(),
        stored["trained_on"].numpy(),
        stored["flags"],
        record and TrainingRecord.model_validate(record),
        {"name": "sudoku", "rules": operator.rules, "size": operator.size}
        if isinstance(operator, Operator)
        else stored.get("kind", {}),
    )


def _recover_provenance(path: Path) -> dict[str, Any]:
    """Up to release 0.2.0, only `run.json` has a model's data and the hash of its operator file."""
    if not (run := read_adjacent_run(path)):
        return {}
    config, inputs = run["config"], run["inputs"]
    return {
        "training_record": {"data": config["data"], "inputs": inputs},
        "operator_hashes": [inputs[path] for path in inputs if path == config.get("operator_file")],
    }


def _require_same_source(operator_class: type[BaseOperator], expected_hashes: list[str]) -> None:
    # Either side may know only one of the two files: the operator file, or a module that it imports.
    expected, found = set(expected_hashes), set(operator_class.get_source_hashes())
    if not (operator_class.is_built_in() or expected <= found or (found and found <= expected)):
        raise UserError(
            f"the file that defines {operator_class.__name__} is not the one that this model was trained "
            "with. Use that file or, if the change is intended, set allow_changed_operator=true."
        )
