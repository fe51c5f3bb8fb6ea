"""The evidence that every study keeps about the unedited model: enough to rebuild each path term."""

from dataclasses import asdict

import numpy as np

from tictacmoe.audit import audit_canonical, audit_raw
from tictacmoe.game import EMPTY, FOLDS, domain
from tictacmoe.labels import board_classes, square_labels
from tictacmoe.studies.effects import board_ids
from tictacmoe.studies.evidence import Evidence, Row, marks_text
from tictacmoe.studies.expansion import CLAMPS
from tictacmoe.studies.lab import Lab

FILES = ("baseline.json", "cases.json", "logit-terms.csv", "weights.csv")
PATH_TENSORS = ("expert_w2", "output.weight")


def save_baseline(lab: Lab, evidence: Evidence) -> None:
    evidence.save("baseline.json", _summary(lab))
    evidence.save("cases.json", {"boards": _cases(lab)})
    evidence.save("logit-terms.csv", _logit_terms(lab))
    evidence.save("weights.csv", _weights(lab))


def _summary(lab: Lab) -> Row:
    trace, expansion = lab.baseline, lab.expansion
    logits, empty = trace["logits"], trace.boards == EMPTY
    without_residuals = logits.astype(object) * expansion.denominator - expansion.residual
    flipped = (without_residuals >= 0) != (logits >= 0)
    audits = {"canonical": audit_canonical(logits), "raw": audit_raw(logits)}
    return {
        "play": {
            frame: {
                "boards": len(audit.optimal),
                "bad_moves": int(audit.bad_moves.sum()),
                "set_errors": int(audit.set_errors.sum()),
            }
            for frame, audit in audits.items()
        },
        "logits": logits.size,
        "path_terms": expansion.term_count,
        "denominator_bits": expansion.bits,
        "largest_residual": np.abs(expansion.residual).max() / expansion.denominator,
        "clamped_logits": int(np.any([expansion.parts[name] != 0 for name in CLAMPS], axis=0).sum()),
        "empty_squares": int(empty.sum()),
        "signs_changed_without_residuals": int((flipped & empty).sum()),
        "occupied_squares": int((~empty).sum()),
        "occupied_non_negative": int((~empty & (logits >= 0)).sum()),
        "experts": [
            {
                "ran": int(gates.count()),
                "zero_gate": int((gates.compressed() == 0).sum()),
                "did_not_run": int(gates.mask.sum()),
            }
            for gates in trace.by_expert("gates").T
        ],
    }


def _cases(lab: Lab) -> list[Row]:
    game, labels = domain(), square_labels()
    names = np.select(list(labels.values()), list(labels), default="occupied")
    stages = ("router_scores", "routes", "gates", "expert_hidden", "logits")
    return [
        {
            "id": board,
            "marks": marks_text(marks),
            "fold": FOLDS[game.folds[board]],
            "classes": [name for name, members in board_classes().items() if members[board]],
            "labels": names[board].tolist(),
            "optimal": board_ids(game.optimal[board]),
            **{stage: lab.baseline[stage][board].tolist() for stage in stages},
        }
        for board, marks in enumerate(game.boards.tolist())
    ]


def _logit_terms(lab: Lab) -> list[Row]:
    parts = lab.expansion.parts
    return [
        {"board": board, "square": square, "logit": int(logit)}
        | {name: part[board, square] for name, part in parts.items()}
        for (board, square), logit in np.ndenumerate(lab.baseline["logits"])
    ]


def _weights(lab: Lab) -> list[Row]:
    return [
        {"weight": weight_name(tensor, *index), **asdict(lab.packet.locate(tensor, index))}
        for tensor in PATH_TENSORS
        for index in np.ndindex(lab.model.tensors[tensor].shape)
    ]


def weight_name(tensor: str, *index: int) -> str:
    return f"{tensor}[{','.join(map(str, index))}]"
