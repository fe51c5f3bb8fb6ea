"""The record of a study's interventions. Each is counted as it runs, so none can be left out later."""

from collections.abc import Mapping, Sequence

import numpy as np

from tictacmoe.edits import Edit
from tictacmoe.game import Bools, domain
from tictacmoe.labels import board_classes
from tictacmoe.studies.effects import ALL, SCOPES, Effect, board_ids, interaction, where
from tictacmoe.studies.evidence import Evidence, Row
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.units import Unit

FILES = ("selection.json", "effects.csv", "interventions.json", "interactions.json")


class Ledger:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._scopes = {
            (fold, name): where(fold, name) for fold in SCOPES for name in (ALL, *board_classes())
        }
        self._counts: list[Row] = []
        self._interventions: list[Row] = []
        self._interactions: list[Row] = []

    def run(
        self, kind: str, target: str, edits: Sequence[Edit], exposed: Bools, dose: int | None = None
    ) -> Effect:
        """Run and count an intervention. `exposed` marks the boards that its edits can reach."""
        effect = self.lab.run(*edits)
        name = {"kind": kind, "target": target, "dose": dose}
        boards = {measure: board_ids(effect.canonical[measure]) for measure in ("broken", "empty_sets")}
        self._interventions.append(name | boards)
        for (fold, board_class), scope in self._scopes.items():
            reached = scope & exposed
            for frame, copies in (("canonical", reached), ("raw", reached.take(domain().raw_ids))):
                counts = effect.count(scope, raw=frame == "raw")
                head = {"fold": fold, "class": board_class, "frame": frame, "boards": counts["boards"]}
                self._counts.append(name | head | {"exposed": int(copies.sum())} | counts)
        return effect

    def lesion(self, unit: Unit, dose: int) -> Effect:
        return self.run("unit", str(unit), [unit.dose(dose)], self.lab.ran([unit]), dose)

    def lesion_group(self, units: Sequence[Unit], dose: int) -> Effect:
        """Dose several units together, and compare that with dosing each alone."""
        edits = [unit.dose(dose) for unit in units]
        exposed = np.any([self.lab.ran([unit]) for unit in units], axis=0)
        joint = self.run("group", group_name(units), edits, exposed, dose)
        singles = [self.lab.run(edit) for edit in edits]
        for fold in SCOPES:
            co_routed = int((self.lab.ran(units) & where(fold)).sum())
            head = {"group": group_name(units), "dose": dose, "fold": fold, "co_routed": co_routed}
            self._interactions.append(head | interaction(joint, singles, where(fold)))
        return joint

    def save(self, evidence: Evidence) -> None:
        evidence.save("effects.csv", self._counts)
        evidence.save("interventions.json", {"interventions": self._interventions})
        evidence.save("interactions.json", {"groups": self._interactions})


def group_name(units: Sequence[Unit]) -> str:
    return "+".join(map(str, units))


def best[Candidate](scores: Mapping[Candidate, float | None]) -> Candidate | None:
    """The first candidate with the highest score. A score of None means that it was never observed."""
    observed = {candidate: score for candidate, score in scores.items() if score is not None}
    return max(observed, key=observed.__getitem__, default=None)
