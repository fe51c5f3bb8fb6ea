import json

import integer_oracle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tictacmoe_support import random_model, with_tensor

from gramrun.errors import UserError
from quantize.packet import Packet
from quantize.tensor import Tensor
from tictacmoe.architecture import LIMITS, MATRICES
from tictacmoe.edits import StageEdit, WeightEdit, patch, scale
from tictacmoe.evaluator import rerun, run
from tictacmoe.game import domain
from tictacmoe.loading import load_model
from tictacmoe.model import IntegerModel

SOME_BOARDS = domain().boards[::125]
MODEL = random_model()
BASELINE = run(MODEL)


def assert_matches_oracle(model, boards=SOME_BOARDS):
    trace, document = run(model, boards), json.loads(model.to_json())
    assert tuple(trace) == model.architecture.stages
    assert all(values.dtype == np.int64 for values in trace.values())
    for row, board in enumerate(boards.tolist()):
        assert {name: values[row].tolist() for name, values in trace.items()} == integer_oracle.forward(
            document, board
        )
    return trace


@st.composite
def packets(draw):
    sizes = {name: draw(st.integers(low, high)) for name, (low, high) in LIMITS.items()}
    model = random_model(
        draw(st.integers(0, 999)),
        front_end=draw(st.sampled_from(["table", "attention"])),
        top_k=draw(st.integers(1, sizes["experts"])),
        int8=draw(st.sets(st.sampled_from(MATRICES))),
        spread=draw(st.sampled_from([0.01, 0.5, 3])),
        **sizes,
    )
    return model.to_packet().to_bytes()


@given(packets())
def test_random_packets_of_any_shape(data):
    assert_matches_oracle(IntegerModel.from_packet(Packet.from_bytes(data)), SOME_BOARDS[::2])


def test_the_shipped_model_on_every_board():
    assert_matches_oracle(load_model(), domain().boards)


@pytest.mark.parametrize("front_end", ["table", "attention"])
def test_exact_halves_of_both_signs(front_end):
    """With exponent -1, every odd sum is an exact half."""
    model, generator = random_model(front_end=front_end), np.random.default_rng(0)
    for name in model.architecture.matrices:
        model = with_tensor(model, name, generator.integers(-1, 2, model.tensors[name].shape), exponent=-1)
    sums = assert_matches_oracle(model)["merged"] @ model.tensors["output.weight"].codes.T
    assert set(np.sign(sums[sums % 2 == 1])) == {-1, 1}


def test_tied_router_scores_go_to_the_lower_expert():
    model = with_tensor(random_model(top_k=3), "router.weight", 0)
    trace = assert_matches_oracle(with_tensor(model, "router.bias", [0, 5, 5, 5]))
    assert (trace["routes"] == [1, 2, 3]).all()
    assert (trace["gates"] == [10924, 10922, 10922]).all()


def test_an_expert_with_a_zero_gate_still_runs():
    model = with_tensor(
        with_tensor(MODEL, "router.weight", 0), "router.bias", [-30000, 30000, -20000, -30000]
    )
    trace = assert_matches_oracle(model)
    assert trace.by_expert("gates")[0].tolist() == [None, 32768, 0, None]
    assert trace["expert_outputs"][:, 1].any()


@pytest.mark.parametrize("exponent", [0, 7])
def test_saturation_follows_the_bias(exponent):
    model = MODEL
    for name in ("router.weight", "expert_w1", "expert_w2", "output.weight"):
        model = with_tensor(model, name, exponent=exponent)
    trace = assert_matches_oracle(model)
    for stage in ("expert_outputs", "logits"):
        assert (trace[stage].min(), trace[stage].max()) == (-(2**31), 2**31 - 1)
        assert trace.usage[stage].clamps == np.isin(trace[stage], [-(2**31), 2**31 - 1]).sum()


def test_a_saturated_lane_is_normalized_exactly():
    codes = np.zeros((8, 16), dtype=int)
    codes[3] = 32767
    trace = assert_matches_oracle(with_tensor(MODEL, "readout.weight", codes, exponent=7))
    assert trace.usage["readout_pre"].clamps > 0
    assert trace.usage["norm2_output"].accumulator_bits == 63


def test_what_would_pass_64_bits_is_refused_by_stage():
    model = random_model(front_end="attention")
    for name in ("query.weight", "key.weight"):
        model = with_tensor(model, name, exponent=7)
    with pytest.raises(UserError, match=r"attention_scores: .*64 bits"):
        run(model)


@pytest.mark.parametrize("front_end", ["table", "attention"])
def test_no_boards_give_empty_stages(front_end):
    assert run(random_model(front_end=front_end), np.empty((0, 9), dtype=int))["logits"].shape == (0, 9)


def test_an_expert_that_did_not_run_is_absent():
    hidden = BASELINE.by_expert("expert_hidden")
    assert np.array_equal(hidden.mask.all(axis=2), ~BASELINE.ran)
    assert hidden.count() == BASELINE["expert_hidden"].size
    assert hidden[9, BASELINE["routes"][9, 1]].tolist() == BASELINE["expert_hidden"][9, 1].tolist()


@pytest.mark.parametrize("edit", [scale("norm2_output", 1, 2, at=7), WeightEdit("output.weight", (0, 0), 0)])
def test_an_edit_lasts_for_one_call(edit):
    edited = run(MODEL, edits=[edit])
    assert np.array_equal(edited["readout_gelu"], BASELINE["readout_gelu"])
    assert not np.array_equal(edited["logits"], BASELINE["logits"])
    assert np.array_equal(run(MODEL)["logits"], BASELINE["logits"])


def assert_rerun_is_run(model, baseline, *edits):
    """Returns the stages that were not taken from the baseline."""
    found, wanted = rerun(model, baseline, edits), run(model, baseline.boards, edits)
    assert list(found) == list(wanted)
    assert all(np.array_equal(found[stage], wanted[stage]) for stage in wanted), edits
    assert (found.usage, found.reads) == (wanted.usage, wanted.reads)
    return [stage for stage in found if found[stage] is not baseline[stage]]


@pytest.mark.parametrize("front_end", ["table", "attention"])
def test_a_rerun_starts_at_the_first_stage_that_an_edit_changes(front_end):
    model = random_model(front_end=front_end)
    baseline, stages = run(model, SOME_BOARDS), list(model.architecture.stages)
    late = scale("logits", 2**31 - 1)  # it saturates, which the usage must count
    edits = [patch(stage, [3, 0]) if stage == "routes" else scale(stage, -1, at=1) for stage in stages]
    edits += [WeightEdit(name, ..., 77) for name in model.tensors]
    assert assert_rerun_is_run(model, baseline) == []
    for edit in edits:
        edited = run(model, SOME_BOARDS, [edit])
        first = next(i for i, stage in enumerate(stages) if (edited[stage] != baseline[stage]).any())
        assert assert_rerun_is_run(model, baseline, edit) == stages[first:]
        assert assert_rerun_is_run(model, baseline, late, edit) == stages[first:]


def test_a_rerun_takes_weight_and_stage_edits_together():
    lesion = scale("expert_hidden", 0, at=2, expert=int(BASELINE["routes"][0, 0]))
    for tensor, first in (("router.bias", "router_scores"), ("output.bias", "expert_hidden")):
        assert assert_rerun_is_run(MODEL, BASELINE, lesion, WeightEdit(tensor, 0, 9999))[0] == first


def test_patching_every_stage_with_itself_changes_nothing():
    edits = [patch(stage, values) for stage, values in BASELINE.items()]
    edits.append(patch("expert_hidden", BASELINE.by_expert("expert_hidden")[:, 1], expert=1))
    assert all(np.array_equal(values, BASELINE[stage]) for stage, values in run(MODEL, edits=edits).items())


def test_a_lesion_follows_its_expert_across_slots_and_equals_cutting_its_weights():
    expert = next(e for e in range(4) if (BASELINE["routes"] == e).any(axis=0).all())
    lesioned = run(MODEL, edits=[scale("expert_hidden", 0, at=2, expert=expert)])
    cut = run(MODEL, edits=[WeightEdit("expert_w2", (expert, 2), 0)])
    assert np.array_equal(lesioned["logits"], cut["logits"])
    changed = (lesioned["logits"] != BASELINE["logits"]).any(axis=1)
    assert changed.any() and not changed[~BASELINE.ran[:, expert]].any()


def test_masked_values_are_not_patched_and_edits_saturate():
    values = np.ma.masked_array([2**40, 0], mask=[False, True])
    trace = run(MODEL, domain().boards[:2], [patch("logits", values, at=0)])
    assert trace["logits"][:, 0].tolist() == [2**31 - 1, BASELINE["logits"][1, 0]]
    assert trace.usage["logits"].clamps == 1


def test_forced_routes_run_those_experts():
    assert (run(MODEL, edits=[patch("routes", [3, 0])]).ran == [True, False, False, True]).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (scale("attended", 0), "no stage 'attended'"),
        (scale("merged", 0, expert=1), "belongs to no expert"),
        (scale("gates", 0, expert=4), "no expert 4"),
        (scale("merged", 0, at=8), "outside one board's shape"),
        (StageEdit("merged", lambda values: values / 2), "whole numbers"),
        (patch("merged", [1, 2, 3]), "gives shape"),
        (patch("routes", [1, 1]), "distinct experts"),
        (patch("routes", [-1, 1]), "distinct experts"),
        (WeightEdit("nothing", 0, 0), "no tensor"),
        (WeightEdit("output.bias", 9, 0), "no weight"),
        (WeightEdit("output.bias", 0, 40000), "32767"),
        (WeightEdit("output.bias", 0, [1, 2]), "do not fit"),
    ],
)
def test_bad_edits_are_refused(edit, message):
    with pytest.raises(UserError, match=message):
        run(MODEL, edits=[edit])


def test_results_and_weights_cannot_be_changed_in_place():
    for array in (BASELINE["logits"], MODEL.tensors["output.bias"].codes, domain().boards):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(TypeError):
        MODEL.tensors["output.bias"] = Tensor([0], [-11])
