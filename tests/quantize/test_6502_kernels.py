"""Each 6502 kernel alone, on edge and random operands, against the host's arithmetic."""

import math
import re

import numpy as np
import pytest
from kernel_harness import operands, run_kernel
from support import ROOT

from quantize.datapath import Datapath
from quantize.fixed import gelu, softmax
from quantize.mos6502.emulator import Machine
from quantize.mos6502.layers import Norm
from quantize.mos6502.memory import Block
from quantize.mos6502.operands import Vector
from quantize.mos6502.program import Program
from quantize.mos6502.tables import planes
from quantize.tensor import Tensor


def run_scalar(body, inputs, widths, roomy=True):
    """Run macros on zero-page numbers `v.a`, `v.b`... The last of `widths` is the result."""
    vectors = {name: Vector(f"in_{name}", 1, widths[name], signed=False) for name in inputs}
    *_, last = widths
    result = Vector("result", 1, widths[last], signed=False)
    source = """
% from "bytes.asm" import copy
% from "divide.asm" import divide_by, fraction
% from "products.asm" import add_square, multiply_add, multiply_words
% from "sqrt.asm" import square_root
% set v = program.frame(**widths)
.scope
{{ v }}
% for name, vector in vectors.items()
{{ copy(v[name], Number(vector.name, vector.width)) }}
% endfor
"""
    source += body + '\n{{ copy(Number("result", result_.width), v[last]) }}\n.scend'
    cases = {vectors[name]: values for name, values in inputs.items()}
    return run_kernel(source, cases, [result], roomy=roomy, widths=widths, vectors=vectors, last=last)[0][
        :, 0
    ]


def multiply(left, right, widths):
    body = """
% set sums = program.sums(1, v.product | length)
{{ copy(sums, []) }}
{{ multiply_add(sums, v.a, v.b) }}
{{ copy(v.product, sums) }}"""
    return run_scalar(body, {"a": left, "b": right}, {"a": widths[0], "b": widths[1], "product": sum(widths)})


def test_every_product_of_two_bytes():
    left, right = np.divmod(np.arange(1 << 16), 256)
    np.testing.assert_array_equal(multiply(left, right, (1, 1)), left * right)


@pytest.mark.parametrize("widths", [(2, 1), (2, 2), (3, 2), (4, 3), (3, 4)])
def test_wide_products(generator, widths):
    left, right = (operands(generator, (300,), 8 * width, signed=False) for width in widths)
    np.testing.assert_array_equal(multiply(left, right, widths), left * right)


def test_products_of_words_without_their_low_byte(generator):
    left, right = (operands(generator, (1000,), 16, signed=False) for _ in range(2))
    body = "{{ multiply_words(v.product, v.a, v.b) }}\nsta _product+3"
    found = run_scalar(body, {"a": left, "b": right}, {"a": 2, "b": 2, "product": 4})
    np.testing.assert_array_equal(found >> 8, left * right >> 8)


@pytest.mark.parametrize("width", [3, 5])
def test_sums_of_squares(generator, width):
    number, start = (operands(generator, (500,), bits, signed=False) for bits in (15, 8 * width))
    found = run_scalar("{{ add_square(v.sum, v.a) }}", {"a": number, "sum": start}, {"a": 2, "sum": width})
    np.testing.assert_array_equal(found, (start + number**2) % 256**width)


@pytest.mark.parametrize("roomy", [True, False])
@pytest.mark.parametrize(("divisor_bits", "bits"), [(15, 14), (16, 15), (16, 8), (20, 15), (32, 13)])
def test_fractions(generator, divisor_bits, bits, roomy):
    divisor = np.maximum(operands(generator, (400,), divisor_bits, signed=False), 1)
    remainder = np.minimum(operands(generator, (400,), divisor_bits, signed=False), divisor - 1)
    width = -(-divisor_bits // 8)
    body = f"{{{{ fraction(v.q, v.a, v.b, {bits}, {divisor_bits % 8 == 0}) }}}}"
    widths = {"a": width, "b": width, "q": -(-bits // 8)}
    found = run_scalar(body, {"a": remainder, "b": divisor}, widths, roomy)
    np.testing.assert_array_equal(found, (remainder << bits) // divisor)


@pytest.mark.parametrize("divisor", [2, 3, 15, 16])
def test_division_by_a_constant(generator, divisor):
    values = operands(generator, (200,), 40, signed=False)
    found = run_scalar(f"{{{{ divide_by(v.a, {divisor}) }}}}", {"a": values}, {"a": 5})
    np.testing.assert_array_equal(found, values // divisor)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7])
def test_square_roots(generator, width):
    roots = operands(generator, (100,), 4 * width, signed=False)
    values = np.concatenate([roots**2, (roots + 1) ** 2 - 1, operands(generator, (100,), 8 * width, False)])
    widths = {"a": width, "remainder": width // 2 + 1, "trial": width // 2 + 1}
    found = run_scalar("{{ square_root(v.trial, v.a, v.remainder) }}", {"a": values}, widths)
    assert found.tolist() == [4 * math.isqrt(value) + 1 for value in values.tolist()]


GELU = '% from "gelu.asm" import gelu\n{{ gelu(target_, source_) }}'


def test_gelu_of_every_int16():
    values = np.arange(-(1 << 15), 1 << 15).reshape(-1, 256)
    [found] = run_kernel(GELU, {Vector("source", 256, 2): values}, [Vector("target", 256, 2)])
    np.testing.assert_array_equal(found, gelu(values))


@pytest.mark.parametrize(("source", "target"), [(3, 3), (4, 4), (4, 2)])
def test_gelu_of_wide_values(generator, source, target):
    values = np.minimum(operands(generator, (100, 7), 8 * source), (1 << 8 * target - 1) - 1)
    [found] = run_kernel(GELU, {Vector("source", 7, source): values}, [Vector("target", 7, target)])
    np.testing.assert_array_equal(found, gelu(values))


def run_softmax(scores, width):
    _, rows, length = scores.shape
    source = '% from "softmax.asm" import softmax\n{{ softmax(target_, source_, length) }}'
    target = Vector("target", rows * length, 2, signed=False)
    [found] = run_kernel(source, {Vector("source", rows * length, width): scores}, [target], length=length)
    return found.reshape(scores.shape)


def test_softmax_along_the_whole_curve():
    gaps = np.arange(64 * 100) * 5  # every knot, and every fraction between knots
    scores = np.stack([np.zeros_like(gaps), -gaps], axis=1).reshape(-1, 64, 2)
    np.testing.assert_array_equal(run_softmax(scores, 2), softmax(scores))


@pytest.mark.parametrize(("rows", "length", "width"), [(1, 1, 2), (9, 9, 2), (1, 16, 3), (2, 3, 4)])
def test_softmax_with_ties_and_extremes(generator, rows, length, width):
    scores = operands(generator, (40, rows, length), 8 * width)
    scores[20:] = generator.integers(-2, 1, (20, rows, length)) * 700
    np.testing.assert_array_equal(run_softmax(scores, width), softmax(scores))


@pytest.mark.parametrize(("count", "chosen", "width"), [(1, 1, 2), (4, 2, 2), (16, 16, 4)])
def test_top_k_prefers_the_lower_index(generator, count, chosen, width):
    scores = operands(generator, (100, count), 8 * width)
    source = '% from "top_k.asm" import top_k\n{{ top_k(indexes_, chosen_, scores_) }}'
    outputs = [Vector("indexes", chosen, 1), Vector("chosen", chosen, width)]
    indexes, best = run_kernel(source, {Vector("scores", count, width): scores}, outputs)
    np.testing.assert_array_equal(indexes, np.argsort(-scores, axis=1, kind="stable")[:, :chosen])
    np.testing.assert_array_equal(best, -np.sort(-scores, axis=1)[:, :chosen])


@pytest.mark.parametrize("widths", [(2, 2), (2, 3), (4, 4)])
def test_vector_sums_saturate(generator, widths):
    left, right = (operands(generator, (50, 5), 8 * width) for width in widths)
    expected, usage = Datapath().store(left + right)
    assert bool(usage.clamps) == (widths == (4, 4))
    source = '% from "add.asm" import add_vectors\n{{ add_vectors(sum_, left_, right_, clamps) }}'
    inputs = {Vector("left", 5, widths[0]): left, Vector("right", 5, widths[1]): right}
    [found] = run_kernel(source, inputs, [Vector.holding("sum", expected)], clamps=usage.clamps)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("lanes", "bits"), [(1, 12), (64, 12), (5, 16)])
def test_sums_of_rows(generator, lanes, bits):
    table = operands(generator, (28, lanes), bits)  # the last row is the bias
    picks = generator.integers(27, size=(30, 9))
    picks[:2] = [[0], [1]]
    expected = table[picks].sum(axis=1) + table[27]
    source = '% from "rows.asm" import sum_rows\n{{ sum_rows(sum_, picks_, "data", 27, bias) }}'
    inputs, data = {Vector("picks", 9, 1): picks}, table.astype("<i2").tobytes()
    [found] = run_kernel(source, inputs, [Vector.holding("sum", expected)], data, bias=f"data+{54 * lanes}")
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("width", [2, 4])
def test_copies_of_rows_and_of_chosen_columns(generator, width):
    table, picks = operands(generator, (20, 20), 8 * width), generator.integers(20, size=(10, 3))
    source = """% from "rows.asm" import copy_rows
{{ copy_rows(rows_, picks_, "data", 20, 20) }}
{{ copy_rows(pairs_, picks_, "data", 20, 20, columns=picks_) }}"""
    outputs = [Vector("rows", 60, width), Vector("pairs", 9, width)]
    rows, pairs = run_kernel(source, {Vector("picks", 3, 1): picks}, outputs, planes(table, width))
    np.testing.assert_array_equal(rows, table[picks].reshape(10, -1))
    np.testing.assert_array_equal(pairs, table[picks[:, :, None], picks[:, None, :]].reshape(10, -1))


@pytest.mark.parametrize(("lanes", "bits"), [(2, 30), (3, 3), (7, 16), (8, 15), (11, 24), (12, 8), (16, 28)])
def test_layer_norm(generator, lanes, bits):
    values = operands(generator, (60, lanes), bits)
    values[3:15, 1:] = values[3:15, 1:2]  # one lane apart from the rest gives the largest quotient
    weight, bias = operands(generator, (2 * lanes,), 16).reshape(2, lanes)
    expected = Datapath().layer_norm(values, Tensor(weight, [-11]), Tensor(bias, [-11]))
    source, target = Vector.holding("source", values), Vector.holding("target", expected)
    norm = Norm.proven(source, target, values, weight="data", bias=f"data+{2 * lanes}")
    code = '% from "norm.asm" import layer_norm\n{{ layer_norm(norm) }}'
    data = np.stack([weight, bias]).astype("<i2").tobytes()
    np.testing.assert_array_equal(run_kernel(code, {source: values}, [target], data, norm=norm)[0], expected)


def test_the_emulator_counts_six_cycles_for_an_absolute_decrement():
    program = Program(roomy=True)
    code = "entry: dec $9000\nback: rts\n"
    machine = Machine(program.link(code, Block("data", 1, b"\0", start=0x8000), range(0x200, 0xFF00)))
    assert machine.call("entry", ["back"])[0] == 6  # as in the MCS6500 manual; py65 alone counts 3


def test_no_source_rotates_left_at_an_indexed_address():
    """Debian's sim65, the second emulator, crashes on that."""
    sources = [path.read_text() for path in (ROOT / "src").rglob("*.asm")]
    assert sources and not [
        found for text in sources for found in re.findall(r"(?i)\brol\b[^;\n]*, *x\b", text)
    ]
