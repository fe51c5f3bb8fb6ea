"""A whole Commodore 64, on c64py and Debian's open-roms, worked by its keyboard."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imsave

OPEN_ROMS = Path("/usr/share/open-roms/C64")
ROM_NAMES = {
    "basic": "basic.901226-01.bin",
    "kernal": "kernal.901227-03.bin",
    "chargen": "characters.901225-01.bin",
}
SCREEN, COLOURS, BORDER, BACKGROUND = 0x0400, 0xD800, 0xD020, 0xD021
KEY_CYCLES = 36_000  # two of the KERNAL's keyboard scans


class Commodore:
    def __init__(self, folder):
        emulator = pytest.importorskip("c64py.emulator", reason="needs the c64py package")
        if not OPEN_ROMS.exists():
            pytest.skip("needs Debian's open-roms package")
        for name, expected in ROM_NAMES.items():
            shutil.copy(OPEN_ROMS / name, folder / expected)
        self.c64 = emulator.C64(interface_factory=lambda _: None)
        self.c64.load_roms(str(folder))
        self.c64.memory.kernal_shortcuts_enabled = False  # the ROM does all its own work
        self.wait_for("READY")

    def load_and_run(self, path):
        self.c64.load_prg(str(path))
        self.press("run\n")

    def press(self, keys):
        """Press and release each key in the keyboard matrix."""
        from c64py.keyboard_matrix import parse_matrix_strokes

        for stroke in parse_matrix_strokes(keys)[0]:
            for act in (self.c64.memory.press_matrix_key, self.c64.memory.release_matrix_key):
                for cell in stroke.cells:
                    act(*cell)
                self.run(KEY_CYCLES)

    def run(self, cycles):
        while cycles > 0:
            cycles -= self.c64.cpu.step()

    def wait_for(self, *texts):
        """Run until one of the texts is on the screen, and return it."""
        for _ in range(400):
            if found := [text for text in texts if text in self.text()]:
                return found[0]
            self.run(10_000)
        pytest.fail(f"the screen never showed {texts}:\n{self.text()}")

    def cells(self, base=SCREEN):
        return np.array([self.c64.memory.read(base + cell) for cell in range(1000)]).reshape(25, 40)

    def text(self):
        """The screen, with # for graphics and reverse video."""
        letters = [chr(code + 64 * (code < 32)) if code < 64 else "#" for code in range(256)]
        return "\n".join("".join(letters[code] for code in row) for row in self.cells())

    def screenshot(self, path):
        """Draw the text screen from the video memory, the character ROM and the colour registers."""
        memory, palette = self.c64.memory, self.c64._C64_PALETTE_RGB
        font = np.unpackbits(np.frombuffer(memory.char_rom, np.uint8)).reshape(-1, 8, 8)
        pixels = np.where(font[self.cells()], self.cells(COLOURS)[..., None, None], memory.read(BACKGROUND))
        pixels = np.pad(pixels.swapaxes(1, 2).reshape(200, 320), 16, constant_values=memory.read(BORDER))
        imsave(path, np.array(palette, np.uint8)[pixels % 16].repeat(2, axis=0).repeat(2, axis=1))
