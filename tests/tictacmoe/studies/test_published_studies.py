"""The figures of Falken-9's two studies (lewismoten/falken-9, Apache-2.0), from its reconstructed weights."""

import pytest
from support import run

from tictacmoe.studies import open_evidence
from tictacmoe.studies.evidence import Rows
from tictacmoe.studies.findings import whole_domain


def conduct(shared_data, folder, *overrides):
    model = shared_data / "tictacmoe/reference-model.json"
    run("evaluate", "job=study", f"model={model}", f"out={folder}", *overrides)
    return open_evidence(folder)


@pytest.fixture(scope="module")
def interventions(shared_data, tmp_path_factory):
    return conduct(shared_data, tmp_path_factory.mktemp("study"), "study=interventions", "study.anchor=E1.h0")


@pytest.fixture(scope="module")
def paths(shared_data, tmp_path_factory):
    return conduct(shared_data, tmp_path_factory.mktemp("study"), "study=paths", "study.hints=[E1.h0,E3.h3]")


def values(row, *names):
    return [row[name] for name in names]


def group(evidence, name, dose, fold="all"):
    return Rows(evidence["interactions.json"]["groups"]).one(group=name, dose=dose, fold=fold)


def kinds(evidence):
    rows = whole_domain(evidence)
    return {kind: len(rows.where(kind=kind)) for kind in rows.distinct("kind")}


def test_baseline(paths):
    baseline = paths["baseline.json"]
    assert values(baseline, "logits", "path_terms", "denominator_bits") == [5643, 361152, 46]
    assert baseline["largest_residual"] == pytest.approx(11.964528, abs=5e-7)
    assert values(baseline, "signs_changed_without_residuals", "clamped_logits") == [0, 0]
    assert values(baseline, "empty_squares", "occupied_non_negative") == [2270, 1832]
    experts = Rows(baseline["experts"])
    assert [experts.total(state) for state in ("ran", "zero_gate", "did_not_run")] == [1254, 108, 1254]
    assert Rows(paths["gate.json"]["checks"]).column("compared") == [13167, 4520, 13167, 13167, 13167]


def test_selections(interventions, paths):
    assert values(interventions["selection.json"], "contrast", "lane") == ["E3.h3", 7]
    names = ("label", "unit", "lane", "control_unit", "control_weight")
    assert [values(choice, *names) for choice in paths["selection.json"]["choices"]] == [
        ["win", "E2.h2", 5, "E2.h3", "expert_w2[2,2,6]"],
        ["block", "E3.h1", 4, "E3.h2", "expert_w2[3,1,5]"],
    ]


def test_numbers_of_interventions(interventions, paths):
    assert kinds(interventions) == {"unit": 80, "group": 12, "donor": 32, "upstream": 1, "restoration": 3}
    assert kinds(paths) == {"unit": 12, "group": 2, "weight": 8}


@pytest.mark.parametrize(
    ("unit", "board", "square", "label", "supports", "logits"),
    [
        ("E2.h2", 49, 0, "fork", [87192.08, 47587.29], [19082, -68111, -28505]),
        ("E2.h2", 170, 4, "fork", [-37.25, -1652.04], [33078, 33112, 34728]),
        ("E3.h1", 25, 0, "block", [13286.94, 5201.32], [12842, -451, 7641]),
        ("E3.h1", 150, 0, "win", [15434.33, 6041.94], [9060, -6374, 3021]),
        ("E2.h2", 91, 7, "neutral", [-8998.22, -2700.55], [-7619, 1375, -4924]),
        ("E2.h2", 69, 7, "prevention", [31976.52, 9596.80], [12808, -19165, 3214]),
        ("E2.h2", 69, 0, "prevention", [15599.80, 8513.99], [169833, 154231, 161321]),
        ("E2.h2", 201, 5, "neutral", [5826.17, 4673.96], [5434, -387, 759]),
    ],
)
def test_support_and_rejection(paths, unit, board, square, label, supports, logits):
    row = paths["square-support.csv"].one(unit=unit, board=board, square=square, label=label, fold="test")
    assert values(row, "unit_support", "lane_support") == pytest.approx(supports, abs=0.005)
    assert values(row, "logit", "without_unit", "without_weight") == logits


def test_one_weight_meets_two_head_rows(paths):
    names = ("expert_w2[2,2,5]", "output.weight[0,5]", "output.weight[4,5]")
    weights = [values(paths["weights.csv"].one(weight=name), "code", "exponent") for name in names]
    assert weights == [[-13019, -13], [-21104, -12], [13490, -12]]


@pytest.mark.parametrize(("dose", "expected"), [(0, [100, 98, 2, 0, 15]), (2, [71, 72, 0, 1, 19])])
def test_selected_pair(paths, dose, expected):
    row = group(paths, "E2.h2+E3.h1", dose)
    assert [
        row["union"],
        row["joint"],
        len(row["rescued"]),
        len(row["new"]),
        row["non_additivity"],
    ] == expected


def test_pairs_with_the_anchor(interventions):
    assert values(group(interventions, "E1.h0+E3.h3", 0), "new", "co_routed") == [[3], 14]
    assert group(interventions, "E1.h0+E3.h3", 0, "test")["new"] == [3]
    local = group(interventions, "E1.h0+E1.h1", 0)
    assert [len(local["rescued"]), local["new"], local["non_additivity"]] == [8, [], 27]
    assert 553 in local["rescued"]
    silenced = Rows(interventions["interventions.json"]["interventions"]).where(kind="unit", dose=0)
    assert [553 in silenced.one(target=unit)["broken"] for unit in ("E1.h0", "E1.h1")] == [False, True]


def test_only_the_upstream_lesion_reroutes(interventions, paths):
    canonical, raw = (
        whole_domain(interventions, frame).one(kind="upstream") for frame in ("canonical", "raw")
    )
    assert values(canonical, "target", "bad_moves", "boards") == ["norm2_output[7]", 139, 627]
    assert values(raw, "bad_moves", "boards") == [1041, 4520]
    for row in whole_domain(interventions) + whole_domain(paths):
        expected = [106, 63, 530] if row["kind"] in ("upstream", "restoration") else [0, 0, 0]
        assert values(row, "route_changes", "membership_changes", "gate_changes") == expected


def test_restoration(interventions):
    anchor, contrast, both = Rows(interventions["restoration.json"]["restorations"]).where(fold="all")
    assert values(anchor, "upstream_broken", "restored", "introduced") == [50, [137, 414], [296, 553]]
    assert [len(contrast["restored"]), len(contrast["introduced"])] == [2, 7]
    assert values(both, "covered", "upstream_broken", "restored") == [14, 2, []]


@pytest.mark.parametrize(
    ("unit", "task", "fold", "expected"),
    [
        ("E3.h3", "must_block", "validation", [5, 13, 1, 2, 0]),
        ("E3.h3", "must_block", "test", [1, 10, 0, 0, None]),
        ("E1.h0", "has_fork", "validation", [0, 1, 0, 0, None]),
        ("E1.h0", "has_fork", "test", [1, 4, 0, 0, None]),
        ("E1.h0", "has_fork", "all", [2, 16, 0, 7, pytest.approx(0.095, abs=5e-4)]),
    ],
)
def test_matched_damage(interventions, unit, task, fold, expected):
    row = interventions["matched-damage.csv"].one(unit=unit, task=task, fold=fold, dose=0)
    assert values(row, "targets_broken", "targets", "covered_broken", "covered", "control_rate") == expected


def test_counterexamples(interventions):
    records = interventions["counterexamples.json"]
    anchor, contrast = (Rows(records[role]["cases"]) for role in ("anchor", "contrast"))
    assert 170 in anchor.one(case="target_broken")["boards"]
    case = interventions["cases.json"]["boards"][170]
    assert case["expert_hidden"][case["routes"].index(1)][0] == 25125
    assert 259 in anchor.one(case="target_spared")["boards"]
    assert 268 in contrast.one(case="target_broken")["boards"]
    assert 23 in contrast.one(case="other_broken")["boards"]


def test_donors(interventions):
    pairs = interventions["donor-pairs.csv"]
    assert [len(pairs), len(pairs.distinct("donor")), len(pairs.distinct("receiver"))] == [1044, 113, 116]
    blocks = pairs.where(unit="E3.h3", task="must_block", direction="same")
    names = ("donor", "own_activation", "donor_activation", "gate_distance", "squares_apart", "empty_sets")
    assert values(blocks.one(receiver=268), *names) == [320, 3483, 123, 0, 4, 1]
    assert values(blocks.one(receiver=145), *names, "broken") == [491, -277, 579, 35, 4, 0, 0]
    assert len(pairs.where(unit="E1.h0", task="has_fork", direction="same", in_task=0)) == 48


@pytest.mark.parametrize(
    ("unit", "task", "expected"),
    [
        ("E3.h3", "must_block", [2, 3, 3, 12]),
        ("E3.h0", "must_block", [1, 3, 2, 12]),
        ("E1.h0", "has_fork", [0, 0, 0, 2]),
    ],
)
def test_donor_coverage(interventions, unit, task, expected):
    rows = interventions["donor-coverage.csv"].where(unit=unit, task=task, in_task=1)
    totals = [
        rows.where(direction=way).total(name) for way in ("same", "cross") for name in ("broken", "covered")
    ]
    assert totals == expected


def test_relocations(paths):
    relocations, contrasts = paths["relocations.csv"], paths["contrasts.csv"]
    assert len(relocations) == 66
    assert relocations.where(label="fork").distinct("fold") == ["train"]
    assert contrasts.where(unit="E3.h1", label="block").distinct("fold") == ["train"]
    row = contrasts.one(unit="E1.h0", board=595)
    assert values(row, "control", "source", "destination", "square", "gate_distance") == [588, 3, 7, 4, 245]
    assert values(row, "activation", "logit", "without_unit") == [16923, 205803, -84675]
    assert values(row, "control_activation", "control_logit", "control_without_unit") == [
        1790,
        198395,
        167901,
    ]


def test_verdicts_agree_with_the_published_conclusions(interventions, paths):
    findings = interventions["findings.json"]["findings"] + paths["findings.json"]["findings"]
    verdicts = {finding["claim"]: finding["holds"] for finding in findings}
    expected = {
        "Damage grows at each lower dose": True,
        "Lesions made together can cancel": True,
        "Rounding and clamping decide no square": True,
        "The network itself rejects occupied squares": False,
        "The anchor unit matters to has_fork boards alone": False,
        "The block unit matters to block squares alone": False,
        "The win weight never opposes a win square": False,
        "An activation from the same class can stand in for a board's own (test)": False,
        "Restoring the anchor unit repairs more than it breaks (test)": False,
        "The contrast unit matters more to must_block than to matched boards (validation)": None,
        "The block unit supports block squares more than their controls (test)": None,
    }
    assert {claim: verdicts[claim] for claim in expected} == expected
