"""Personas, and the sources that they come from."""

from agentsim.personas.persona import Persona
from agentsim.personas.settings import PersonaSettings

__all__ = ["Persona", "PersonaSettings"]
