"""The packet: named tensors as bytes that an 8-bit machine reads in place. See docs/packet.md."""

import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from quantize.errors import QuantizeError
from quantize.tensor import CODE_BITS, MAX_RANK, Tensor

MAGIC = b"Q11P"
VERSION = 1
DEFAULT_LOAD_ADDRESS = 0x4000
ADDRESS_SPACE = 0x10000

_HEADER = struct.Struct("<4sHHHBB20s")  # magic, version, length, load address, attributes, tensors, kind
_ATTRIBUTE = struct.Struct("<14sH")  # name, value
_ENTRY = struct.Struct("<18sBB3HHHH")  # name, bits, rank, shape, exponents, where they and the codes start
_CHECKSUM = struct.Struct("<I")
_EXPORT_AGAIN = "copy or export it again"


@dataclass(frozen=True)
class Placement:
    """Where a tensor's exponents (int8 each) and row-major codes start, in bytes from the packet's start."""

    exponents: int
    codes: int


@dataclass(frozen=True)
class Location:
    """One weight: its value is `code * 2**exponent`, and its low byte lies at `offset` and `address`."""

    code: int
    exponent: int
    size: int
    offset: int
    address: int


@dataclass(frozen=True)
class Packet:
    """`kind` names the network that reads the tensors; `attributes` are its 16-bit settings."""

    kind: str
    tensors: Mapping[str, Tensor]
    attributes: Mapping[str, int] = field(default_factory=dict)
    load_address: int = DEFAULT_LOAD_ADDRESS

    def __post_init__(self) -> None:
        if max(len(self.tensors), len(self.attributes)) > 255:
            raise QuantizeError("a packet holds at most 255 tensors and 255 attributes")
        if not all(0 <= value < ADDRESS_SPACE for value in self.attributes.values()):
            raise QuantizeError("packet attributes are numbers from 0 to 65535")
        if self.size >= ADDRESS_SPACE or not 0 <= self.load_address <= ADDRESS_SPACE - self.size:
            raise QuantizeError(
                f"a packet of {self.size:,} bytes does not fit in 64 KiB from address {self.load_address}; "
                "choose another load address or a smaller model"
            )

    @property
    def size(self) -> int:
        return self._data_start + sum(map(_data_size, self.tensors.values())) + _CHECKSUM.size

    @cached_property
    def placements(self) -> dict[str, Placement]:
        placements, offset = {}, self._data_start
        for name, tensor in self.tensors.items():
            placements[name] = Placement(offset, offset + tensor.exponents.size)
            offset += _data_size(tensor)
        return placements

    def locate(self, name: str, index: tuple[int, ...]) -> Location:
        if name not in self.tensors:
            raise QuantizeError(f"the packet has no tensor {name!r}; it has {', '.join(self.tensors)}")
        tensor = self.tensors[name]
        try:
            position = int(np.ravel_multi_index(index, tensor.shape))
        except ValueError:
            raise QuantizeError(
                f"{name} has shape {list(tensor.shape)}, so no weight {list(index)}"
            ) from None
        size = tensor.bits // 8
        offset = self.placements[name].codes + position * size
        code, exponent = int(tensor.codes.flat[position]), int(tensor.code_exponents.flat[position])
        return Location(code, exponent, size, offset, self.load_address + offset)

    def to_bytes(self) -> bytes:
        counts = len(self.attributes), len(self.tensors)
        parts = [_HEADER.pack(MAGIC, VERSION, self.size, self.load_address, *counts, _encode(self.kind, 20))]
        parts += [_ATTRIBUTE.pack(_encode(name, 14), value) for name, value in self.attributes.items()]
        for name, tensor in self.tensors.items():
            rank, at = len(tensor.shape), self.placements[name]
            shape = tensor.shape + (0,) * (MAX_RANK - rank)
            where = tensor.exponents.size, at.exponents, at.codes
            parts.append(_ENTRY.pack(_encode(name, 18), tensor.bits, rank, *shape, *where))
        for tensor in self.tensors.values():
            parts += [
                tensor.exponents.astype("i1").tobytes(),
                tensor.codes.astype(_dtype(tensor.bits)).tobytes(),
            ]
        body = b"".join(parts)
        return body + _CHECKSUM.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        _check_envelope(data)
        *_, load_address, attribute_count, tensor_count, kind = _HEADER.unpack_from(data)
        directory = _HEADER.size + attribute_count * _ATTRIBUTE.size
        try:
            attributes = {
                _decode(name): value for name, value in _ATTRIBUTE.iter_unpack(data[_HEADER.size : directory])
            }
            tensors = dict(_read_tensor(data, directory + i * _ENTRY.size) for i in range(tensor_count))
            packet = cls(_decode(kind), tensors, attributes, load_address)
            # One encoding per packet: this rules out gaps, overlaps, repeated names and stray padding.
            if packet.to_bytes() != data:
                raise QuantizeError("its parts are not laid out in order")
        except (ValueError, struct.error) as error:
            raise QuantizeError(f"the packet is malformed ({error}); {_EXPORT_AGAIN}") from None
        return packet

    @property
    def _data_start(self) -> int:
        return _HEADER.size + len(self.attributes) * _ATTRIBUTE.size + len(self.tensors) * _ENTRY.size


def _check_envelope(data: bytes) -> None:
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise QuantizeError(f"this is not a packet: it does not start with {MAGIC.decode()}")
    if len(data) < _HEADER.size + _CHECKSUM.size:
        raise QuantizeError(f"the packet is truncated: {len(data)} bytes hold no header; {_EXPORT_AGAIN}")
    _, version, length, *_ = _HEADER.unpack_from(data)
    if version > VERSION:
        raise QuantizeError(
            f"the packet has format version {version}, newer than {VERSION}; upgrade gram-solvers to read it"
        )
    if len(data) != length:
        fault = "truncated" if len(data) < length else "too long"
        raise QuantizeError(f"the packet is {fault}: {len(data):,} bytes, not {length:,}; {_EXPORT_AGAIN}")
    if data[-_CHECKSUM.size :] != _CHECKSUM.pack(zlib.crc32(data[: -_CHECKSUM.size])):
        raise QuantizeError(f"the packet is corrupted: its checksum does not match; {_EXPORT_AGAIN}")


def _read_tensor(data: bytes, entry: int) -> tuple[str, Tensor]:
    name, bits, rank, *shape, exponent_count, exponents_at, codes_at = _ENTRY.unpack_from(data, entry)
    if bits not in CODE_BITS:
        raise QuantizeError(f"a tensor has {bits}-bit codes")
    codes = np.frombuffer(data, _dtype(bits), math.prod(shape[:rank]), codes_at).reshape(shape[:rank])
    return _decode(name), Tensor(codes, np.frombuffer(data, "i1", exponent_count, exponents_at), bits)


def _data_size(tensor: Tensor) -> int:
    return tensor.exponents.size + tensor.codes.size * tensor.bits // 8


def _dtype(bits: int) -> str:
    return f"<i{bits // 8}"


def _encode(name: str, room: int) -> bytes:
    if not (0 < len(name) <= room and name.isascii() and name.isprintable()):
        raise QuantizeError(f"the name {name!r} must be 1 to {room} printable ASCII characters")
    return name.encode()


def _decode(padded: bytes) -> str:
    return padded.rstrip(b"\0").decode("ascii")
