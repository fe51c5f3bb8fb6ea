import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantize.errors import QuantizeError
from quantize.packet import Packet
from quantize.tensor import Tensor

PACKET = Packet(
    "demo",
    {
        "matrix": Tensor([[1, -2], [3, -128]], [-7, 2], bits=8),
        "bias": Tensor([258, -2], [-11]),
        "stack": Tensor(np.arange(-12, 12).reshape(2, 3, 4) * 1000, np.arange(-8, 0)),
    },
    {"k": 2},
)
DATA = PACKET.to_bytes()


def sealed(body):
    return bytes(body) + struct.pack("<I", zlib.crc32(body))


def test_the_documented_layout_to_the_byte():
    packet = Packet("demo", {"w": Tensor([[1, -2], [258, 4]], [-7, 2])}, {"k": 2})
    assert packet.to_bytes() == sealed(
        b"Q11P" + bytes.fromhex("0100 5e00 0040 01 01") + b"demo".ljust(20, b"\0")
        + b"k".ljust(14, b"\0") + bytes.fromhex("0200")
        + b"w".ljust(18, b"\0") + bytes.fromhex("10 02 0200 0200 0000 0200 5000 5200")
        + bytes.fromhex("f9 02  0100 feff 0201 0400")
    )  # fmt: skip


def test_round_trip():
    assert Packet.from_bytes(DATA) == PACKET


def test_every_weight_is_where_locate_says():
    for name, tensor in PACKET.tensors.items():
        for index in np.ndindex(tensor.shape):
            at = PACKET.locate(name, index)
            stored = int.from_bytes(DATA[at.offset : at.offset + at.size], "little", signed=True)
            assert stored == at.code == tensor.codes[index]
            assert at.address == 0x4000 + at.offset
    assert PACKET.locate("stack", (1, 0, 2)).exponent == -2


@pytest.mark.parametrize(("name", "index"), [("none", (0,)), ("bias", (2,)), ("matrix", (0,))])
def test_locating_a_weight_that_is_not_there(name, index):
    with pytest.raises(QuantizeError, match=r"no (tensor|weight)"):
        PACKET.locate(name, index)


def test_every_truncation_is_named():
    for length in range(len(DATA)):
        with pytest.raises(QuantizeError, match="truncated"):
            Packet.from_bytes(DATA[:length])


def test_every_flipped_bit_is_refused():
    for position, bit in np.ndindex(len(DATA), 8):
        damaged = bytearray(DATA)
        damaged[position] ^= 1 << bit
        with pytest.raises(QuantizeError, match="corrupted" if position >= 8 else None):
            Packet.from_bytes(bytes(damaged))


def test_a_newer_packet_asks_for_an_upgrade():
    with pytest.raises(QuantizeError, match=r"version 2.*upgrade"):
        Packet.from_bytes(sealed(DATA[:4] + b"\2\0" + DATA[6:-4]))


def test_a_packet_must_end_inside_the_address_space():
    assert Packet("demo", PACKET.tensors, PACKET.attributes, 0x10000 - len(DATA)).size == len(DATA)
    with pytest.raises(QuantizeError, match="does not fit"):
        Packet("demo", PACKET.tensors, PACKET.attributes, 0x10001 - len(DATA))


@st.composite
def resealed_mutants(draw):
    """Damage behind a good checksum, so that it reaches the parser proper."""
    body = bytearray(DATA[:-4])
    for position, byte in draw(
        st.dictionaries(st.integers(0, len(body) - 1), st.integers(0, 255), max_size=3)
    ).items():
        body[position] = byte
    return sealed(body)


@settings(max_examples=1000)
@given(resealed_mutants() | st.binary(max_size=80).map(lambda tail: DATA[:6] + tail))
def test_any_bytes_are_refused_or_understood_exactly(data):
    try:
        packet = Packet.from_bytes(data)
    except QuantizeError:
        return
    assert packet.to_bytes() == data
