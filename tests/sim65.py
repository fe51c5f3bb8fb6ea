"""A second opinion on results and cycle counts, from the sim65 of Debian's cc65 package."""

import re
import shutil
import struct
import subprocess

import numpy as np
import pytest

from quantize.mos6502.assembler import assemble
from tictacmoe.c64.check import Emulated

# sim65 does system calls at $FFF7 (write) and $FFF9 (exit). Their arguments are A and X, and a stack that
# the file's header points to: here through addresses 0 and 1, which the engine leaves alone.
DRIVER = """
.org $200
        ldx #$ff
        txs
        jsr {init}
        jsr {routine}
        lda #<arguments
        sta 0
        lda #>arguments
        sta 1
        lda #<{size}
        ldx #>{size}
        jsr $fff7
        lda #0
        jmp $fff9
nothing:
        rts
arguments:
        .word {start}, 1
"""
RTS_CYCLES = 6


class Sim65(Emulated):
    """Calls `init` and then `entry` in a fresh process each time."""

    def __init__(self, engine, folder):
        if not shutil.which("sim65"):
            pytest.skip("needs sim65, from Debian's cc65 package")
        image = engine.image
        self.engine, self.labels, self.path = engine, image.labels, folder / "engine.sim65"
        self.loaded, self.dump = image.loaded, b""
        self.variables = next(block for block in image.blocks if block.name == "variables")
        self.driver = self._driver(image.labels["entry"])
        self.overhead = self._run(self._driver("nothing"), bytes(9))[1] - RTS_CYCLES

    def play(self, board):
        """The cycles of the whole call, as one step. `dump` gets the engine's variables."""
        self.dump, cycles = self._run(self.driver, bytes(list(board)))
        return np.array([cycles - self.overhead])

    def read(self, label, size):
        return self.dump[self.labels[label] - self.variables.start :][:size]

    def _driver(self, routine):
        dump = {"start": self.variables.start, "size": self.variables.size}
        return assemble(DRIVER.format(init=self.labels["init"], routine=routine, **dump))[0]

    def _run(self, driver, board):
        memory, loaded = bytearray(0xFFF0), self.loaded
        for start, content in (0x200, driver), (loaded.start, loaded.content), (self.labels["board"], board):
            memory[start : start + len(content)] = content
        self.path.write_bytes(struct.pack("<5sBBBHH", b"sim65", 2, 0, 0, 0x200, 0x200) + memory[0x200:])
        output = subprocess.run(
            ["sim65", "-c", self.path], capture_output=True, check=True, timeout=60
        ).stdout
        size = self.variables.size
        return output[:size], int(re.fullmatch(rb"(\d+) cycles\s*", output[size:])[1])
