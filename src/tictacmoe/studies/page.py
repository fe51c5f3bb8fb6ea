"""The study's part of report.html: findings, figures and the board explorer, all from saved evidence."""

import base64
from typing import Any

import jinja2

from tictacmoe.game import SQUARES, SYMMETRIES
from tictacmoe.studies.evidence import Evidence
from tictacmoe.studies.expansion import CLAMPS, ROUNDINGS
from tictacmoe.studies.findings import Finding
from tictacmoe.studies.protocol import Study

_PARTS = {
    "readout": ("readout",),
    "output bias": ("output_bias",),
    "expert biases": ("expert_bias",),
    "rounding": ROUNDINGS,
    "clamping": CLAMPS,
}


def render(study: Study, evidence: Evidence) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("tictacmoe.studies"), autoescape=True)
    images = [(evidence.folder / f"{plate.name}.png").read_bytes() for plate in study.plates]
    return templates.get_template("study.html").render(
        findings=[Finding(**finding) for finding in evidence["findings.json"]["findings"]],
        plates=zip(study.plates, (base64.b64encode(image).decode() for image in images), strict=True),
        method=study.method,
        min_cases=evidence["manifest.json"]["plan"]["min_cases"],
        network=_network(evidence),
    )


def _network(evidence: Evidence) -> dict[str, Any]:
    """What the explorer reads. It multiplies the paths out itself, which keeps the page small."""
    denominator, terms = 1 << evidence["baseline.json"]["denominator_bits"], evidence["logit-terms.csv"]
    parts = [
        [round(sum(row[name] for name in names) / denominator, 4) for names in _PARTS.values()]
        for row in terms
    ]
    return {
        "boards": [
            case | {"parts": parts[SQUARES * case["id"] : SQUARES * (case["id"] + 1)]}
            for case in evidence["cases.json"]["boards"]
        ],
        "partNames": list(_PARTS),
        "weights": {
            row["weight"]: [row["code"], row["exponent"], row["address"]] for row in evidence["weights.csv"]
        },
        "lanes": evidence["manifest.json"]["model"]["architecture"]["lanes"],
        "symmetries": SYMMETRIES,
    }
