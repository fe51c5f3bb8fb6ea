"""Ophis, called as a function. It takes documented 6502 opcodes only."""

import io
import re
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from Ophis.Main import run_ophis


def assemble(source: str) -> tuple[bytes, dict[str, int]]:
    """The machine code, and the value of every global label."""
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()) as messages:
        text, code, labels = (Path(folder, name) for name in ("source.asm", "code.bin", "labels.map"))
        text.write_text(source)
        # The only warning is that a far branch became a branch and a jump, which the templates rely on.
        if run_ophis(["--quiet", "--no-warn", "-o", str(code), "-m", str(labels), str(text)]):
            lines, place = source.split("\n"), re.escape(str(text)) + r":(\d+)"
            faults = re.sub(place, lambda match: repr(lines[int(match[1]) - 1].strip()), messages.getvalue())
            raise RuntimeError(f"the assembler refused the source:\n{faults}")
        rows = [line.replace("|", " ").split() for line in labels.read_text().splitlines()]
        return code.read_bytes(), {name: int(value[1:], 16) for value, name, _ in rows if name[0] not in "_*"}
