"""Backends turn calls into replies. They never retry, parse or store.

These are the names that a new kind needs: see docs/architecture.md.
"""

from agentsim.backends.base import Abilities, Backend, Price, Scorer
from agentsim.backends.faults import Fault, FaultKind
from agentsim.backends.function import FunctionBackend
from agentsim.backends.kinds import BACKEND_KINDS
from agentsim.backends.settings import BackendSettings
from agentsim.model.calls import Call, Messages, Reply, Sample, Usage

__all__ = [
    "BACKEND_KINDS",
    "Abilities",
    "Backend",
    "BackendSettings",
    "Call",
    "Fault",
    "FaultKind",
    "FunctionBackend",
    "Messages",
    "Price",
    "Reply",
    "Sample",
    "Scorer",
    "Usage",
]
