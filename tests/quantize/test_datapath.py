import numpy as np
import pytest

from quantize.datapath import Datapath, Usage
from quantize.errors import QuantizeError
from quantize.tensor import Tensor

MOST, LEAST = 2**31 - 1, -(2**31)


def test_each_row_divides_or_multiplies_by_its_own_exponent():
    matrix = Tensor([[1], [1], [1]], [-1, 0, 3])
    assert Datapath().linear(np.array([[5], [-5]]), matrix).tolist() == [[3, 5, 40], [-3, -5, -40]]


def test_store_saturates_and_reports_on_one_stage_at_a_time():
    path = Datapath()
    values, usage = path.store(path.linear(np.array([[MOST], [LEAST], [1]]), Tensor([[4]], [-1])))
    assert values.ravel().tolist() == [MOST, LEAST, 2]
    assert usage == Usage(accumulator_bits=34, clamps=2)
    assert path.store(values)[1] == Usage(accumulator_bits=0, clamps=0)


def test_a_sum_is_refused_only_if_it_really_passes_64_bits():
    weights = np.array([[[MOST] * 4]])
    assert Datapath().mix(weights, np.array([[[MOST], [MOST], [-MOST], [-MOST]]])).item() == 0
    with pytest.raises(QuantizeError, match="64 bits"):
        Datapath().mix(weights, np.array([[[MOST]] * 4]))
