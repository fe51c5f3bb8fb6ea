"""The claims of the interventions study, judged from its saved evidence."""

from collections.abc import Iterator
from itertools import pairwise

from tictacmoe.studies.effects import ALL, HELD_OUT
from tictacmoe.studies.evidence import DECIMALS, Evidence, Row, Rows
from tictacmoe.studies.findings import Finding, enough, group_findings, whole_domain
from tictacmoe.studies.units import FULL_DOSE


def interventions_findings(evidence: Evidence) -> Iterator[Finding]:
    yield from _necessity(evidence)
    for role in ("anchor", "contrast"):
        yield from _selectivity(evidence, role)
    yield from group_findings(evidence)
    yield from _donors(evidence)
    yield from _upstream(evidence)


def _necessity(evidence: Evidence) -> Iterator[Finding]:
    lesions = whole_domain(evidence).where(kind="unit")
    running = Rows(row for row in lesions.where(dose=0) if row["exposed"])
    needed = sum(row["broken"] > 0 for row in running)
    worst = max(running, key=lambda row: row["broken"])
    yield Finding(
        "Every unit that runs is needed somewhere",
        needed == len(running),
        f"Silencing breaks a board for {needed} of the {len(running)} units that run. The most is "
        f"{worst['broken']} of the {worst['exposed']} boards that {worst['target']} runs on.",
        "Being needed on a board does not say what a unit computes.",
        "effects.csv",
    )
    totals = {dose: lesions.where(dose=dose).total("broken") for dose in lesions.distinct("dose")}
    yield Finding(
        "Damage grows at each lower dose",
        all(low > high for low, high in pairwise(totals.values())) if len(totals) > 1 else None,
        "Broken boards, summed over units: "
        + ", ".join(f"{total:,} at {dose}/{FULL_DOSE}" for dose, total in totals.items())
        + ".",
        "Single units need not follow the total.",
        "effects.csv",
    )


def _selectivity(evidence: Evidence, role: str) -> Iterator[Finding]:
    unit, task = evidence["selection.json"][role], evidence["manifest.json"]["plan"][f"{role}_task"]
    rows = evidence["matched-damage.csv"].where(unit=unit, task=task, dose=0)
    row = rows.one(fold=ALL)
    yield Finding(
        f"The {role} unit matters to {task} boards alone",
        row["targets_broken"] > 0 and row["others_broken"] == 0 if row["targets"] and row["others"] else None,
        f"Silencing {unit} breaks {row['targets_broken']} of the {row['targets']} {task} boards that it runs "
        f"on, and {row['others_broken']} of the {row['others']} others.",
        "These counts include the training boards that a selected unit was chosen on.",
        "counterexamples.json",
    )
    for fold in HELD_OUT:
        row = rows.one(fold=fold)
        measured = f"Silencing {unit} breaks {row['targets_broken']} of {row['targets']} {task} boards. "
        if row["covered"]:
            measured += (
                f"Of the {row['covered']} with a match it breaks {row['covered_broken']}, against "
                f"{row['control_rate']:.0%} of their controls ({row['controls']} in all)."
            )
        yield Finding(
            f"The {role} unit matters more to {task} than to matched boards ({fold})",
            round(row["covered_broken"] / row["covered"], DECIMALS) > row["control_rate"]
            if enough(evidence, row["covered"])
            else None,
            measured if row["covered"] else measured + "None has a match.",
            f"Matches cover {row['covered']} of {row['targets']} targets, and differ in where marks stand.",
            "matched-damage.csv",
        )


def _donors(evidence: Evidence) -> Iterator[Finding]:
    for fold in HELD_OUT:
        rows = evidence["donor-coverage.csv"].where(fold=fold, in_task=1)
        same, cross = rows.where(direction="same"), rows.where(direction="cross")
        broken, covered = same.total("broken"), same.total("covered")
        cross_broken, cross_covered = cross.total("broken"), cross.total("covered")
        yield Finding(
            f"An activation from the same class can stand in for a board's own ({fold})",
            broken == 0 if enough(evidence, covered) else None,
            f"{broken} of {covered} same-class patches break their receiver.",
            f"Donors cover {covered} of {same.total('eligible')} cases; boards recur among them.",
            "donor-coverage.csv",
        )
        yield Finding(
            f"Donors from outside the class do more harm ({fold})",
            cross_broken * covered > broken * cross_covered
            if enough(evidence, covered, cross_covered)
            else None,
            f"{cross_broken} of {cross_covered} cross-class patches break their receiver, against "
            f"{broken} of {covered} same-class ones.",
            "The two directions have different donors and receivers, so the comparison is not balanced.",
            "donor-coverage.csv",
        )


def _upstream(evidence: Evidence) -> Iterator[Finding]:
    row, raw = (whole_domain(evidence, frame).one(kind="upstream") for frame in ("canonical", "raw"))
    yield Finding(
        "The upstream lesion changes which experts run",
        row["membership_changes"] > 0,
        f"Halving {row['target']} leaves bad moves on {row['bad_moves']} of {row['boards']} canonical and "
        f"{raw['bad_moves']:,} of {raw['boards']:,} raw boards. It changes {row['route_changes']} routes "
        f"({row['membership_changes']} in membership) and {row['gate_changes']} gate vectors.",
        "The lane feeds the router and every expert, so the damage belongs to no single unit.",
        "effects.csv",
    )
    for role in ("anchor", "contrast"):
        unit = evidence["selection.json"][role]
        rows = Rows(evidence["restoration.json"]["restorations"]).where(units=unit)
        for fold in HELD_OUT:
            row, overall = rows.one(fold=fold), rows.one(fold=ALL)
            yield Finding(
                f"Restoring the {role} unit repairs more than it breaks ({fold})",
                len(row["restored"]) > len(row["introduced"])
                if enough(evidence, row["upstream_broken"])
                else None,
                f"Restoring {unit} {_restoration(row)}. Over all folds it {_restoration(overall)}.",
                "The altered routes and gates stay, so this does not measure mediation.",
                "restoration.json",
            )


def _restoration(row: Row) -> str:
    repaired, harmed = len(row["restored"]), len(row["introduced"])
    return f"repairs {repaired} of {row['upstream_broken']} boards and breaks {harmed}"
