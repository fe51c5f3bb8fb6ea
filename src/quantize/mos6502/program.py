"""From Jinja templates of assembly to a placed program.

A template asks `program` for what it needs as it renders: zero page, vectors, tables and product kernels.
In a template, a line that starts with % is a Jinja statement.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import jinja2

from quantize.mos6502 import tables
from quantize.mos6502.assembler import assemble
from quantize.mos6502.memory import PAGE, Block, join, place
from quantize.mos6502.operands import Frame, Number, Vector, constant

ZERO_PAGE_START = 2  # a 6510 has its port at 0 and 1
TABULATED_DIGITS = range(-16, 16)  # each takes 512 bytes of multiples; these cover inputs from -2.0 to 2.0


@dataclass(frozen=True)
class Image:
    """A program in memory."""

    blocks: list[Block]  # by address
    labels: Mapping[str, int]

    @property
    def loaded(self) -> Block:
        return join(self.blocks, "program")

    def prg(self) -> bytes:
        """The Commodore program file: the load address, then the bytes."""
        loaded = self.loaded
        return loaded.start.to_bytes(2, "little") + (loaded.content or b"")


@dataclass(frozen=True)
class ProductKernel:
    """One variant of the subroutine in kernels.asm."""

    multiplier_width: int
    position: int  # the byte of the accumulator at which the product is added
    carries: bool  # into the bytes above the product

    def label(self, rows: int) -> str:
        return f"add_{8 * self.multiplier_width}x8_at{self.position}_rows{rows}{'_carry' * self.carries}"


def templates(*packages: str) -> jinja2.Environment:
    """The templates in the `asm` folders of these packages and of this one."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(name, "asm") for name in (*packages, "quantize.mos6502")]
        ),
        line_statement_prefix="%",
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    environment.globals.update(constant=constant, Number=Number, Vector=Vector)
    return environment


class Program:
    """Collects what the templates of one program ask for, and then links it.

    A `roomy` program spends memory on speed: unrolled loops, and the tables of narrow_linear.asm.
    """

    def __init__(self, *packages: str, roomy: bool = True) -> None:
        self.roomy = roomy
        self.digits = range(0)  # those that have a table of multiples
        self.templates = templates(*packages)
        self.templates.globals.update(program=self, tables=tables)
        self.sum_rows = self.sum_width = 1
        self.products: dict[ProductKernel, int] = {}  # the most rows that each is called for
        self.row_tables: dict[tuple[str, int, int], str] = {}
        self._frame_size = 0
        self._vectors: dict[str, Vector] = {}
        self._blocks: dict[str, Block] = {}

    def frame(self, **widths: int) -> Frame:
        frame = Frame(widths)
        self._frame_size = max(self._frame_size, frame.size)
        return frame

    def reserve(self, vector: Vector) -> Vector:
        self._vectors[vector.name] = vector
        return vector

    def table(self, name: str, content: bytes) -> str:
        self._blocks[name] = Block(name, len(content), content)
        return name

    def pages(self, name: str, count: int) -> str:
        """Working memory that starts on a page boundary."""
        self._blocks[name] = Block(name, count * PAGE, alignment=PAGE)
        return name

    def row_addresses(self, first: str, stride: int, count: int) -> str:
        """The label of a two-byte vector that holds where each row of a table starts."""
        return self.row_tables.setdefault((first, stride, count), f"row_addresses{len(self.row_tables)}")

    def steps(self, stride: int, count: int) -> str:
        """The label of a table that multiplies an index below `count` by `stride`."""
        return self.table(f"steps_{count}x{stride}", bytes(range(0, stride * count, stride)))

    def use_multiples(self) -> range:
        """Ask for the tables of narrow_tables.asm. Returns the digits whose multiples they hold."""
        self.digits = TABULATED_DIGITS
        return self.digits

    def sums(self, rows: int, width: int) -> list[str]:
        """The labels of the first `width` planes of the accumulators, which all routines share."""
        self.sum_rows, self.sum_width = max(self.sum_rows, rows), max(self.sum_width, width)
        return [f"sums{plane}" for plane in range(width)]

    def product(self, multiplier_width: int, position: int, rows: int, sum_width: int) -> str:
        """The label of a kernel that is right in the low `sum_width` bytes of `rows` accumulators."""
        end = position + multiplier_width + 1
        self.sums(rows, max(end, sum_width))
        kernel = ProductKernel(multiplier_width, position, carries=end < sum_width)
        self.products[kernel] = max(self.products.get(kernel, 0), rows)
        return kernel.label(rows)

    def link(self, code: str, anchor: Block, room: range, spare: range = range(0)) -> Image:
        """Add the kernels that `code` calls, place everything as `memory.place` does, and assemble it."""
        sections = {"code": code, "kernels": self.templates.get_template("kernels.asm").render()}
        variables = Block("variables", sum(vector.size for vector in self._vectors.values()))
        data = [*self._blocks.values(), variables]
        # Outside zero page an address does not change the size of the code, so any will do to measure it.
        anywhere = dict.fromkeys([*sections, *(block.name for block in [*data, anchor])], PAGE)
        drafts, _ = self._assemble(sections, anywhere)
        placed = place([*drafts.values(), *data], anchor, room, spare)
        finals, labels = self._assemble(sections, {block.name: block.start for block in placed})
        assert all(finals[name].size == drafts[name].size for name in sections)
        zero_page = Block("zero page", labels["zero_page_end"] - ZERO_PAGE_START, start=ZERO_PAGE_START)
        return Image([zero_page, *(finals.get(block.name, block) for block in placed)], labels)

    def _assemble(
        self, sections: dict[str, str], addresses: dict[str, int]
    ) -> tuple[dict[str, Block], dict[str, int]]:
        source = self.templates.get_template("layout.asm").render(
            sections=sections,
            addresses=addresses,
            vectors=self._vectors.values(),
            frame_size=self._frame_size,
            ZERO_PAGE_START=ZERO_PAGE_START,
        )
        output, labels = assemble(source)
        blocks = {}
        for name in sections:  # Ophis writes them back to back, whatever their addresses
            size = labels[f"{name}_end"] - addresses[name]
            blocks[name], output = Block(name, size, output[:size], start=addresses[name]), output[size:]
        return blocks, labels
