"""The sources that personas come from."""

from agentsim.personas.settings import PersonaSettings

__all__ = ["PersonaSettings"]
