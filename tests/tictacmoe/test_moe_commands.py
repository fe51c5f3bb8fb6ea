import csv
import errno
import os
from pathlib import Path

import pytest
from support import run as run_command
from support import run_script
from tictacmoe_support import folder_contents, random_model

from gramrun.errors import UserError
from quantize.packet import Packet
from tictacmoe.game import domain
from tictacmoe.loading import SHIPPED_PACKET, load_model
from tictacmoe.wrapper import play


def export(out, *overrides):
    return run_command("export_c64", "targets=[packet]", f"out={out}", *overrides)


@pytest.fixture
def untrained(tmp_path):
    path = tmp_path / "untrained.json"
    path.write_text(random_model().to_json())
    return path


def test_boards_csv_has_a_row_for_each_raw_board(tmp_path, untrained):
    results = run_command("evaluate", "job=tictacmoe", f"model={untrained}", f"out={tmp_path}/out")["results"]
    with (tmp_path / "out/boards.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["board", "move", "set", "logits"]
    boards = [[int(mark) for mark in row[0]] for row in rows]
    assert boards == domain().raw_boards.tolist()
    decision = play(random_model(), boards)
    assert [int(row[1]) for row in rows] == decision.moves.tolist()
    assert [[str(square) in row[2].split() for square in range(9)] for row in rows] == decision.sets.tolist()
    assert [[int(logit) for logit in row[3].split()] for row in rows] == decision.logits.tolist()
    assert results["set_errors"] == (decision.sets != domain().raw_optimal).any(axis=1).sum()
    assert results["empty_sets"] == sum(row[1] == "255" for row in rows) > 0
    assert list(results["groups"]) == ["all"]  # this file does not say what it was trained on
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") == 2


@pytest.mark.parametrize("command", [("evaluate", "job=tictacmoe"), ("export_c64",)])
def test_an_integer_model_needs_no_torch(tmp_path, command):
    done = run_script(*command, f"out={tmp_path}", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "numpy" in imported and "torch" not in imported


def test_export_gives_the_same_bytes_from_packet_and_from_json(tmp_path):
    export(tmp_path / "first")
    export(tmp_path / "second", f"model={tmp_path}/first/model.json")
    first, second = folder_contents(tmp_path / "first"), folder_contents(tmp_path / "second")
    assert first["model.packet"] == second["model.packet"] == SHIPPED_PACKET.read_bytes()
    assert first["model.json"] == second["model.json"]


def test_the_load_address_can_be_moved_but_not_past_the_end_of_memory(tmp_path):
    export(tmp_path / "moved", "load_address=0x6000")
    assert Packet.from_bytes((tmp_path / "moved/model.packet").read_bytes()).load_address == 0x6000
    with pytest.raises(UserError, match="does not fit"):
        export(tmp_path / "past", "load_address=0xFF00")


def test_an_imperfect_player_is_exported_only_on_request(tmp_path, untrained):
    out = tmp_path / "out"
    export(out)
    before = folder_contents(out)
    with pytest.raises(UserError, match="allow_errors=true"):
        export(out, f"model={untrained}", "overwrite=true")
    assert folder_contents(out) == before
    assert (
        export(out, f"model={untrained}", "overwrite=true", "allow_errors=true")["results"]["set_errors"] > 0
    )
    assert load_model(out / "model.packet") == random_model()


def test_a_full_disk_leaves_the_earlier_export_whole(tmp_path, untrained, monkeypatch):
    out = tmp_path / "out"
    export(out)
    before, real_open = folder_contents(out), Path.open

    def no_room_for_the_second_file(path, mode="r", *args, **options):
        if "model.json" in path.name and "w" in mode:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_open(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", no_room_for_the_second_file)
    with pytest.raises(OSError, match="No space"):
        export(out, f"model={untrained}", "overwrite=true", "allow_errors=true")
    assert folder_contents(out) == before


def test_a_corrupted_packet_gets_one_line_and_no_traceback(tmp_path):
    data = bytearray(SHIPPED_PACKET.read_bytes())
    data[1000] ^= 1
    (tmp_path / "model.packet").write_bytes(data)
    done = run_script("evaluate", "job=tictacmoe", f"model={tmp_path}/model.packet", f"out={tmp_path}/out")
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1 and "checksum" in done.stderr
