"""Blocks of memory, and finding room for them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from quantize.errors import QuantizeError

PAGE = 256


@dataclass(frozen=True)
class Block:
    name: str
    size: int
    content: bytes | None = None  # None: working memory, which no file needs to hold
    alignment: int = 1
    start: int = 0

    @property
    def end(self) -> int:
        """The first address past the block."""
        return self.start + self.size


def place(blocks: Iterable[Block], anchor: Block, room: range, spare: range = range(0)) -> list[Block]:
    """Pack blocks within `room`, down from `anchor` and then up from it. `spare` takes only working memory.

    Blocks with content go first, so that the file which loads them has no long gaps.
    """
    if anchor.start < room.start or anchor.end > room.stop:
        raise QuantizeError(
            f"the {anchor.name} ({anchor.size:,} bytes at ${anchor.start:04X}) must lie within "
            f"${room.start:04X} to ${room.stop - 1:04X}; choose another load address"
        )
    blocks = sorted(blocks, key=lambda block: (block.content is None, -block.size))
    below, above = range(room.start, anchor.start), range(anchor.end, room.stop)
    placed = [anchor]
    for block in blocks:
        if (start := (below.stop - block.size) // block.alignment * block.alignment) >= below.start:
            below = range(below.start, start)
        elif (start := _align(above.start, block)) + block.size <= above.stop:
            above = range(start + block.size, above.stop)
        elif block.content is None and (start := _align(spare.start, block)) + block.size <= spare.stop:
            spare = range(start + block.size, spare.stop)
        else:
            raise QuantizeError(_no_room(block, blocks, anchor, room, max(len(below), len(above))))
        placed.append(replace(block, start=start))
    return sorted(placed, key=lambda block: block.start)


def join(blocks: Iterable[Block], name: str) -> Block:
    """One block that spans all those with content. Gaps hold zeros."""
    loaded = [block for block in blocks if block.content is not None]
    start, end = min(block.start for block in loaded), max(block.end for block in loaded)
    content = bytearray(end - start)
    for block in loaded:
        content[block.start - start : block.end - start] = block.content or b""
    return Block(name, len(content), bytes(content), start=start)


def _align(address: int, block: Block) -> int:
    return address + -address % block.alignment


def _no_room(failed: Block, blocks: list[Block], anchor: Block, room: range, largest_gap: int) -> str:
    loaded = sum(block.size for block in blocks if block.content is not None)
    working = sum(block.size for block in blocks) - loaded
    return (
        f"it does not fit in memory: {len(room):,} bytes must hold {anchor.size:,} of {anchor.name}, "
        f"{loaded:,} of code and tables and {working:,} of working memory, and '{failed.name}' needs "
        f"{failed.size:,} in one piece where {largest_gap:,} are left. Use a smaller model, int8 matrices "
        "or another load address"
    )
