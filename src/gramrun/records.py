"""Reading `run.json` and `report.json`, whose fields are checked before any is used."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from gramrun.errors import UserError

FORMAT_VERSION = 1
RUN_JSON = "run.json"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
OVERWRITE_HINT = "Choose another out=, or add overwrite=true to replace it."


class Schema(BaseModel):
    """The fields that a stored file must have, with their exact types. It may have others."""

    model_config = ConfigDict(strict=True, arbitrary_types_allowed=True, defer_build=True)


class VersionSchema(Schema):
    format_version: int


class _ConfigSchema(Schema):
    task: str
    seed: int


class RunSchema(Schema):
    config: _ConfigSchema
    inputs: dict[str, str]


class _TableSchema(Schema):
    model_config = ConfigDict(extra="forbid")

    title: str
    columns: list[str]
    rows: list[list[str]]


class _SummarySchema(Schema):
    tables: list[_TableSchema]
    notes: list[str]


class ReportSchema(RunSchema):
    results: dict[str, Any]
    summary: _SummarySchema
    files: list[str]


def check_schema(content: object, schema: type[Schema], path: Path, hint: str) -> None:
    """Raise a `UserError` that names the first missing or mistyped field of the file at `path`."""
    try:
        schema.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "the top level"
        cause = "is missing" if problem["type"] == "missing" else "has the wrong type or value"
        raise UserError(f"{path} is damaged, or another program wrote it: {field} {cause}. {hint}") from None


def check_version(content: Mapping[str, Any], latest_version: int, path: Path, hint: str) -> None:
    check_schema(content, VersionSchema, path, hint)
    if (version := content["format_version"]) > latest_version:
        raise UserError(f"{path} comes from a newer gram-solvers (format {version}). Upgrade to read it.")


def read_record(path: Path, schema: type[Schema] = Schema, hint: str = OVERWRITE_HINT) -> dict[str, Any]:
    """Read a versioned JSON file. `hint` ends the message if the file is damaged."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        raise UserError(f"{path} is damaged, or another program wrote it: it is not JSON. {hint}") from None
    check_version(record, FORMAT_VERSION, path, hint)
    check_schema(record, schema, path, hint)
    return record
