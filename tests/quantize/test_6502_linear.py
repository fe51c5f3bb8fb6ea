"""The 6502 kernels that multiply by a matrix, against the host's arithmetic."""

import math
from dataclasses import replace

import numpy as np
import pytest
from kernel_harness import operands, run_kernel

from quantize.datapath import Datapath
from quantize.fixed import INT32_MAX, INT32_MIN, peak, softmax
from quantize.mos6502.layers import Linear, Weights
from quantize.mos6502.operands import Vector
from quantize.tensor import Tensor, output_count

LINEAR = '% from "linear.asm" import linear\n{{ linear(layer) }}'


def check_linear(values, matrix, bias, routes=None, narrow=None):
    """Run a layer on `values` [case, batch, in]. Returns what it should give, and did.

    Given `narrow`, the layer is told its inputs' range, and must choose that kernel or the other.
    """
    path = Datapath()
    if routes is None:
        expected, usage = path.store(path.linear(values, matrix) + bias)
    else:
        expected, usage = path.store(path.routed_linear(values, matrix, routes) + bias[routes])
    source, target = Vector.holding("source", values), Vector.holding("target", expected)
    inputs = {source: values} | ({} if routes is None else {Vector("routes", routes.shape[1], 1): routes})
    parts = bias.astype("<i2"), matrix.exponents.astype("i1"), matrix.codes.astype(f"<i{matrix.bits // 8}")
    weights = Weights.of_tensor(matrix, f"data+{3 * bias.size}", f"data+{2 * bias.size}")
    layer = Linear(
        source=source, target=target, weights=weights, usage=usage, bias="data", routes=[*inputs][-1]
    )
    if narrow is not None:
        layer = replace(layer, input_peak=peak(values))
        assert layer.narrow == narrow
    [found] = run_kernel(LINEAR, inputs, [target], b"".join(part.tobytes() for part in parts), layer=layer)
    np.testing.assert_array_equal(found.reshape(expected.shape), expected)
    return expected


def random_layer(generator, shape, code_bits, exponents, bias_bits=16):
    count = output_count(shape)
    codes = generator.permutation(operands(generator, (3 + math.prod(shape),), code_bits))[3:].reshape(shape)
    matrix = Tensor(codes, generator.integers(*exponents, count, endpoint=True), code_bits)
    return matrix, generator.permutation(operands(generator, (count + 3,), bias_bits))[3:]


def check_every_input_form(generator, matrix, bias, batches, value_bits, narrow=None):
    shape = matrix.shape
    if len(shape) == 2:
        check_linear(operands(generator, (25, batches, shape[1]), value_bits), matrix, bias, narrow=narrow)
        return
    routes = generator.integers(shape[0], size=(12, batches))
    for rows in {1, batches}:  # every slot reads the same inputs, or each its own
        values = operands(generator, (12, rows, shape[1]), value_bits)
        check_linear(values, matrix, bias.reshape(shape[0], -1), routes, narrow)


@pytest.mark.parametrize(
    ("shape", "batches", "code_bits", "value_bits", "exponents"),
    [
        ((1, 1), 1, 8, 16, (-8, -8)),
        ((8, 16), 1, 8, 16, (-10, -4)),
        ((5, 3), 9, 16, 16, (-18, -12)),
        ((3, 144), 1, 16, 16, (-20, -15)),  # a row is longer than an index register reaches
        ((16, 4), 1, 16, 24, (-30, 0)),
        ((4, 5), 2, 8, 32, (-30, -20)),
        ((4, 8, 4), 2, 8, 16, (-9, -5)),
        ((4, 8, 4), 3, 16, 24, (-17, -13)),
        ((1, 3, 2), 1, 16, 16, (-15, -14)),
        ((16, 16, 16), 2, 16, 16, (-16, -15)),
    ],
)
def test_linear_layers(generator, shape, batches, code_bits, value_bits, exponents):
    matrix, bias = random_layer(generator, shape, code_bits, exponents)
    check_every_input_form(generator, matrix, bias, batches, value_bits)


@pytest.mark.parametrize("bits", [8, 16])
def test_exact_halves_round_away_from_zero_at_every_exponent(bits):
    exponents = -np.array([1, 2, 7, 8, 9, 15, 16, 17, 23, 24, 25, 30])
    halves = 1 << -exponents - 1
    values = np.concatenate([sign * (halves + step) for sign in (1, -1) for step in (-1, 0, 1)])
    matrix = Tensor(np.ones((12, 1), int), exponents, bits)
    results = check_linear(values[:, None, None], matrix, np.zeros(12, int)).reshape(6, 12, 12)
    assert [set(np.diag(block)) for block in results] == [{0}, {1}, {1}, {0}, {-1}, {-1}]


def test_linear_layers_saturate_after_the_bias(generator):
    values = operands(generator, (80, 1, 2), 32)
    matrix = Tensor([[1, 0], [-32768, 32767], [1, 1], [3, -1]], [0, 7, -1, 2])
    results = check_linear(values, matrix, np.array([-5, 32767, 1, -32768]))
    assert (results.min(), results.max()) == (INT32_MIN, INT32_MAX)


@pytest.mark.parametrize(("rows", "items", "lanes", "width"), [(9, 9, 8, 2), (1, 2, 8, 3), (1, 16, 16, 4)])
def test_mixing_by_probabilities(generator, rows, items, lanes, width):
    shares = softmax(operands(generator, (12, rows, items), 16))
    values, path = operands(generator, (12, items, lanes), 8 * width), Datapath()
    expected, usage = path.store(path.mix(shares, values))
    source, mixed = Vector("shares", rows * items, 2, signed=False), Vector("values", items * lanes, width)
    target = Vector.holding("target", expected)
    layer = Linear(source=source, target=target, weights=Weights.of_values(mixed, items), usage=usage)
    [found] = run_kernel(LINEAR, {source: shares, mixed: values}, [target], layer=layer)
    np.testing.assert_array_equal(found.reshape(expected.shape), expected)


@pytest.mark.parametrize(("lanes", "width"), [(1, 2), (8, 2), (8, 3), (16, 4)])
def test_blending_two_rows(generator, lanes, width):
    scores = -np.sort(-operands(generator, (60, 1, 2), 16))
    scores[::3] = 0  # even shares give exact halves
    shares, values = softmax(scores), operands(generator, (60, 2, lanes), 8 * width)
    values[3, 0], values[3, 1] = values[0, 0], values[1, 0]  # the widest gap
    inputs = {Vector("shares", 2, 2, signed=False): shares, Vector("values", 2 * lanes, width): values}
    source = '% from "blend.asm" import blend\n{{ blend(target_, shares_, values_) }}'
    [found] = run_kernel(source, inputs, [Vector("target", lanes, width)])
    np.testing.assert_array_equal(found, Datapath().mix(shares, values)[:, 0])


def test_the_narrow_kernel_on_every_weight_and_every_digit():
    digits = np.arange(256)
    values = np.append(np.clip(256 * (digits - 128) + digits, -32640, 32640), [-128, -127, 0, 128, 129])
    for half in np.arange(-128, 128).reshape(2, 8, 1, 16):  # a stack of 8 columns
        matrix, routes = Tensor(half, np.full(128, -8), 8), np.arange(len(values))[:, None] % 8
        check_linear(values[:, None, None], matrix, np.zeros((8, 16), int), routes, narrow=True)


@pytest.mark.parametrize(
    ("shape", "batches", "value_bits", "highest"),
    [
        ((1, 1), 1, 8, -1),
        ((16, 64), 1, 12, -7),
        ((9, 8), 1, 14, -7),
        ((4, 8, 8), 3, 10, -4),
        ((2, 1, 3), 2, 9, -2),
        ((1, 5, 3), 1, 11, -6),  # a stack of one still lies [in, out]
    ],
)
def test_narrow_layers(generator, shape, batches, value_bits, highest):
    matrix, bias = random_layer(generator, shape, 8, (-8, highest), bias_bits=13)
    check_every_input_form(generator, matrix, bias, batches, value_bits, narrow=True)


def test_the_narrow_kernel_rounds_halves_away_from_zero():
    matrix = Tensor(np.ones((8, 1), int), np.arange(-8, 0), 8)
    check_linear(np.arange(-130, 131)[:, None, None], matrix, np.full(8, -3), narrow=True)


@pytest.mark.parametrize(
    ("shape", "value", "code", "exponent"),
    [
        ((1, 1), 32641, 1, -8),
        ((1, 1), 9, 1, -9),
        ((1, 1), 9, 1, 0),
        ((1, 1), 32640, 127, -6),
        ((1, 200), 9, 1, -8),
    ],
)
def test_layers_just_past_the_narrow_kernel_take_the_wide_one(shape, value, code, exponent):
    matrix = Tensor(np.full(shape, code), [exponent], 8)
    check_linear(np.full((1, 1, shape[1]), value), matrix, np.zeros(1, int), narrow=False)
