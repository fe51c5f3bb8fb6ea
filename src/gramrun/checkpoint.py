"""The checkpoint file: tensors and plain values only, so that loading one cannot run code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from gramrun.errors import UserError
from gramrun.files import write_bytes
from gramrun.records import Schema, check_schema, check_version

FORMAT_VERSION = 2
MODEL_FILE = "model.ckpt"
LAST_FILE = "last.ckpt"
_HINT = "Use a checkpoint that training wrote."


class CheckpointSchema(Schema):
    kind: str
    model: Any


def save_checkpoint(path: Path, kind: str, content: dict[str, Any]) -> None:
    """`content["model"]` is what inference needs; the rest, if any, is Lightning's training state."""
    # Serialized in memory: torch turns a full disk into a RuntimeError that does not name the cause.
    archive = io.BytesIO()
    torch.save({**content, "format_version": FORMAT_VERSION, "kind": kind}, archive)
    write_bytes(path, archive.getvalue())


def load_checkpoint(
    path: Path, kind: str | tuple[str, ...], schema: type[CheckpointSchema] = CheckpointSchema
) -> dict[str, Any]:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a checkpoint in it, such as {path / MODEL_FILE}.")
    with path.open("rb") as file:
        try:
            # torch does not check the archive's CRCs, and would load a flipped bit as another weight.
            if damaged_entry := zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile(damaged_entry)
            file.seek(0)
            content: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler can raise nearly anything on a foreign file
            raise UserError(f"{path} is damaged, or is not a gram-solvers checkpoint. {_HINT}") from error
    check_version(content, FORMAT_VERSION, path, _HINT)
    kinds = (kind,) if isinstance(kind, str) else kind
    if isinstance(found := content.get("kind"), str) and found not in kinds:
        raise UserError(f"{path} holds a {found} model, and this job needs a {' or '.join(kinds)} model.")
    check_schema(content, schema, path, _HINT)
    return content
