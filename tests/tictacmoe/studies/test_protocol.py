"""The rules that a study keeps, and its command."""

import hashlib
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from html import escape

import numpy as np
import pytest
from support import ROOT, command_line, run
from tictacmoe_support import random_model

from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.task import load_task
from tictacmoe.studies import Lab, Matching, gate, interventions, open_evidence, paths, where
from tictacmoe.studies import lab as lab_module
from tictacmoe.studies.drawing import Plate
from tictacmoe.studies.evidence import Evidence
from tictacmoe.studies.findings import scope
from tictacmoe.studies.ledger import Ledger
from tictacmoe.studies.protocol import STUDIES, draw_figures
from tictacmoe.studies.recurrence import recurrence

both_studies = pytest.mark.parametrize("name", STUDIES)


def study(name, out, *overrides):
    return run("evaluate", "job=study", f"study={name}", f"out={out}", *overrides)


def plan(name, *overrides):
    return load_task(compose("evaluate", ["job=study", f"study={name}", *overrides]))[1].study


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a study's time."""
    monkeypatch.setattr(Plate, "render", lambda plate, evidence: dict.fromkeys(plate.files, b""))


@both_studies
def test_another_process_writes_the_same_bytes_without_torch(name, shipped_studies, tmp_path):
    _, *command = command_line("evaluate", "job=study", f"study={name}", f"out={tmp_path}")
    result = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert "numpy" in result.stderr
    assert " torch\n" not in result.stderr
    assert {*open_evidence(tmp_path)["hashes.json"]["files"], "hashes.json"} == set(STUDIES[name].files)
    for file in STUDIES[name].files:
        assert (tmp_path / file).read_bytes() == (shipped_studies[name].folder / file).read_bytes(), file


@both_studies
def test_figures_need_only_the_saved_evidence(name, shipped_studies, monkeypatch):
    monkeypatch.delattr("tictacmoe.evaluator._Pass")
    folder = shipped_studies[name].folder
    figures = draw_figures(open_evidence(folder))
    assert len(figures) == 4
    assert figures == {file: (folder / file).read_bytes() for file in figures}


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@both_studies
@pytest.mark.parametrize(
    "sizes",
    [
        {"lanes": 2, "experts": 1, "hidden": 1, "top_k": 1, "table_width": 1},
        {"front_end": "attention", "lanes": 3, "experts": 9, "hidden": 2, "top_k": 5},
    ],
    ids=["smallest", "odd"],
)
def test_any_shape_and_any_strength_of_play(name, sizes, random_packet, tmp_path):
    packet = random_packet(load_address=0x2000, **sizes)
    data = packet.read_bytes()
    report = study(name, tmp_path / "out", f"model={packet}")
    evidence = open_evidence(tmp_path / "out")
    assert packet.read_bytes() == data
    assert evidence["manifest.json"]["model"]["file_sha256"] == hashlib.sha256(data).hexdigest()
    own_mistakes = report["results"]["baseline"]["play"]["canonical"]["bad_moves"]
    assert own_mistakes > 0
    for row in evidence["effects.csv"].where(fold="all", frame="canonical", **{"class": "all"}):
        assert row["bad_moves"] == own_mistakes + row["broken"] - row["repaired"]
        assert row["changed_sets"] <= row["exposed"] or row["kind"] == "restoration"
    for row in evidence["weights.csv"]:
        assert int.from_bytes(data[row["offset"] :][: row["size"]], "little", signed=True) == row["code"]
        assert row["address"] == 0x2000 + row["offset"]


def test_every_path_term_can_be_rebuilt_from_the_files(shipped_studies):
    evidence = shipped_studies["paths"]
    weights = {row["weight"]: row["code"] * Fraction(2) ** row["exponent"] for row in evidence["weights.csv"]}
    denominator = 2 ** evidence["baseline.json"]["denominator_bits"]
    for row in evidence["logit-terms.csv"][::47]:
        board, square, logit, *parts = row.values()
        case = evidence["cases.json"]["boards"][board]
        total = sum(
            activation
            * Fraction(gate, 32768)
            * weights[f"expert_w2[{expert},{unit},{lane}]"]
            * weights[f"output.weight[{square},{lane}]"]
            for expert, gate, hidden in zip(case["routes"], case["gates"], case["expert_hidden"], strict=True)
            for unit, activation in enumerate(hidden)
            for lane in range(evidence["manifest.json"]["model"]["architecture"]["lanes"])
        )
        assert total * denominator == row["paths"]
        assert sum(parts) == logit * denominator


@pytest.mark.parametrize("scrambled", ["validation", "test", "train"])
def test_selection_sees_the_training_fold_alone(scrambled, lab, monkeypatch):
    def selections(lab):
        matching = Matching(lab.baseline, 32768)
        pairs = paths.Pairs([pair for label in ("win", "block") for pair in matching.relocations(label)])
        return interventions.select(lab, plan("interventions"))[1], paths.select(lab, plan("paths"), pairs)[1]

    def run_on_other_boards(model):
        boards, ids = lab.baseline.boards.copy(), np.flatnonzero(where(scrambled))
        boards[ids] = boards[ids[::-1]]
        return replace(real_run(model, boards), boards=lab.baseline.boards)

    expected, real_run = selections(lab), lab_module.run
    monkeypatch.setattr(lab_module, "run", run_on_other_boards)
    same = [found == wanted for found, wanted in zip(selections(Lab(lab.model)), expected, strict=True)]
    assert same == [scrambled != "train"] * 2


@both_studies
def test_manifest_gate_and_selection_precede_the_experiments(name, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Ledger, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study(name, tmp_path)
    assert {"manifest.json", "gate.json", "selection.json"} <= {path.name for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="holds no finished study"):
        open_evidence(tmp_path)


@pytest.mark.parametrize(
    ("check", "target", "fault"),
    [
        ("packet_parity", "tictacmoe.model.IntegerModel.from_packet", lambda packet: random_model(1)),
        ("raw_board_parity", "tictacmoe.wrapper.canonicalize", lambda boards: (boards, 0 * boards[:, 0])),
        ("full_dose", "tictacmoe.edits.round_div", lambda values, _: values),
        ("self_patch", "tictacmoe.studies.Lab.activation", lambda lab, unit: 7),
        ("same_weights", "tictacmoe.studies.lab.round_div", lambda code, _: 0),
    ],
)
def test_each_gate_check_can_fail(check, target, fault, monkeypatch):
    lab = Lab(random_model())
    monkeypatch.setattr(target, fault)
    assert [row["check"] for row in gate.gate_checks(lab) if row["mismatches"]] == [check]


def test_a_failed_gate_stops_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(Lab, "activation", lambda lab, unit: 7)
    with pytest.raises(UserError, match="stopped at its gate: self_patch"):
        study("paths", tmp_path)
    assert {path.name for path in tmp_path.glob("*.json")} == {"run.json", "manifest.json", "gate.json"}


@pytest.mark.usefixtures("no_figures")
def test_a_folder_never_mixes_two_studies(shipped_studies, tmp_path):
    shutil.copytree(shipped_studies["interventions"].folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "notes.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="holds a different run"):
        study("paths", tmp_path)
    assert contents(tmp_path) == before

    (tmp_path / "run.json").unlink()
    with pytest.raises(UserError, match="exists already"):
        study("paths", tmp_path)

    study("paths", tmp_path, "overwrite=true")
    left = {path.name for path in tmp_path.glob("[!.]*")} - set(STUDIES["paths"].files)
    assert left == {"notes.csv", "run.json", "report.json", "report.html"}


def test_changed_or_newer_evidence_is_refused(shipped_studies, tmp_path):
    shutil.copytree(shipped_studies["paths"].folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "effects.csv").write_text("kind\n")
    with pytest.raises(UserError, match=r"effects\.csv is missing or has changed"):
        open_evidence(tmp_path)
    (tmp_path / "hashes.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="newer gram-solvers"):
        open_evidence(tmp_path)


def test_tables_keep_big_numbers_boards_and_absences(tmp_path):
    rows = [{"big": -(2**100) - 1, "small": 1e-06, "absent": None, "zero": 0, "name": "expert_w2[1,2,3]"}]
    Evidence(tmp_path).save("table.csv", rows)
    assert Evidence(tmp_path)["table.csv"] == rows


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("interventions", "study.anchor=E99.h0", r"table\.packet: there is no unit E99\.h0; this model has"),
        ("interventions", "study.groups=[[E0.h0,h1]]", "there is no unit h1"),
        ("interventions", "study.groups=[[E0.h0,E0.h0]]", "list each item once"),
        ("interventions", "study.lane=99", "there is no lane 99"),
        ("interventions", "study.anchor_task=must_block", "two different ones"),
        ("interventions", "study.doses=[1,2]", "include 0"),
        ("paths", "study.doses=[0,5]", r"study\.doses=5"),
        ("paths", "study.hints=[E0.h99]", r"there is no unit E0\.h99"),
        ("paths", "study.labels=[draw]", "'win', 'block'"),
        ("paths", "model=[]", "give 1 to 32 models"),
        ("paths", f"model={ROOT / 'configs'}", "no subfolder of .* has a model.ckpt"),
        ("paths", "model=nowhere.packet", "no such file"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_written(name, override, message, tmp_path):
    with pytest.raises(UserError, match=message):
        study(name, tmp_path, override)
    assert not list(tmp_path.glob("[!.]*"))


@pytest.mark.usefixtures("no_figures")
def test_components_fixed_in_advance_are_used(tmp_path):
    fixed = ["anchor=E0.h1", "contrast=E1.h0", "lane=0", "groups=[[E1.h1,E0.h0]]", "doses=[0]"]
    study("interventions", tmp_path, *(f"study.{setting}" for setting in fixed))
    effects = open_evidence(tmp_path)["effects.csv"]
    assert effects.where(kind="group").distinct("target") == ["E1.h1+E0.h0"]
    assert effects.where(kind="upstream").distinct("target") == ["norm2_output[0]"]
    assert effects.where(kind="restoration").distinct("target") == ["E0.h1", "E1.h0", "E0.h1+E1.h0"]


@pytest.mark.parametrize(
    ("trained_on", "words"),
    [
        (None, "not recorded"),
        ({"folds": [0, 1, 2], "plies": list(range(9))}, "trained on every board"),
        ({"folds": [0], "plies": list(range(9))}, "trained on train boards"),
    ],
)
def test_the_report_says_what_the_model_has_seen(trained_on, words, shipped_studies):
    evidence = {
        "manifest.json": {"model": {"trained_on": trained_on}},
        "baseline.json": shipped_studies["paths"]["baseline.json"],
    }
    assert words in scope(evidence)[0]


def test_recurrence_tells_failure_from_no_test():
    def findings(**verdicts):
        return {"findings.json": {"findings": [{"claim": c, "holds": v} for c, v in verdicts.items()]}}

    rows = recurrence(
        [
            findings(a=True, b=True, c=False, d=True),
            findings(a=True, b=False, c=False, d=None),
            findings(a=None, b=True),
        ]
    )
    assert [list(row.values())[:5] for row in rows] == [
        ["a", "recurs", 2, 0, 1],
        ["b", "mixed", 2, 1, 0],
        ["c", "never holds", 0, 2, 1],
        ["d", "too few tests", 1, 0, 2],
    ]


@pytest.mark.usefixtures("no_figures")
def test_several_models(random_packet, tmp_path):
    first, second, out = random_packet(0), random_packet(1, "<b>&.packet", hidden=2), tmp_path / "out"
    study("paths", out, f"model=[{first},'{second}']")
    rows = open_evidence(out)["recurrence.csv"]
    for number, folder in enumerate([out, out / "recurrence/model-1"]):
        for finding in open_evidence(folder)["findings.json"]["findings"]:
            verdict = rows.one(claim=finding["claim"])[f"model_{number}"]
            assert verdict == {True: "holds", False: "fails", None: "untested"}[finding["holds"]]
    assert json.loads((folder / "manifest.json").read_text())["model"]["architecture"]["hidden"] == 2
    page = (out / "report.html").read_text()
    assert escape(second.name) in page
    assert second.name not in page

    with pytest.raises(UserError, match="hold the same model"):
        study("paths", out, f"model=[{first},{random_packet(0, 'copy.packet')}]", "overwrite=true")
    study("paths", out, f"model={first}", "overwrite=true")
    assert not [path for path in contents(out) if "recurrence" in str(path)]


def test_a_sweeps_folder_stands_for_its_checkpoints(tmp_path):
    checkpoints = [tmp_path / f"experiment=tictacmoe,seed={seed}/model.ckpt" for seed in range(3)]
    for path in checkpoints:
        path.parent.mkdir()
        path.touch()
    _, settings = load_task(compose("evaluate", ["job=study", f"model={tmp_path}"]))
    assert settings.inputs() == checkpoints


def test_too_few_controls_is_a_finding(tmp_path):
    results = study("paths", tmp_path, "study.min_cases=999")["results"]
    verdicts = {finding["claim"]: finding["holds"] for finding in results["findings"]}
    assert results["interventions"] == 0
    assert verdicts["There are enough controls to select a win unit"] is False
    assert verdicts["Lesions made together can cancel"] is None
