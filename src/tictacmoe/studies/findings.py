"""What a finding is, and the statements that both studies compute from their saved evidence.

A claim names a role, such as "the anchor", and never a unit, so that it can be compared across models.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tictacmoe.game import FOLDS, PLIES
from tictacmoe.studies.effects import ALL
from tictacmoe.studies.evidence import Evidence, Rows

VERDICTS = {True: "holds", False: "fails", None: "untested"}


@dataclass(frozen=True)
class Finding:
    claim: str
    holds: bool | None  # None: too few cases to test it
    measured: str
    limit: str
    source: str  # the evidence file

    @property
    def verdict(self) -> str:
        return VERDICTS[self.holds]


def scope(evidence: Evidence) -> list[str]:
    """The limits that apply to every finding."""
    trained_on, play = evidence["manifest.json"]["model"]["trained_on"], evidence["baseline.json"]["play"]
    if trained_on is None:
        exposure = "The model's training boards are not recorded, so nothing here shows generalization."
    elif len(trained_on["folds"]) == len(FOLDS) and len(trained_on["plies"]) == len(PLIES):
        exposure = "The model was trained on every board, so nothing here shows generalization."
    else:
        folds = " and ".join(FOLDS[fold] for fold in trained_on["folds"])
        exposure = f"The model was trained on {folds} boards, at plies {trained_on['plies']}."
    canonical, raw = play["canonical"], play["raw"]
    return [
        f"Selection sees the training fold alone; validation and test are held out from it. {exposure}",
        f"Unedited, it makes a bad move on {canonical['bad_moves']} of {canonical['boards']} canonical and "
        f"{raw['bad_moves']:,} of {raw['boards']:,} raw boards. A board counts as broken if its move was "
        "good, and an edit leaves a worse move or none.",
        "Counts describe a finite domain. Raw boards are copies and classes overlap: none is a sample size.",
    ]


def whole_domain(evidence: Evidence, frame: str = "canonical") -> Rows:
    """One row of counts for each intervention."""
    return evidence["effects.csv"].where(fold=ALL, frame=frame, **{"class": ALL})


def enough(evidence: Evidence, *cases: int) -> bool:
    return bool(min(cases) >= evidence["manifest.json"]["plan"]["min_cases"])


def group_findings(evidence: Evidence) -> Iterator[Finding]:
    groups = Rows(evidence["interactions.json"]["groups"]).where(dose=0, fold=ALL)
    testable = any(groups.column("co_routed"))
    for claim, outcome, verb in (
        ("Lesions made together can cancel", "rescued", "rescues {} of the {} boards that its members break"),
        ("Lesions made together can break new boards", "new", "breaks {} beyond the {} that its members do"),
    ):
        sentences = [f"{row['group']} {verb.format(len(row[outcome]), row['union'])}." for row in groups]
        yield Finding(
            claim,
            any(groups.column(outcome)) if testable else None,
            " ".join(sentences) or "There is no group of units to lesion.",
            f"Logits depart from additivity by at most {max(groups.column('non_additivity'), default=0):,} "
            "(1.0 is 2,048). The threshold alone can give such effects; they do not show a circuit.",
            "interactions.json",
        )
