"""The `[personas]` table of a study: what every source has."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field, field_validator

from agentsim.errors import InputError, unknown
from agentsim.model.condition import Population
from agentsim.model.persona import Persona
from agentsim.personas.fetched import Fetched
from agentsim.personas.sources import PERSONA_SOURCES
from agentsim.util import limits
from agentsim.util.settings import AllOrNames, Settings

_FIXED_RECIPES = ("skeleton", "minimal")
_WRITTEN_RECIPES = ("enriched", "narrative")
_ENRICHED_WORDS, _LEAST_ENRICHED_WORDS = 200, 40
_LEAST_SHARE_OF_WORDS = 0.6

Count = Annotated[int, Field(ge=1, le=limits.PERSONAS)]


class Loading(NamedTuple):
    """What a source is given. Paths count from `folder`. Without `fetched`, no service may be contacted.

    `stored_ids` are those that the run already has from this source.
    """

    seed: int
    folder: Path
    fetched: Fetched | None
    stored_ids: Collection[str] = ()


class PersonaSettings(Settings):
    """A source of personas subclasses this, with its own keys and its `load`."""

    source: str
    traits: Literal["big-five"] | None = None
    write: str | None = None
    writer: object = None
    words: int = Field(2_000, ge=20, le=100_000)
    min_words: int | None = Field(None, ge=1)
    keep_identifying: AllOrNames = False

    fetches: ClassVar[bool] = False  # from a service, whose responses a run then keeps
    is_invented: ClassVar[bool] = False  # so nothing in it identifies anyone
    has_profiles: ClassVar[bool] = True
    has_users_ids: ClassVar[bool] = False  # which a spreadsheet may change when it saves them again

    @abstractmethod
    def load(self, loading: Loading) -> list[Persona]:
        """The personas, with any profiles that they come with."""

    @abstractmethod
    def description(self) -> str:
        """Where the personas came from, for the methods record."""

    def identity(self) -> dict[str, Any]:
        """What may not change once answers are stored. The personas are compared one by one."""
        return {"source": self.source}

    def notices(self) -> list[str]:
        """What the user should know of these personas before paying for their answers."""
        return []

    def place(self) -> object:
        """What an error in loading is said to be in."""
        return "personas"

    def origin(self) -> str:
        """Equal for conditions that start from the same personas, whatever they make of them."""
        own = self.model_dump(exclude=set(PersonaSettings.model_fields) - {"keep_identifying"})
        return repr((self.source, own))

    def kept_columns(self) -> bool | list[str]:
        """The attributes to keep even if they identify someone, or True for all."""
        return self.keep_identifying

    def weights_among(self, columns: Mapping[str, Collection[object]], folder: Path) -> list[str]:
        """Of the personas' attributes, each with its values, those that no profile should tell."""
        return []

    def id_column(self) -> str:
        return "id"

    def is_written_by_hand(self, folder: Path) -> bool:
        """Then a `name`, with no other detail that identifies, is taken to be a character's."""
        return False

    @property
    def needs_writer(self) -> bool:
        return self.write is not None and self.write not in _FIXED_RECIPES

    def record(self) -> Population:
        words, least_words = self.words, round(_LEAST_SHARE_OF_WORDS * self.words)
        if self.write == "enriched":
            words, least_words = _ENRICHED_WORDS, _LEAST_ENRICHED_WORDS
        about = self.source, self.description(), self.identity()
        return Population(*about, self.write, self.traits, words, self.min_words or least_words)

    @field_validator("traits", mode="before")
    @classmethod
    def _none_is_a_word_in_toml(cls, traits: Any) -> Any:
        return None if traits == "none" else traits

    @field_validator("write")
    @classmethod
    def _is_a_recipe(cls, write: str | None) -> str | None:
        if write and not write.endswith(".j2") and write not in _FIXED_RECIPES + _WRITTEN_RECIPES:
            raise unknown("write", write, _FIXED_RECIPES + _WRITTEN_RECIPES)
        return write

    @classmethod
    def _unknown_key(cls, key: str) -> InputError:
        if any(key in PERSONA_SOURCES[name].model_fields for name in PERSONA_SOURCES.built_in):
            return InputError(
                f"{key} does not apply to source {cls.model_fields['source'].default!r}; remove it"
            )
        return super()._unknown_key(key)
