"""The claims of the paths study, judged from its saved evidence."""

from collections.abc import Iterator

from tictacmoe.studies.effects import ALL, HELD_OUT
from tictacmoe.studies.evidence import Evidence, Row, Rows
from tictacmoe.studies.findings import Finding, enough, group_findings


def paths_findings(evidence: Evidence) -> Iterator[Finding]:
    yield from _arithmetic(evidence["baseline.json"])
    for label in evidence["manifest.json"]["plan"]["labels"]:
        yield from _label_paths(evidence, label)
    yield from group_findings(evidence)
    counts = evidence["amplitude-control.json"]["raw"]
    shifts = evidence["square-effects.csv"].one(kind="amplitude", label="win", fold=ALL)
    yield Finding(
        "Logits can move without changing play",
        counts["changed_sets"] == 0 and shifts["mean_shift"] != 0,
        f"Halving every logit moves winning squares by {shifts['mean_shift']:+,.0f} on average, and changes "
        f"{counts['changed_sets']} of {counts['boards']:,} raw sets.",
        "This is a control, true by design: a shift in a logit is not evidence until a sign changes.",
        "amplitude-control.json",
    )


def _arithmetic(baseline: Row) -> Iterator[Finding]:
    yield Finding(
        "Rounding and clamping decide no square",
        baseline["signs_changed_without_residuals"] == 0,
        f"{baseline['logits']:,} logits are rebuilt exactly from {baseline['path_terms']:,} path terms over "
        f"2^{baseline['denominator_bits']}. The largest residual is {baseline['largest_residual']:,.6f}. "
        f"Dropping residuals changes the sign of {baseline['signs_changed_without_residuals']} of "
        f"{baseline['empty_squares']:,} empty squares.",
        "The expansion is exact bookkeeping, not the only way to divide a logit. Large terms cancel, so "
        "their sizes are not shares of cause.",
        "logit-terms.csv",
    )
    yield Finding(
        "The network itself rejects occupied squares",
        baseline["occupied_non_negative"] == 0,
        f"{baseline['occupied_non_negative']:,} of {baseline['occupied_squares']:,} occupied squares have a "
        "logit of 0 or more.",
        "The fixed wrapper masks them, and the network earns no credit for that.",
        "baseline.json",
    )
    experts = Rows(baseline["experts"])
    yield Finding(
        "An expert can run with a gate of zero",
        experts.total("zero_gate") > 0,
        f"{experts.total('zero_gate'):,} of {experts.total('ran'):,} expert runs have gate 0. In another "
        f"{experts.total('did_not_run'):,} cases an expert did not run.",
        "Means include zero gates, and leave out experts that did not run.",
        "baseline.json",
    )


def _label_paths(evidence: Evidence, label: str) -> Iterator[Finding]:
    choices = Rows(evidence["selection.json"]["choices"]).where(label=label)
    if not choices:
        needed = evidence["manifest.json"]["plan"]["min_cases"]
        measured = f"No free unit runs on {needed} training relocation pairs for {label}."
    else:
        pairs = evidence["unit-support.csv"].one(unit=choices[0]["unit"], label=label, fold="train")["pairs"]
        measured = f"{choices[0]['unit']} and its lane {choices[0]['lane']} are selected, on {pairs} pairs."
    limit = "Selection takes the best of the candidates, however weak; only held-out folds can confirm it."
    yield Finding(
        f"There are enough controls to select a {label} unit",
        bool(choices),
        measured,
        limit,
        "selection.json",
    )
    for choice in choices:
        for fold in HELD_OUT:
            yield from _confirmation(evidence, choice, fold)
        yield from _exclusivity(evidence, choice)


def _exclusivity(evidence: Evidence, choice: Row) -> Iterator[Finding]:
    label, squares = choice["label"], evidence["square-support.csv"].where(unit=choice["unit"])
    flipped = Rows(row for row in squares if (row["logit"] >= 0) != (row["without_unit"] >= 0))
    support, own = squares.where(label=label).column("lane_support"), len(flipped.where(label=label))
    yield Finding(
        f"The {label} unit matters to {label} squares alone",
        0 < own == len(flipped),
        f"Silencing {choice['unit']} flips {own} of the {len(support)} {label} squares that it reaches, and "
        f"{len(flipped) - own} of the {len(squares) - len(support):,} others.",
        "These counts include the training boards that the unit was chosen on.",
        "square-support.csv",
    )
    helped, opposed = sum(value > 0 for value in support), sum(value < 0 for value in support)
    yield Finding(
        f"The {label} weight never opposes a {label} square",
        opposed == 0,
        f"{choice['weight']} supports {helped} and opposes {opposed} of {len(support)} {label} squares.",
        "One stored weight meets a different head row for each square, and other paths can outweigh it.",
        "square-support.csv",
    )


def _confirmation(evidence: Evidence, choice: Row, fold: str) -> Iterator[Finding]:
    label, unit = choice["label"], choice["unit"]
    row = evidence["unit-support.csv"].one(unit=unit, label=label, fold=fold)
    yield Finding(
        f"The {label} unit supports {label} squares more than their controls ({fold})",
        row["matched_gap"] > 0 if enough(evidence, row["pairs"]) else None,
        f"The mean gap in centred support from {unit} is {row['matched_gap']:+,.0f}."
        if row["pairs"]
        else f"{unit} runs on no {fold} relocation pair.",
        f"Pairs cover {row['pairs']} of {row['squares']} squares. Moving a mark changes more than the label.",
        "unit-support.csv",
    )
    lesions = evidence["square-effects.csv"].where(dose=0, label=label, fold=fold)
    for part in ("unit", "weight"):
        target, control = lesions.one(target=choice[part]), lesions.one(target=choice[f"control_{part}"])
        testable = enough(evidence, target["squares"]) and target["target"] != control["target"]
        yield Finding(
            f"Losing the {label} {part} drops more {label} squares than losing the next {part} ({fold})",
            target["dropped"] > control["dropped"] if testable else None,
            f"Without {target['target']}, {target['dropped']} of {target['squares']} are dropped; without "
            f"{control['target']}, {control['dropped']}.",
            "The control is adjacent, not matched in size, and other labels may suffer as much.",
            "square-effects.csv",
        )
