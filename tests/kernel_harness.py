"""Running one 6502 kernel alone, and operands to run it on."""

import numpy as np

from quantize.mos6502.emulator import Machine, decode
from quantize.mos6502.memory import Block
from quantize.mos6502.program import Program
from quantize.mos6502.tables import planes

HARNESS = """
% from "products.asm" import prepare_pointers
init:   jmp build_tables
entry:  {{ prepare_pointers() }}
"""


def run_kernel(source, inputs, outputs, data=b"\0", roomy=True, **names):
    """Assemble `source` and run it on each row of `inputs` {vector: [case, count]}. `data` lies at `data`."""
    program = Program(roomy=roomy)
    vectors = {vector.name: program.reserve(vector) for vector in [*inputs, *outputs]}
    labels = {f"{name}_": vector for name, vector in vectors.items()}
    code = program.templates.from_string(f"{HARNESS}{source}\nrts\n").render(**labels, **names)
    machine = Machine(program.link(code, Block("data", len(data), data, start=0x8000), range(0x200, 0xFF00)))
    machine.call("init")
    found = dict.fromkeys(outputs, b"")
    for case in zip(*inputs.values(), strict=True):
        for vector, values in zip(inputs, case, strict=True):
            machine.write(machine.labels[vector.name], planes(np.ravel(values), vector.width))
        machine.call("entry")
        for vector in outputs:
            found[vector] += machine.read(machine.labels[vector.name], vector.size)
    return [decode(vector, content) for vector, content in found.items()]


def operands(generator, shape, bits, signed=True):
    """Numbers of every length up to `bits`. A third lie at a power of two or next to one."""
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    plain = generator.integers(low, high, shape, endpoint=True) >> generator.integers(bits, size=shape)
    powers = generator.choice([-1, 1] if signed else [1], shape) << generator.integers(bits + 1, size=shape)
    edges = np.clip(powers + generator.integers(-1, 2, shape), low, high)
    values = np.where(generator.random(shape) < 1 / 3, edges, plain)
    values[:3] = np.reshape([low, high, 0], (3, *[1] * (len(shape) - 1)))
    return values
