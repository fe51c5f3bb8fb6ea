"""Controls: boards that are alike in all that is cheap to see, and differ in the property under study."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tictacmoe.evaluator import Trace
from tictacmoe.game import (
    EMPTY,
    SYMMETRIES,
    Bools,
    O,
    X,
    canonical_ids,
    canonicalize,
    domain,
)
from tictacmoe.labels import square_labels
from tictacmoe.studies.effects import board_ids, where

REGIONS = ([0, 2, 6, 8], [1, 3, 5, 7], [4])  # corners, edges, centre


@dataclass(frozen=True)
class Donation:
    receiver: int
    donor: int
    squares_apart: int
    gate_distance: int


@dataclass(frozen=True)
class Relocation:
    """Moving the mark on `source` to `destination` takes `label` from `square`, all in `board`'s frame."""

    label: str
    board: int
    square: int
    source: int
    destination: int
    symmetry: int  # the index in SYMMETRIES that makes the changed board canonical
    control: int  # the ID of that canonical board
    control_square: int  # where `square` lies on it
    gate_distance: int


class Matching:
    """Two boards match when they have the same marks by region, the same ordered routes and close gates.

    The counts of marks fix the ply and the side to move too. Nothing is relaxed when a board has no match.
    """

    def __init__(self, trace: Trace, gate_tolerance: int = 4096) -> None:
        counts = [(trace.boards[:, region] == mark).sum(axis=1) for region in REGIONS for mark in (X, O)]
        _, kinds = np.unique(np.column_stack([*counts, trace["routes"]]), axis=0, return_inverse=True)
        kinds, gates = kinds.ravel(), trace["gates"]
        self.gate_distance = np.abs(gates[:, None] - gates).max(axis=2)  # [627, 627]
        self.matches = (kinds[:, None] == kinds) & (self.gate_distance <= gate_tolerance)
        np.fill_diagonal(self.matches, False)  # a board, or its mirror image, is no control for itself
        self._pairs = np.nonzero(self.matches)

    def damage(self, broken: Bools, targets: Bools, others: Bools) -> dict:
        """Breakage on target boards, against that on the `others` which match them.

        Each covered target weighs the same in `control_rate`, however many controls it has.
        """
        target, control = self._pairs
        kept = targets[target] & others[control]
        target, control = target[kept], control[kept]
        covered, position, sizes = np.unique(target, return_inverse=True, return_counts=True)
        rates = np.bincount(position, weights=broken[control]) / sizes
        return {
            "targets": int(targets.sum()),
            "targets_broken": int((broken & targets).sum()),
            "others": int(others.sum()),
            "others_broken": int((broken & others).sum()),
            "covered": len(covered),
            "covered_broken": int(broken[covered].sum()),
            "controls": len(np.unique(control)),
            "control_rate": float(rates.mean()) if len(covered) else None,
        }

    def donors(self, board_class: Bools, *, same_class: bool) -> list[Donation]:
        """The nearest matching training board for each held-out one: by squares, then gates, then ID."""
        boards, train = domain().boards, where("train")
        allowed = (
            self.matches & ~train[:, None] & train & ((board_class[:, None] == board_class) == same_class)
        )
        donations = []
        for receiver in board_ids(allowed.any(axis=1)):
            apart, distances = (boards != boards[receiver]).sum(axis=1), self.gate_distance[receiver]
            squares, gates, donor = min((apart[d], distances[d], d) for d in board_ids(allowed[receiver]))
            donations.append(Donation(receiver, donor, int(squares), int(gates)))
        return donations

    def relocations(self, label: str) -> list[Relocation]:
        """For each square with this label, the first move (by source, then destination) to a control."""
        game, labelled = domain(), square_labels()[label]
        candidates = self.matches & (game.folds[:, None] == game.folds)
        found: dict[tuple[int, int], Relocation] = {}
        for board in board_ids(labelled.any(axis=1) & candidates.any(axis=1)):
            marks = game.boards[board]
            for source, destination in product(board_ids(marks != EMPTY), board_ids(marks == EMPTY)):
                moved = marks.copy()
                moved[[source, destination]] = marks[[destination, source]]
                control = int(canonical_ids(moved)[0])
                if control < 0 or not candidates[board, control]:
                    continue
                symmetry = int(canonicalize(moved[None])[1][0])
                distance = int(self.gate_distance[board, control])
                for square in board_ids(labelled[board] & (moved == EMPTY)):
                    image = SYMMETRIES[symmetry].index(square)
                    if not labelled[control, image]:
                        move = (source, destination, symmetry, control, image, distance)
                        found.setdefault((board, square), Relocation(label, board, square, *move))
        return [found[key] for key in sorted(found)]
