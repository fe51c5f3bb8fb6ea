"""Every published number of Falken-9 (lewismoten/falken-9, Apache-2.0), from its reconstructed weights."""

import json

import numpy as np
import pytest

from tictacmoe.audit import audit_canonical, audit_raw
from tictacmoe.edits import WeightEdit, scale
from tictacmoe.evaluator import run
from tictacmoe.game import domain
from tictacmoe.labels import board_classes, square_labels
from tictacmoe.loading import load_model


@pytest.fixture
def model(shared_data):
    return load_model(shared_data / "tictacmoe/reference-model.json")


@pytest.fixture
def published(shared_data):
    return json.loads((shared_data / "tictacmoe/reference-vectors.json").read_text())


def test_stage_vectors(model, published):
    trace = run(model)
    assert list(trace) == list(published["boards"][0]["stages"])
    for case in published["boards"]:
        assert domain().boards[case["id"]].tolist() == case["board"]
        assert {stage: trace[stage][case["id"]].tolist() for stage in case["stages"]} == case["stages"]


def test_labelled_boards(published):
    game = domain()
    for case in published["cases"]:
        row = case["id"]
        assert case == {
            "id": row,
            "board": game.boards[row].tolist(),
            "fold": game.folds[row],
            "labels": {name: np.flatnonzero(mask[row]).tolist() for name, mask in square_labels().items()},
            "optimal_set": np.flatnonzero(game.optimal[row]).tolist(),
        }


def test_lesions(model, published):
    for case in published["lesions"]:
        edits = {
            "baseline": [],
            "unit_zero": [scale("expert_hidden", 0, at=case["unit"], expert=case["expert"])],
            "lane_weight_zero": [WeightEdit("expert_w2", (case["expert"], case["unit"], case["lane"]), 0)],
        }
        for name, edit in edits.items():
            assert run(model, edits=edit)["logits"][case["id"], case["square"]] == case[name]


def test_whole_domain(model, published):
    game, trace = domain(), run(model)
    halved = run(model, edits=[scale("norm2_output", 1, 2, at=7)])
    labels = {name: mask for name, mask in square_labels().items() if name != "neutral"}
    assert published["whole_domain"] == {
        "fold": "".join(map(str, game.folds)),
        "routes": " ".join(f"{first}{second}" for first, second in trace["routes"]),
        "route_usage": trace.ran.sum(axis=0).tolist(),
        "zero_gates": (trace["gates"] == 0).sum(),
        "occupied_nonnegative": ((game.boards != 0) & (trace["logits"] >= 0)).sum(),
        "empty_squares": (game.boards == 0).sum(),
        "halve_norm2_7": {
            "bad_canonical": audit_canonical(halved["logits"]).bad_moves.sum(),
            "bad_raw": audit_raw(halved["logits"]).bad_moves.sum(),
            "route_order_changes": (halved["routes"] != trace["routes"]).any(axis=1).sum(),
            "route_membership_changes": (halved.ran != trace.ran).any(axis=1).sum(),
            "gate_changes": (halved["gates"] != trace["gates"]).any(axis=1).sum(),
        },
        "label_squares_by_fold": {
            name: [mask[game.folds == fold].sum() for fold in range(3)] for name, mask in labels.items()
        },
        "class_canonical_raw": {
            name: [mask.sum(), mask[game.raw_ids].sum()] for name, mask in board_classes().items()
        },
        "stage_max_abs": {stage: np.abs(values).max() for stage, values in trace.items()},
    }


def test_it_plays_perfectly_with_1405_parameters(model):
    assert not audit_raw(run(model)["logits"]).set_errors.any()
    assert model.architecture.parameter_count == 1405
