"""`export_c64.py`: check a model, build every target in memory, and only then touch the folder."""

import pkgutil
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field, field_validator

from gramrun.errors import UserError
from gramrun.files import write_bytes
from gramrun.report import Outcome, Table
from gramrun.run import Run
from quantize.packet import ADDRESS_SPACE
from tictacmoe.audit import audit_raw
from tictacmoe.evaluator import run as run_model
from tictacmoe.loading import ModelSettings, load_with_source
from tictacmoe.model import IntegerModel
from tictacmoe.quantization import quantization_report


@dataclass(frozen=True, kw_only=True)
class Product:
    """What a target builds: file contents by name, and its part of the report."""

    files: dict[str, bytes]
    results: dict[str, Any]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target:
    builder: str  # names a function (model, settings) -> Product, imported only when it is wanted
    files: tuple[str, ...]  # all that it may write


TARGETS = {
    "packet": Target("tictacmoe.export.build_packet", ("model.packet", "model.json")),
    "c64": Target("tictacmoe.c64.targets.build_c64", ("engine.prg", "engine.json", "game.prg", "game.d64")),
}


class ExportSettings(ModelSettings):
    targets: list[str]
    allow_errors: bool
    load_address: int = Field(ge=0, lt=ADDRESS_SPACE)

    @field_validator("load_address", mode="before")
    @classmethod
    def _read_hexadecimal(cls, address: Any) -> Any:
        return int(address, 0) if isinstance(address, str) else address  # Hydra leaves 0x4000 as text

    @field_validator("targets")
    @classmethod
    def _known(cls, targets: list[str]) -> list[str]:
        if not targets or not set(targets) <= TARGETS.keys():
            raise ValueError(f"choose one or more of {', '.join(TARGETS)}")
        return [name for name in TARGETS if name in targets]


def export(settings: ExportSettings, run: Run) -> Outcome:
    model, source = load_with_source(settings.model)
    trace = run_model(model)
    wrong = audit_raw(trace["logits"]).set_errors
    verdict = f"{wrong.sum():,} of {len(wrong):,} boards get a wrong set of moves"
    if wrong.any() and not settings.allow_errors:
        raise UserError(
            f"this model does not play perfectly: {verdict}. Train it on every board until it stops by "
            "itself, or add allow_errors=true to export it as it is."
        )
    products: dict[str, Product] = {
        name: pkgutil.resolve_name(TARGETS[name].builder)(model, settings) for name in settings.targets
    }
    # Every target's files, or overwriting could leave an old engine beside a new packet.
    run.start(*(name for target in TARGETS.values() for name in target.files))
    for product in products.values():
        for name, content in product.files.items():
            write_bytes(run.folder / name, content)
    report = quantization_report(trace, source.stages() if source else None)
    return Outcome(
        results={"set_errors": int(wrong.sum()), "quantization": report.to_dict()}
        | {name: product.results for name, product in products.items()},
        tables=[report.table(), *(table for product in products.values() for table in product.tables)],
        notes=[
            f"{verdict}. {report.note()}",
            *(note for product in products.values() for note in product.notes),
        ],
    )


def build_packet(model: IntegerModel, settings: ExportSettings) -> Product:
    packet = model.to_packet(settings.load_address)
    first, last = packet.load_address, packet.load_address + packet.size - 1
    return Product(
        files={"model.packet": packet.to_bytes(), "model.json": model.to_json().encode()},
        results={
            "bytes": packet.size,
            "load_address": first,
            "code_addresses": {name: first + at.codes for name, at in packet.placements.items()},
        },
        notes=[f"The packet takes {packet.size:,} bytes, at ${first:04X} to ${last:04X}."],
    )
