"""The sources that personas come from."""

from agentsim.personas.settings import Loading, PersonaSettings
from agentsim.personas.sources import PERSONA_SOURCES

__all__ = ["PERSONA_SOURCES", "Loading", "PersonaSettings"]
