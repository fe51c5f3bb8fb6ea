import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from quantize.errors import QuantizeError
from quantize.tensor import MIN_EXPONENT, Tensor, quantize_matrix, quantize_q11

MATRICES = arrays(np.float64, array_shapes(min_dims=2, max_dims=3), elements=st.floats(-1000, 1000))


@given(MATRICES, st.sampled_from([8, 16]))
def test_each_output_is_as_precise_as_its_width_allows(weights, bits):
    tensor = quantize_matrix(weights, bits)
    assert (np.abs(tensor.dequantize() - weights) <= 2.0 ** (tensor.code_exponents - 1)).all()
    fills_the_top_bit = np.abs(tensor.codes).max(axis=1).ravel() >= 2 ** (bits - 2)
    vanishing = (tensor.exponents == MIN_EXPONENT) | ~weights.any(axis=1).ravel()
    assert (fills_the_top_bit | vanishing).all()


def test_a_weight_that_would_round_past_the_last_code_takes_the_next_exponent():
    tensor = quantize_matrix([[127.49], [127.5], [-127.5]], bits=8)
    assert tensor.exponents.tolist() == [0, 1, 1]
    assert tensor.codes.ravel().tolist() == [127, 64, -64]


def test_a_row_of_zeros_never_multiplies():
    assert quantize_matrix([[0.0, 0.0]]).exponents[0] < 0


def test_q11_rounds_halves_away_from_zero():
    units = np.array([0.5, -0.5, 2.5, -2.5, np.nextafter(0.5, 0), -32768, 32767])
    assert quantize_q11(units / 2048).codes.tolist() == [1, -1, 3, -3, 0, -32768, 32767]


@pytest.mark.parametrize(
    ("quantize", "weight", "message"),
    [
        (quantize_q11, np.nan, "NaN"),
        (quantize_matrix, np.nan, "NaN"),
        (quantize_matrix, -np.inf, "infinite"),
        (quantize_q11, 16.0, "outside Q11"),
        (quantize_matrix, 1e9, "too large"),
    ],
)
def test_weights_that_cannot_be_stored_are_refused(quantize, weight, message):
    with pytest.raises(QuantizeError, match=message):
        quantize([[1.0, weight]])


@pytest.mark.parametrize(
    ("codes", "exponents", "bits", "message"),
    [
        ([128], [0], 8, "-128 to 127"),
        ([1.5], [0], 16, "whole numbers"),
        ([2**70], [0], 16, "whole numbers"),
        ([1], [8], 16, "-30 to 7"),
        ([[1], [2], [3]], [0, 0], 16, "one per output"),
        ([1], [0], 4, "8 or 16"),
    ],
)
def test_bad_tensors_are_refused(codes, exponents, bits, message):
    with pytest.raises(QuantizeError, match=message):
        Tensor(codes, exponents, bits)
