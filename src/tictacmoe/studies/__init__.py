"""Experiments on a frozen integer model. See docs/studies.md."""

from tictacmoe.studies.effects import Effect, interaction, where
from tictacmoe.studies.evidence import open_evidence
from tictacmoe.studies.expansion import Expansion, centred, expand
from tictacmoe.studies.lab import Lab
from tictacmoe.studies.matching import Matching
from tictacmoe.studies.units import Unit

__all__ = [
    "Effect",
    "Expansion",
    "Lab",
    "Matching",
    "Unit",
    "centred",
    "expand",
    "interaction",
    "open_evidence",
    "where",
]
