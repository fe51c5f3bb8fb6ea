"""The export target `c64`: the engine, its memory map and the game, once the engine has passed its check."""

import json
from importlib.util import find_spec
from typing import Any

from gramrun.report import Table
from quantize.mos6502.memory import Block
from tictacmoe.c64.check import check_refusals, compare, sample_rows, telling_rows, unplayable_boards
from tictacmoe.c64.engine import Engine, build_engine
from tictacmoe.c64.game import build_game, disk_image
from tictacmoe.c64.summary import describe, summarize
from tictacmoe.export import ExportSettings, Product
from tictacmoe.model import IntegerModel

ENGINE_JSON_VERSION = 1
CHECKED_BOARDS = 128  # or more, if the telling boards are more
_INTERFACE = ("init", "entry", "board", "move", "logits", "accepted")
_ROMS = {"BASIC": range(0xA000, 0xC000), "KERNAL": range(0xE000, 0x10000)}


def build_c64(model: IntegerModel, settings: ExportSettings) -> Product:
    engine = build_engine(model, settings.load_address)
    count = max(CHECKED_BOARDS, len(telling_rows(engine)))
    agreement = compare(engine, sample_rows(engine, count, settings.seed))
    refused = unplayable_boards(settings.seed)[:CHECKED_BOARDS]
    check_refusals(engine, refused)
    check = summarize(engine, agreement, len(refused))

    game = build_game(engine)
    files = {
        "engine.prg": engine.image.prg(),
        "engine.json": (json.dumps(engine_json(engine), indent=2) + "\n").encode(),
        "game.prg": game.prg(),
    }
    notes = describe(check)
    if find_spec("d64"):
        files["game.d64"] = disk_image(files["game.prg"])
    else:
        notes.append("Skipped game.d64: it needs the d64 extra (pip install 'gram-solvers[d64]').")
    rows = [
        [
            block.name,
            f"${block.start:04X}",
            f"${block.end - 1:04X}",
            f"{block.size:,}",
            " ".join(_roms_over(block)),
        ]
        for block in engine.image.blocks
    ]
    return Product(
        files=files,
        results={"check": check, "bytes": {name: len(content) for name, content in files.items()}},
        tables=[Table("The engine's memory", ["Block", "First", "Last", "Bytes", "Under ROM"], rows)],
        notes=notes,
    )


def engine_json(engine: Engine) -> dict[str, Any]:
    """The interface, the memory map, and where each stage is left."""
    labels = engine.image.labels
    return {
        "format_version": ENGINE_JSON_VERSION,
        **{name: labels[name] for name in _INTERFACE},
        "memory": [
            {
                "name": block.name,
                "start": block.start,
                "size": block.size,
                "loaded": block.content is not None,
                "under_rom": _roms_over(block),
            }
            for block in engine.image.blocks
        ],
        "stages": {
            stage: {
                "address": labels[held.name],
                "count": held.count,
                "width": held.width,
                "signed": held.signed,
            }
            for stage, held in engine.stages.items()
        },
    }


def _roms_over(block: Block) -> list[str]:
    return [name for name, rom in _ROMS.items() if block.start < rom.stop and block.end > rom.start]
