"""Numerical kernels. They know arrays and tables, and nothing of runs."""

from agentsim.stats.curves import CurveDistance, curve_distance
from agentsim.stats.effects import amce
from agentsim.stats.factor_model import Cfa, cfa
from agentsim.stats.invariance_steps import Invariance, invariance
from agentsim.stats.moran import Pci, pci

__all__ = ["Cfa", "CurveDistance", "Invariance", "Pci", "amce", "cfa", "curve_distance", "invariance", "pci"]
