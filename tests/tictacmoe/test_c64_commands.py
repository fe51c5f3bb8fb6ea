"""`export_c64.py` and `job=c64`, as a user runs them."""

import csv
import json
import shutil
import struct
from dataclasses import replace

import pytest
from py65.devices.mpu6502 import MPU
from support import run as run_command
from tictacmoe_support import folder_contents, with_tensor

from gramrun.errors import UserError
from tictacmoe.c64 import targets
from tictacmoe.c64.engine import build_engine
from tictacmoe.game import domain
from tictacmoe.loading import load_model
from tictacmoe.wrapper import NO_MOVE, play


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    run_command("export_c64", f"out={out}")
    return out


@pytest.fixture
def earlier(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "out")


def test_a_caller_needs_only_engine_prg_and_engine_json(exported):
    at, prg = json.loads((exported / "engine.json").read_text()), (exported / "engine.prg").read_bytes()
    processor, start = MPU(), int.from_bytes(prg[:2], "little")
    memory = processor.memory
    memory[start : start + len(prg) - 2] = prg[2:]

    def call(address):
        memory[0x200:0x203], processor.pc = [0x20, address % 256, address // 256], 0x200  # JSR
        while processor.pc != 0x203:
            processor.step()

    call(at["init"])
    for board in domain().raw_boards[::700]:
        memory[at["board"] : at["board"] + 9] = board.tolist()
        call(at["entry"])
        decision = play(load_model(), board)
        assert memory[at["move"]] == decision.moves[0]
        assert list(struct.unpack_from("<9i", bytes(memory), at["logits"])) == decision.logits[0].tolist()
    memory[at["board"] : at["board"] + 9] = [1, 1, 1, 2, 2, 0, 0, 0, 0]
    call(at["entry"])
    assert memory[at["move"]] == NO_MOVE

    packet = next(block for block in at["memory"] if block["name"] == "packet")
    assert bytes(memory[packet["start"] :][: packet["size"]]) == (exported / "model.packet").read_bytes()
    assert not any(block["under_rom"] for block in at["memory"])


def test_export_checks_every_expert_and_symmetry(exported):
    check = json.loads((exported / "report.json").read_text())["results"]["c64"]["check"]
    assert check["boards"] >= 128
    assert (check["experts"], check["symmetries"]) == (list(range(4)), list(range(8)))


def test_the_disk_holds_the_game(exported):
    """Read as a 1541 does: the directory starts at track 18, sector 1, and each sector names the next."""
    pytest.importorskip("d64", reason="needs the d64 extra")
    disk = (exported / "game.d64").read_bytes()
    sizes = [21] * 17 + [19] * 7 + [18] * 6 + [17] * 5
    assert len(disk) == 256 * sum(sizes)

    def read_sector(track, sector):
        return disk[256 * (sum(sizes[: track - 1]) + sector) :][:256]

    entry = read_sector(18, 1)
    assert (entry[2], entry[5:21].rstrip(b"\xa0")) == (0x82, b"GAME")  # a closed PRG file
    content, (track, sector) = b"", entry[3:5]
    while track:
        data = read_sector(track, sector)
        track, sector = data[:2]
        content += data[2 : 256 if track else sector + 1]
    assert content == (exported / "game.prg").read_bytes()


def test_without_its_extra_the_disk_is_skipped_and_no_stale_one_stays(earlier, monkeypatch, capsys):
    monkeypatch.setattr(targets, "find_spec", lambda _: None)
    run_command("export_c64", f"out={earlier}", "overwrite=true")
    assert "Skipped game.d64" in capsys.readouterr().out
    assert (earlier / "game.prg").exists() and not (earlier / "game.d64").exists()


def test_an_engine_that_fails_its_check_is_not_exported(earlier, monkeypatch):
    def build_wrong_engine(model, address):
        other = with_tensor(model, "output.bias", model.tensors["output.bias"].codes + 1)
        return replace(build_engine(model, address), image=build_engine(other, address).image)

    before = folder_contents(earlier)
    monkeypatch.setattr(targets, "build_engine", build_wrong_engine)
    with pytest.raises(UserError, match="the first stage that differs is logits"):
        run_command("export_c64", f"out={earlier}", "overwrite=true")
    assert folder_contents(earlier) == before


def test_an_engine_with_no_room_is_not_exported(earlier):
    before = folder_contents(earlier)
    with pytest.raises(UserError, match="choose another load address"):
        run_command("export_c64", f"out={earlier}", "overwrite=true", "load_address=0xD000")
    assert folder_contents(earlier) == before


def test_the_job_samples_boards_and_accounts_for_every_cycle(tmp_path):
    results = run_command("evaluate", "job=c64", "limit=20", f"out={tmp_path}")["results"]
    with (tmp_path / "boards.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == results["boards"] == results["refused_boards"] == 20
    boards = [[int(mark) for mark in row["board"]] for row in rows]
    assert [int(row["move"]) for row in rows] == play(load_model(), boards).moves.tolist()
    assert max(int(row["cycles"]) for row in rows) == results["cycles"]["worst"]
    assert sum(step["mean"] for step in results["steps"].values()) == pytest.approx(results["cycles"]["mean"])
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2
