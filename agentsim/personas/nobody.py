"""One respondent with no profile: the model's own baseline."""

from typing import Self

from pydantic import model_validator

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.personas.settings import Loading, PersonaSettings


class NobodySettings(PersonaSettings):
    source: str = "none"

    has_profiles = False

    @model_validator(mode="after")
    def _has_nobody_to_describe(self) -> Self:
        if self.write:
            raise InputError("source 'none' has nobody to write about; remove write")
        if self.traits:
            raise InputError("source 'none' has nobody to give traits to; remove traits")
        return self

    def load(self, loading: Loading) -> list[Persona]:
        return [Persona("none")]

    def description(self) -> str:
        return "No persona: the model's own baseline"
