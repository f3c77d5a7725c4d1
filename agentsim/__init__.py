"""LLM persona agents answer questionnaires, and you learn how far to trust the answers."""

from importlib import import_module
from typing import TYPE_CHECKING

from agentsim.errors import AgentsimError, InputError, RunStopped

if TYPE_CHECKING:
    from agentsim import analysis as analysis
    from agentsim import stats as stats
    from agentsim.agent import Agent
    from agentsim.analysis import analyses
    from agentsim.importing import import_answers
    from agentsim.model.instrument import Instrument, Scale
    from agentsim.model.item import Item
    from agentsim.model.persona import Persona
    from agentsim.run import Run, merge
    from agentsim.run import open as open
    from agentsim.study import Study

# Without `open`, which `import *` would put in the place of Python's own.
__all__ = [
    "Agent",
    "AgentsimError",
    "InputError",
    "Instrument",
    "Item",
    "Persona",
    "Run",
    "RunStopped",
    "Scale",
    "Study",
    "analyses",
    "import_answers",
    "merge",
]

# Imported on first use, so that `import agentsim` and `agentsim --help` stay instant.
_PACKAGES = ("analysis", "stats")
_HOMES = {
    "Agent": "agent",
    "Instrument": "model.instrument",
    "Item": "model.item",
    "Persona": "model.persona",
    "Run": "run",
    "Scale": "model.instrument",
    "Study": "study",
    "analyses": "analysis",
    "import_answers": "importing",
    "merge": "run",
    "open": "run",
}

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return import_module(f"agentsim.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'agentsim' has no attribute {name!r}")
        return getattr(import_module(f"agentsim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES, "open"]
