"""Operators: weight-shared steps behind one interface. Importing a class registers its name."""

from gram.operators.base import BaseOperator, OperatorSettings
from gram.operators.cavity.operator import CavityOperator
from gram.operators.grid.base import Operator
from gram.operators.grid.equivariant import Equivariant, EquivariantSettings
from gram.operators.grid.mixer import Mixer, MixerSettings

__all__ = [
    "BaseOperator",
    "CavityOperator",
    "Equivariant",
    "EquivariantSettings",
    "Mixer",
    "MixerSettings",
    "Operator",
    "OperatorSettings",
]
