import math

import integer_oracle as oracle
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from quantize import fixed

WIDE = st.integers(-(2**62), 2**62)


@pytest.mark.parametrize(("numerator", "rounded"), [(1, 0), (2, 1), (3, 1), (5, 1), (6, 2), (10, 3)])
def test_halves_round_away_from_zero(numerator, rounded):
    quarters = np.array([numerator, -numerator])
    assert fixed.round_div(quarters, 4).tolist() == [rounded, -rounded]
    assert fixed.round_shift(quarters, 2).tolist() == [rounded, -rounded]


@given(WIDE, st.integers(1, 2**32), st.integers(1, 30))
def test_rounding_matches_unbounded_integers(value, denominator, bits):
    assert fixed.round_div(np.array([value]), denominator)[0] == oracle.divide(value, denominator)
    assert fixed.round_shift(np.array([value]), bits)[0] == oracle.divide(value, 2**bits)


@given(st.integers(1, math.isqrt(2**63 - 2)))
def test_isqrt_on_both_sides_of_a_square(root):
    values = [0, root**2 - 1, root**2, root**2 + 1, 2**63 - 1]
    assert fixed.isqrt(np.array(values)).tolist() == [math.isqrt(value) for value in values]
    assert fixed.isqrt(np.array([root**2]))[0] == root


@pytest.mark.parametrize(
    ("value", "bits"), [(0, 1), (127, 8), (128, 9), (-128, 8), (-129, 9), (-(2**63), 64)]
)
def test_signed_bits(value, bits):
    assert fixed.signed_bits(np.array([value])) == bits


def test_knots_match_torch_and_none_is_close_to_a_tie():
    steps = torch.arange(513, dtype=torch.float64) / 32
    for knots, exact in [
        (fixed.exp_knots(), 32768 * torch.exp(-steps)),
        (fixed.gelu_knots(), 2048 * torch.nn.functional.gelu(steps - 8)),
    ]:
        assert np.abs(knots - exact.numpy()).max() < 0.5 - 1e-6


def test_gelu_at_every_input_of_the_table_and_beyond():
    inputs = [-(2**31), *range(-16500, 16500), 2**31 - 1]
    assert fixed.gelu(np.array(inputs)).tolist() == oracle.gelu(inputs)


def test_the_whole_blend_is_rounded_not_the_increment():
    knots = np.zeros(513, dtype=np.int64)
    knots[:2] = 10, 9
    assert fixed.interpolate(knots, np.array([32]))[0] == 10  # 9.5; rounding the increment -0.5 would give 9


@given(
    st.lists(st.integers(-40000, 40000) | st.sampled_from([0, -(2**31), 2**31 - 1]), min_size=1, max_size=16)
)
def test_softmax_sums_to_one(scores):
    shares = fixed.softmax(np.array(scores))
    assert shares.sum() == 32768
    assert shares.tolist() == oracle.softmax(scores)


def test_the_first_of_tied_best_scores_takes_the_shortfall():
    assert fixed.softmax(np.array([-99999, 7, 7, 7])).tolist() == [0, 10924, 10922, 10922]


def test_attention_scale():
    assert fixed.inverse_sqrt(8) == 11585
    assert all(abs(fixed.inverse_sqrt(n) - 32768 / math.sqrt(n)) < 0.5 for n in range(1, 65))
