"""LLM persona agents answer questionnaires, and you learn how far to trust the answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentsim.errors import AgentsimError, InputError, RunStopped

if TYPE_CHECKING:
    from agentsim.agent import Agent
    from agentsim.importing import import_answers
    from agentsim.model.instrument import Instrument, Item, Scale
    from agentsim.model.persona import Persona
    from agentsim.run import Run, merge, open
    from agentsim.study import Study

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
    "import_answers",
    "merge",
    "open",
]

# Imported on first use, so that `import agentsim` and `agentsim --help` stay instant.
_HOMES = {
    "Agent": "agent",
    "Instrument": "model.instrument",
    "Item": "model.instrument",
    "Persona": "model.persona",
    "Run": "run",
    "Scale": "model.instrument",
    "Study": "study",
    "import_answers": "importing",
    "merge": "run",
    "open": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agentsim' has no attribute {name!r}")
    return getattr(import_module(f"agentsim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
