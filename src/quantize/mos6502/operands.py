"""Numbers in 6502 memory, as the assembly templates see them: a number is its bytes' operands, low first."""

from dataclasses import dataclass
from typing import Self

from quantize.fixed import Ints, signed_bits


def bytes_for(bits: int) -> int:
    return -(-bits // 8)


def constant(value: int, width: int) -> list[str]:
    return [f"#${value >> 8 * position & 0xFF:02x}" for position in range(width)]


class Number(list[str]):
    """Consecutive bytes from a label. It prints as the label."""

    def __init__(self, label: str, width: int) -> None:
        super().__init__([label, *(f"{label}+{position}" for position in range(1, width))][:width])
        self.label = label

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Vector:
    """Up to 256 numbers in planes: every low byte, then every second byte. One register indexes them all."""

    name: str
    count: int
    width: int  # bytes in each number
    signed: bool = True

    @classmethod
    def holding(cls, name: str, values: Ints) -> Self:
        """The narrowest signed vector, of two bytes or more, that holds any one of `values` [case, ...]."""
        return cls(name, values[0].size, max(2, bytes_for(signed_bits(values))))

    @property
    def size(self) -> int:
        return self.count * self.width

    def at(self, register: str, first: int = 0) -> list[str]:
        """The operands of the number that a register indexes, counting from number `first`."""
        return [f"{byte},{register}" for byte in self.item(first)]

    def item(self, index: int) -> list[str]:
        return [f"{self.name}+{plane * self.count + index}" for plane in range(self.width)]


class Frame:
    """A routine's zero-page variables, by name and width. It prints as their declarations.

    Routines run one after another, so every frame starts at the same address.
    """

    def __init__(self, widths: dict[str, int]) -> None:
        self._numbers = {name: Number(f"_{name}", width) for name, width in widths.items() if width}
        self.size = sum(widths.values())

    def __getitem__(self, name: str) -> Number:
        return self._numbers[name]

    def __str__(self) -> str:
        lines, offset = [], 0
        for number in self._numbers.values():
            lines.append(f".alias {number} frame+{offset}")
            offset += len(number)
        return "\n".join(lines)
