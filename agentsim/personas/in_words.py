"""Profiles that need no model."""

from collections.abc import Mapping

from agentsim.model.persona import Persona
from agentsim.model.templates import Template
from agentsim.util.tables.cells import Value

_IN_A_MINIMAL_PROFILE = ("age", "sex", "occupation")
_CHARACTERS_PER_WORD = 6


def told_by(recipe: str | None, persona: Persona) -> dict[str, Value]:
    """The attributes that a profile of this recipe tells."""
    told = persona.described()
    if recipe == "minimal":
        return {name: value for name, value in told.items() if name in _IN_A_MINIMAL_PROFILE}
    return told


def in_words(attributes: Mapping[str, Value], template: Template) -> str:
    """The attributes as the template words them, on one line."""
    (message,) = template.render(attributes=attributes).messages
    return " ".join(message["content"].split("\n"))


def stand_in(words: int) -> str:
    """Text as long as a profile that does not exist yet, for estimates."""
    return f"[a profile of about {words:,} words]".ljust(_CHARACTERS_PER_WORD * words, ".")
