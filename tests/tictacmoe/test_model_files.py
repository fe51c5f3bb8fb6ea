import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tictacmoe_support import random_model

from gramrun.errors import UserError
from quantize.packet import Packet
from tictacmoe.architecture import LIMITS
from tictacmoe.game import Selection
from tictacmoe.loading import MAX_FILE_BYTES, SHIPPED_PACKET, load_model
from tictacmoe.model import IntegerModel

LARGEST = {name: high for name, (_, high) in LIMITS.items()}
SMALLEST = {name: low for name, (low, _) in LIMITS.items()} | {"top_k": 1}
TEXT = random_model(**SMALLEST).to_json()


@pytest.mark.parametrize("front_end", ["table", "attention"])
@pytest.mark.parametrize("sizes", [SMALLEST, LARGEST])
@pytest.mark.parametrize("trained_on", [None, Selection((0, 2), (1, 8))])
def test_packet_and_json_round_trip(front_end, sizes, trained_on):
    model = replace(random_model(front_end=front_end, int8=["expert_w1"], **sizes), trained_on=trained_on)
    data = model.to_packet().to_bytes()
    parsed = IntegerModel.from_packet(Packet.from_bytes(data))
    assert parsed == model == IntegerModel.from_json(parsed.to_json())
    assert IntegerModel.from_json(parsed.to_json()).to_packet().to_bytes() == data


def test_the_shipped_packet_is_what_export_would_write():
    assert load_model().to_packet().to_bytes() == SHIPPED_PACKET.read_bytes()


def test_the_order_of_tensors_in_json_does_not_change_the_packet():
    reordered = json.dumps(json.loads(TEXT), sort_keys=True)
    assert (
        IntegerModel.from_json(reordered).to_packet().to_bytes()
        == IntegerModel.from_json(TEXT).to_packet().to_bytes()
    )


def changed(path, value):
    document = node = json.loads(TEXT)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 2, "upgrade"),
        (["architecture"], "lstm", "front end"),
        (["architecture"], "attention", "missing or unexpected"),
        (["top_k"], 2, "top_k must be"),
        (["trained_on"], {"folds": [3], "plies": [0]}, "folds must be"),
        (["tensors", "output.bias", "codes", 0], float("nan"), "output.bias: .*NaN"),
        (["tensors", "output.bias", "codes"], [1], "do not fill"),
        (["tensors", "output.bias", "exponents"], [-10], "must be Q11"),
        (["tensors", "output.weight", "exponents"], [-10], "needs 9 exponents"),
        (["tensors", "output.weight", "shape"], [18], "one per output"),
    ],
)
def test_a_bad_model_json_is_refused(tmp_path, path, value, message):
    (tmp_path / "model.json").write_text(changed(path, value))
    with pytest.raises(UserError, match=f"model.json: .*{message}"):
        load_model(tmp_path / "model.json")


FIELDS = [[key] for key in json.loads(TEXT)] + [
    ["tensors", "expert_w1", *key] for key in ([], ["shape"], ["bits"], ["codes"], ["exponents"])
]
JUNK = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=2), st.lists, max_leaves=4)


@settings(max_examples=300)
@given(st.sampled_from(FIELDS), JUNK)
def test_any_json_value_is_refused_or_gives_a_model_that_round_trips(path, value):
    try:
        model = IntegerModel.from_json(changed(path, value))
    except UserError:
        return
    assert IntegerModel.from_packet(model.to_packet()) == model


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.packet", SHIPPED_PACKET.read_bytes()[:-1], "truncated"),
        ("empty.packet", b"", "truncated"),
        ("cut.json", TEXT[:-9].encode(), "not valid JSON"),
        ("report.json", b"{}", "no 'tensors'"),
        ("notes.txt", b"hello", "not a checkpoint, a packet or JSON"),
        ("cut.ckpt", b"PK\3\4", "damaged"),
        ("other.packet", Packet("chess", {}).to_bytes(), "'chess' model"),
        ("huge.json", bytes(MAX_FILE_BYTES + 1), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        load_model(tmp_path / name)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"give a model\.ckpt"):
        load_model(tmp_path)
