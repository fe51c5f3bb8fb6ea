"""The order of work that both studies follow: manifest, gate, baseline, experiments, figures, hashes."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gramrun.errors import UserError
from tictacmoe.game import FOLDS
from tictacmoe.studies import baseline, intervention_figures, interventions, ledger, path_figures, paths
from tictacmoe.studies.drawing import Plate
from tictacmoe.studies.effects import where
from tictacmoe.studies.evidence import HASHES, Evidence
from tictacmoe.studies.findings import Finding
from tictacmoe.studies.gate import gate_checks
from tictacmoe.studies.intervention_findings import interventions_findings
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.path_findings import paths_findings
from tictacmoe.studies.plans import Plan


@dataclass(frozen=True)
class Study:
    title: str
    method: str  # explains the terms that its claims use
    experiments: Callable[[Lab, Any, Evidence], None]
    findings: Callable[[Evidence], Iterator[Finding]]
    plates: tuple[Plate, ...]
    own_files: tuple[str, ...]

    @property
    def files(self) -> list[str]:
        shared = ("manifest.json", "gate.json", *baseline.FILES, *ledger.FILES, "findings.json", HASHES)
        return [*shared, *self.own_files, *(name for plate in self.plates for name in plate.files)]


STUDIES = {
    "interventions": Study(
        "Interventions on a frozen model",
        "The anchor and the contrast are hidden units that the plan names, or else those whose loss most "
        "hurts one task relative to another on training boards. The upstream lesion halves an input lane of "
        "the router and the experts. Matched boards have the same marks by region, the same routes and close "
        "gates.",
        interventions.run_interventions,
        interventions_findings,
        intervention_figures.PLATES,
        interventions.FILES,
    ),
    "paths": Study(
        "Exact paths through a frozen model",
        "Support is what a unit adds to a square's logit; centred, it is less the board's mean. A square's "
        "control is the same square after one mark has moved and taken its label away. A label's unit has "
        "the widest gap between the two on training boards, and its weight leads to its strongest lane.",
        paths.run_paths,
        paths_findings,
        path_figures.PLATES,
        paths.FILES,
    ),
}


def conduct(lab: Lab, plan: Plan, folder: Path, input_hash: str, *, figures: bool) -> Evidence:
    """Run a study into a folder that the caller has claimed."""
    study, evidence = STUDIES[plan.name], Evidence(folder)
    evidence.save("manifest.json", _manifest(lab, plan, input_hash))
    checks = gate_checks(lab)
    evidence.save("gate.json", {"checks": checks})
    if failed := [check["check"] for check in checks if check["mismatches"]]:
        raise UserError(
            f"the study stopped at its gate: {', '.join(failed)} found mismatches, so the evaluator cannot "
            f"be trusted on this model. Report it as a bug, with {folder / 'gate.json'} and the model."
        )
    baseline.save_baseline(lab, evidence)
    study.experiments(lab, plan, evidence)
    evidence.save("findings.json", {"findings": [asdict(finding) for finding in study.findings(evidence)]})
    if figures:
        for name, image in draw_figures(evidence).items():
            evidence.save(name, image)
    evidence.seal()
    return evidence


def draw_figures(evidence: Evidence) -> dict[str, bytes]:
    """A study's PNG and SVG files by name. No model takes part."""
    plates = STUDIES[evidence["manifest.json"]["plan"]["name"]].plates
    return {name: image for plate in plates for name, image in plate.render(evidence).items()}


def _manifest(lab: Lab, plan: Plan, input_hash: str) -> dict[str, Any]:
    trained_on = lab.model.trained_on
    return {
        "plan": plan.model_dump(mode="json"),
        "model": {
            "file_sha256": input_hash,
            "packet_sha256": hashlib.sha256(lab.packet.to_bytes()).hexdigest(),
            "load_address": lab.packet.load_address,
            "architecture": asdict(lab.model.architecture),
            "trained_on": asdict(trained_on) if trained_on else None,
        },
        "folds": {fold: int(where(fold).sum()) for fold in FOLDS},
    }
