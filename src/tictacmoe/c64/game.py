"""The playable game around an engine, and a disk image that holds it."""

from pathlib import Path
from tempfile import TemporaryDirectory

lazy from d64 import DiskImage

from quantize.mos6502.assembler import assemble
from quantize.mos6502.memory import Block
from quantize.mos6502.program import Image, templates
from tictacmoe.c64.engine import ROOM, Engine
from tictacmoe.game import LINES
from tictacmoe.wrapper import NO_MOVE

BASIC_START = 0x0801
SHOWN_EXPERTS = 3  # as many as the screen has room for
_GRAPHICS = {"─": 64, "│": 93, "┼": 91, "█": 160, "◤": 105, "◥": 95, "◢": 233, "◣": 223, "▄": 98}


def build_game(engine: Engine) -> Image:
    """The engine's blocks, and below them the game, which starts with a BASIC line that RUN can run."""
    source = templates("tictacmoe.c64").get_template("game/game.asm")
    code, labels = assemble(
        source.render(
            engine=engine.image.labels,
            stages=engine.stages,
            shape=engine.model.architecture,
            parameters=engine.model.architecture.parameter_count,
            shown_experts=min(engine.model.architecture.top_k, SHOWN_EXPERTS),
            codes=screen_codes,
            BASIC_START=BASIC_START,
            LIMIT=ROOM.start,
            LINES=LINES,
            NO_MOVE=NO_MOVE,
        )
    )
    return Image([Block("game", len(code), code, start=BASIC_START), *engine.image.blocks], labels)


def screen_codes(text: str) -> list[int]:
    """What the screen's memory holds for capitals, digits, punctuation and a few graphics."""
    return [_GRAPHICS.get(character, ord(character) % 64) for character in text]


def disk_image(prg: bytes) -> bytes:
    """A 1541 disk with the program as its only file. It needs the `d64` extra."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "game.d64")
        DiskImage.create("d64", path, b"TICTACMOE", b"01")
        with DiskImage(path, mode="w") as disk, disk.path(b"GAME").open("w", ftype="prg") as file:
            file.write(prg)
        return path.read_bytes()
