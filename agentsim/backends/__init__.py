"""Backends turn calls into replies. They never retry, parse or store."""

from agentsim.backends.base import Abilities, Backend, Scorer
from agentsim.backends.faults import Fault, FaultKind
from agentsim.backends.settings import BackendSettings, Price, backend_table, built_in_backends

__all__ = [
    "Abilities",
    "Backend",
    "BackendSettings",
    "Fault",
    "FaultKind",
    "Price",
    "Scorer",
    "backend_table",
    "built_in_backends",
]
