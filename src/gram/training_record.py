"""The data that a model was trained and tested on, so that a split's name means the same in every command."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from gram.puzzles.reader import get_puzzle_source
from gram.puzzles.splits import ROLES, Role, SplitFiles
from gramrun.checkpoint import LAST_FILE, MODEL_FILE
from gramrun.files import sha256
from gramrun.records import RUN_JSON, RunSchema, Schema, check_schema, read_record


class _DataSchema(Schema):
    train: str
    validation: str
    held_out: str
    weak_ood: str
    target_ood: str
    size: int | None = None
    boxes: bool | None = None


class TrainingRecord(Schema):
    data: _DataSchema  # the run's `data.` settings
    inputs: dict[str, str]  # the SHA-256 of each user's file among them, by path

    @classmethod
    def from_run(cls, data: SplitFiles, inputs: Mapping[str, str]) -> Self:
        paths = [str(get_puzzle_source(data.file(role))) for role in ROLES if data.is_file(role)]
        hashes = {path: inputs[path] for path in paths}
        return cls.model_validate({"data": data.model_dump(mode="json"), "inputs": hashes})

    @property
    def splits(self) -> SplitFiles:
        return SplitFiles.as_recorded(self.data.model_dump())

    def is_unchanged(self, role: Role, hash_file: Callable[[Path], str] = sha256) -> bool:
        """Whether the split still has the content that the run read."""
        if not self.splits.is_file(role):
            return True
        path = self.splits.file(role)
        source = get_puzzle_source(path)
        return (path.is_file() or path.is_dir()) and hash_file(source) == self.inputs.get(str(source))


class _ConfigSchema(Schema):
    data: _DataSchema
    operator_file: str | None = None


class _TrainingRunSchema(Schema):
    config: _ConfigSchema


def read_adjacent_run(checkpoint_path: Path) -> dict[str, Any] | None:
    """The `run.json` of the training run that wrote a checkpoint, if the checkpoint is still beside it."""
    path, hint = checkpoint_path.with_name(RUN_JSON), "Restore it, or copy the checkpoint elsewhere."
    if checkpoint_path.name not in (MODEL_FILE, LAST_FILE) or not path.is_file():
        return None
    record = read_record(path, RunSchema, hint)
    if "operator" not in record["config"] or "kind" in record["config"]:
        return None
    check_schema(record, _TrainingRunSchema, path, hint)
    return record
