"""Whole engines on two emulators, against the host evaluator."""

from dataclasses import replace

import numpy as np
import pytest
from py65.devices.mpu6502 import MPU
from sim65 import Sim65
from tictacmoe_support import LARGEST, random_model, with_tensor

from gramrun.errors import UserError
from tictacmoe.architecture import MATRICES
from tictacmoe.c64.check import (
    Emulated,
    check_refusals,
    compare,
    sample_rows,
    telling_rows,
    unplayable_boards,
)
from tictacmoe.c64.engine import FOLDED_STAGES, build_engine
from tictacmoe.edits import WeightEdit
from tictacmoe.game import domain
from tictacmoe.loading import load_model
from tictacmoe.wrapper import NO_MOVE, play


@pytest.fixture(scope="module")
def engine():
    return build_engine(load_model())


@pytest.fixture(scope="module")
def reference(shared_data):
    return build_engine(load_model(shared_data / "tictacmoe/reference-model.json"))


def test_the_shipped_model_is_exact_and_within_its_cycle_budget(engine):
    totals = compare(engine, sample_rows(engine, 150, seed=1)).totals
    assert totals.mean() <= 100_000
    assert totals.max() <= 130_000


def test_the_reference_model_is_exact_and_within_its_cycle_budget(reference):
    totals = compare(reference, sample_rows(reference, 200, seed=0)[::12]).totals
    assert totals.mean() <= 1_000_000
    assert totals.max() <= 1_200_000
    assert set(reference.trace) - set(reference.stages) == set(FOLDED_STAGES)


@pytest.mark.parametrize(
    "options",
    [
        {"lanes": 2, "experts": 1, "hidden": 1, "top_k": 1, "table_width": 1},
        {"lanes": 5, "experts": 3, "hidden": 7, "top_k": 3, "table_width": 9, "int8": MATRICES},
        {"lanes": 12, "experts": 6, "hidden": 2, "top_k": 1, "spread": 3.5, "int8": ("expert_w1",)},
        {"spread": 0.001},
        {"lanes": 16, "experts": 2, "hidden": 8, "table_width": 40, "int8": MATRICES},
        {**LARGEST, "table_width": 64},
        {"front_end": "attention", "lanes": 3, "experts": 2, "int8": MATRICES, "spread": 3},
        {**LARGEST, "front_end": "attention", "experts": 8, "top_k": 3},
    ],
    ids=lambda options: "-".join(str(value) for key, value in options.items() if key != "int8"),
)
def test_random_packets_of_other_shapes(options):
    engine = build_engine(random_model(**options))
    rows = telling_rows(engine)[-3 if options.get("lanes") == 16 else -12 :]
    assert compare(engine, rows).rows.tolist() == rows


@pytest.mark.parametrize(
    ("front_end", "loud", "saturated"),
    [
        ("table", ("expert_w1", "expert_w2", "output.weight"), ("expert_outputs", "merged", "logits")),
        ("attention", ("value.weight", "projection.weight"), ("projected", "attention_residual")),
    ],
)
def test_saturated_stages(front_end, loud, saturated):
    model = random_model(front_end=front_end, lanes=3, table_width=4)
    for name in loud:
        model = with_tensor(model, name, exponent=3)
    if front_end == "attention":
        model = with_tensor(model, "readout.weight", exponent=-30)  # or the norm would pass 64 bits
    engine = build_engine(model)
    assert all(engine.trace.usage[stage].clamps for stage in saturated)
    compare(engine, telling_rows(engine)[-14:])


def test_tied_experts_and_an_empty_set():
    model = with_tensor(with_tensor(random_model(), "router.weight", 0), "router.bias", 5)
    model = with_tensor(with_tensor(model, "output.weight", 0), "output.bias", -1)
    assert compare(build_engine(model), [0, 77]).moves.tolist() == [NO_MOVE, NO_MOVE]


def test_every_illegal_or_finished_board_is_refused(engine):
    boards = unplayable_boards(seed=0)
    assert len(boards) == 3**9 - 4520
    check_refusals(engine, boards)


@pytest.mark.parametrize("byte", [3, 4, 128, 255])
def test_a_byte_that_is_no_mark_is_refused_and_clears_the_last_answer(engine, byte):
    emulated = Emulated(engine)
    for square in range(9):
        emulated.play(bytes(9))
        emulated.play([byte * (square == other) for other in range(9)])
        results = emulated.results()
        assert emulated.move == NO_MOVE
        assert not results["published logits"].any() and not results["accepted squares"].any()


def test_every_tensor_is_read_from_the_packet_in_ram(engine):
    emulated, packet = Emulated(engine), engine.model.to_packet()
    board = domain().boards[100]
    expert = int(engine.trace["routes"][100, 0])
    before = play(engine.model, board).logits[0]
    for name, tensor in engine.model.tensors.items():
        first = {"table.weight": int(board[0]), "router.weight": expert, "router.bias": expert}
        index = (expert if name.startswith("expert") else first.get(name, 0), 1, 1)[: len(tensor.shape)]
        at = packet.locate(name, index)
        code = at.code - (1 if at.code > 0 else -1) * (20 if at.size == 1 else 400)
        original = emulated.machine.read(at.address, at.size)
        emulated.machine.write(at.address, code.to_bytes(at.size, "little", signed=True))
        emulated.play(board)
        emulated.machine.write(at.address, original)
        after = play(engine.model, board, [WeightEdit(name, index, code)]).logits[0]
        assert (after != before).any(), name
        np.testing.assert_array_equal(emulated.results()["published logits"], after, name)


def test_a_call_keeps_to_its_memory_map_and_to_documented_opcodes(engine):
    emulated = Emulated(engine)
    processor, memory = emulated.machine.processor, emulated.machine.memory
    blocks = {block.name: range(block.start, block.end) for block in engine.image.blocks}
    emulated.machine.write(0, bytes(256))  # a caller may use zero page between calls
    processor.p |= processor.DECIMAL
    before, visited, step = list(memory), set(), processor.step
    processor.step = lambda: (visited.add(processor.pc), step())
    emulated.play(domain().raw_boards[1234])
    assert emulated.move == play(engine.model, domain().raw_boards[1234]).moves[0]
    changed = set(np.flatnonzero(np.array(before) != memory).tolist())
    assert changed <= {*blocks["zero page"], *blocks["variables"], *range(0x1FC, 0x200)}
    assert visited <= {*blocks["code"], *blocks["kernels"]}
    assert "???" not in {MPU.disassemble[memory[address]][0] for address in visited}


def test_the_first_stage_that_differs_is_named(engine):
    other = with_tensor(engine.model, "expert_b1", engine.model.tensors["expert_b1"].codes + 1)
    with pytest.raises(UserError, match="000000000: the first stage that differs is expert_hidden_pre"):
        compare(replace(engine, image=build_engine(other).image), [0])
    with pytest.raises(UserError, match="the engine chose square"):
        check_refusals(engine, domain().raw_boards[:1])


def test_telling_boards_pair_every_expert_with_every_symmetry(engine):
    game, rows = domain(), telling_rows(engine)
    pairs = {(e, game.raw_symmetries[row]) for row in rows for e in engine.trace["routes"][game.raw_ids[row]]}
    assert len(pairs) == 4 * 8
    assert sorted(sample_rows(engine, None, seed=0)) == list(range(4520))


@pytest.mark.parametrize("address", [0x1000, 0x7F81, 0xC700])
def test_the_packet_may_lie_anywhere_in_the_room(address):
    engine = build_engine(load_model(), address)
    assert Emulated(engine).machine.read(address, 4) == b"Q11P"
    compare(engine, [5, 3000])


def test_with_no_room_for_the_multiples_a_slower_engine_is_built(engine, monkeypatch):
    monkeypatch.setattr("tictacmoe.c64.engine.ROOM", range(0x1000, 0x6000))
    compact = build_engine(engine.model)
    assert "multiples_low_table" in engine.image.labels.keys() - compact.image.labels.keys()
    assert (compare(compact, [0, 4000]).totals > compare(engine, [0, 4000]).totals).all()


def test_what_does_not_fit_is_refused_with_the_byte_counts():
    model = random_model(front_end="attention", spread=3, **LARGEST)
    with pytest.raises(UserError, match=rf"49,152 bytes must hold {model.to_packet().size:,} of packet, \d"):
        build_engine(model)
    with pytest.raises(UserError, match=r"must lie within \$1000 to \$CFFF"):
        build_engine(load_model(), 0x0800)


@pytest.mark.parametrize("which", ["engine", "reference"])
def test_sim65_agrees_on_every_byte_and_cycle(which, request, tmp_path):
    engine = request.getfixturevalue(which)
    second, first = Sim65(engine, tmp_path), Emulated(engine)
    processor, step, miscounts = first.machine.processor, first.machine.processor.step, []

    def step_and_note_branches():
        # A taken branch costs one more cycle if it lands outside the next instruction's page. sim65 2.18
        # tests the page of the branch itself.
        address, cycles = processor.pc, processor.processorCycles
        step()
        if processor.memory[address] % 32 == 16 and processor.processorCycles - cycles > 2:
            page = processor.pc >> 8
            miscounts.append((address >> 8 != page) - (address + 2 >> 8 != page))

    processor.step = step_and_note_branches
    for board in domain().raw_boards[:: 300 if which == "engine" else 2000]:
        miscounts.clear()
        cycles, second_cycles = first.play(board).sum(), second.play(board).sum()
        assert second.dump == first.machine.read(second.variables.start, second.variables.size)
        assert second_cycles - cycles in {0, sum(miscounts)}
