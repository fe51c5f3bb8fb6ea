"""A bare 6502 with 64 KiB of RAM, on py65."""

from collections.abc import Sequence

import numpy as np
from py65.devices.mpu6502 import MPU

from quantize.errors import QuantizeError
from quantize.fixed import Ints
from quantize.mos6502.operands import Vector
from quantize.mos6502.program import Image

CYCLE_LIMIT = 50_000_000
_RETURN = 0xFFFF  # no code lies here
_DEC_ABSOLUTE = 0xCE


class Machine:
    """RAM starts as noise, so that a program which reads what it never wrote is found out."""

    def __init__(self, image: Image) -> None:
        self.labels = image.labels
        self.memory: list[int] = np.random.default_rng(0).integers(256, size=1 << 16).tolist()
        self.processor = MPU(self.memory)
        self.processor.cycletime = list(MPU.cycletime)
        self.processor.cycletime[_DEC_ABSOLUTE] = 6  # py65 has 3
        loaded = image.loaded
        self.write(loaded.start, loaded.content or b"")

    def write(self, address: int, content: bytes) -> None:
        self.memory[address : address + len(content)] = content

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.memory[address : address + size])

    def call(self, label: str, checkpoints: Sequence[str] = ()) -> list[int]:
        """Run a subroutine. Returns the cycles so far at each checkpoint it passes, and after its RTS."""
        processor, step = self.processor, self.processor.step
        processor.stPushWord(_RETURN - 1)
        processor.pc, processor.processorCycles = self.labels[label], 0
        stops = {_RETURN, *(self.labels[name] for name in checkpoints)}
        times = []
        while processor.processorCycles < CYCLE_LIMIT:
            step()
            if processor.pc in stops:
                times.append(processor.processorCycles)
                if processor.pc == _RETURN:
                    return times
                stops.remove(processor.pc)
        raise QuantizeError(f"{label} did not return within {CYCLE_LIMIT:,} cycles")


def decode(vector: Vector, content: bytes) -> Ints:
    """The numbers [case, count] in one or more copies of a vector's bytes."""
    planes = np.frombuffer(content, np.uint8).reshape(-1, vector.width, vector.count).astype(np.int64)
    if vector.signed:
        planes[:, -1] = planes[:, -1].astype(np.int8)
    return (planes << 8 * np.arange(vector.width)[:, None]).sum(axis=1)
