from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tictacmoe_support import random_model, with_tensor

from gramrun.errors import UserError
from tictacmoe.edits import scale
from tictacmoe.evaluator import run
from tictacmoe.game import domain
from tictacmoe.studies import Lab, Unit, centred, expand
from tictacmoe.studies.expansion import CLAMPS

BOARDS = domain().boards[::60]


@settings(max_examples=30)
@given(
    seed=st.integers(0, 99),
    lanes=st.integers(2, 5),
    hidden=st.integers(1, 3),
    top_k=st.integers(1, 3),
    exponents=st.tuples(st.integers(-30, 7), st.integers(-30, 7)),
)
def test_parts_add_up_at_any_shape_and_exponent(seed, lanes, hidden, top_k, exponents):
    model = random_model(seed, lanes=lanes, experts=3, hidden=hidden, top_k=top_k)
    for name, exponent in zip(("expert_w2", "output.weight"), exponents, strict=True):
        model = with_tensor(model, name, exponent=exponent)
    trace = run(model, BOARDS)
    expansion = expand(model, trace)
    assert (sum(expansion.parts.values()) == trace["logits"].astype(object) * expansion.denominator).all()

    outgoing, head = model.tensors["expert_w2"].dequantize(), model.tensors["output.weight"].dequantize()
    for (slot, unit, lane, square), term in np.ndenumerate(expansion.terms(3)):
        gated = Fraction(int(trace["expert_hidden"][3, slot, unit] * trace["gates"][3, slot]), 32768)
        weights = Fraction(outgoing[trace["routes"][3, slot], unit, lane]) * Fraction(head[square, lane])
        assert Fraction(term, expansion.denominator) == gated * weights


def test_each_clamp_has_its_own_term():
    plain = random_model(top_k=1, spread=2)
    assert not any(expand(plain, run(plain, BOARDS)).parts[name].any() for name in CLAMPS)
    saturated = with_tensor(with_tensor(plain, "expert_w2", exponent=7), "output.weight", exponent=0)
    assert all(expand(saturated, run(saturated, BOARDS)).parts[name].any() for name in CLAMPS)


def test_a_lesion_removes_the_units_support_up_to_the_residuals():
    lab, unit = Lab(random_model()), Unit(1, 2)
    effect = lab.run(unit.dose(0))
    residual_change = (
        expand(lab.model, effect.after).residual - lab.expansion.residual
    ) / lab.expansion.denominator
    support = lab.expansion.support(unit).filled(0)
    assert np.abs(support).max() > 100
    assert effect.shift == pytest.approx(residual_change.astype(float) - support, abs=1e-6)
    assert sum(lab.expansion.support(unit, lane) for lane in range(8)).filled(0) == pytest.approx(support)


@pytest.mark.parametrize("stage", ["expert_outputs", "merged", "logits"])
def test_logits_that_the_paths_do_not_explain_are_refused(stage):
    model = random_model()
    with pytest.raises(UserError, match="not the sum of their paths"):
        expand(model, run(model, BOARDS, [scale(stage, 1, 2)]))


def test_centring_ignores_a_general_lift_and_occupied_squares():
    values, empty = np.random.default_rng(0).normal(size=(627, 9)), domain().boards == 0
    disturbed = values + np.arange(627)[:, None] + 1000 * ~empty
    assert centred(disturbed)[empty] == pytest.approx(centred(values)[empty])
