"""Which findings recur across models. Units of different seeds do not line up, but their roles do."""

from collections.abc import Sequence

from tictacmoe.studies.evidence import Evidence, Row, Rows
from tictacmoe.studies.findings import VERDICTS


def recurrence(studies: Sequence[Evidence]) -> Rows:
    """A row for each claim: how many models it holds in, fails in and is untested in, then each verdict."""
    verdicts = [
        {finding["claim"]: finding["holds"] for finding in evidence["findings.json"]["findings"]}
        for evidence in studies
    ]
    claims = dict.fromkeys(claim for found in sorted(verdicts, key=len, reverse=True) for claim in found)
    return Rows(_row(claim, [found.get(claim) for found in verdicts]) for claim in claims)


def _row(claim: str, outcomes: Sequence[bool | None]) -> Row:
    counts = {word: outcomes.count(outcome) for outcome, word in VERDICTS.items()}
    if counts["holds"] and counts["fails"]:
        pattern = "mixed"
    elif 2 * counts["untested"] >= len(outcomes):
        pattern = "too few tests"
    else:
        pattern = "recurs" if counts["holds"] else "never holds"
    by_model = {f"model_{number}": VERDICTS[outcome] for number, outcome in enumerate(outcomes)}
    return {"claim": claim, "pattern": pattern, **counts, **by_model}
