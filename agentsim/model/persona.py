"""A simulated person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.tables import cell_text, column_name
from agentsim.util.tables.cells import NO_VALUE, Value, typed_column
from agentsim.util.text import cell

_SEXES = dict.fromkeys(
    ("m", "male", "man", "men", "boy", "masculine", "hombre", "homem", "masculino"), "male"
) | dict.fromkeys(
    ("f", "w", "female", "woman", "women", "girl", "feminine", "mujer", "mulher", "femenino", "feminino"),
    "female",
)
# A twin's record of what its profile shows (see `twin.py`), and the names of attributes that it must not.
SHOWS, WITHHOLDS = "profile_shows", "profile_withholds"
# Attributes that say where a persona came from. They are kept, but never described to a model.
PROVENANCE = (
    "age_as_of",
    "source_url",
    "source_revision",
    "source_licence",
    "source_title",
    SHOWS,
    WITHHOLDS,
)


def sex_word(text: str) -> str:
    """`male` or `female` for their usual spellings, nothing for a blank, and otherwise the text."""
    word = text.lower()
    return "" if word in NO_VALUE else _SEXES.get(word.rstrip("."), text)


@dataclass(frozen=True, init=False, repr=False, slots=True)
class Persona:
    """An id with attributes, and optionally the profile that the model is given.

    `Persona("ana", "You are a retired nurse.", age=67, sex="F")`. Without a profile, the
    attributes are put into plain sentences. `age` and `sex` also choose norms and wording.
    """

    id: str
    profile: str | None
    attributes: dict[str, Value]

    def __init__(
        self,
        id: str | int,
        profile: str | None = None,
        attributes: Mapping[str, object] | None = None,
        **more: object,
    ) -> None:
        name = cell_text(id)
        if not name:
            raise InputError("a persona needs an id; give it one")
        if profile is not None and not isinstance(profile, str):
            raise InputError(f"the profile of {name!r} is not text; give attributes by keyword")
        if len(profile or "") > limits.TEXT_CHARACTERS:
            raise InputError(
                f"the profile of {name!r} has over {limits.TEXT_CHARACTERS:,} characters; shorten it"
            )
        object.__setattr__(self, "id", name)
        object.__setattr__(self, "profile", (profile or "").strip() or None)
        object.__setattr__(self, "attributes", _plain({**(attributes or {}), **more}))

    @classmethod
    def as_stored(cls, id: str, profile: str | None, attributes: dict[str, Value]) -> "Persona":
        """With attributes that are plain already, and that are not read as an age or a sex again."""
        persona = cls(id, profile)
        persona.attributes.update(attributes)
        return persona

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        parts = [repr(self.id)]
        if self.profile:
            parts.append(repr(cell(self.profile, 60)))
        parts += [f"{name}={cell(value, 30)}" for name, value in list(self.attributes.items())[:6]]
        if len(self.attributes) > 6:
            parts.append("…")
        return f"Persona({', '.join(parts)})"

    @property
    def sex(self) -> Literal["male", "female"] | None:
        sex = self.attributes.get("sex")
        if sex == "male":
            return "male"
        return "female" if sex == "female" else None

    @property
    def age(self) -> float | None:
        age = self.attributes.get("age")
        return None if isinstance(age, str) else age

    @property
    def withheld(self) -> list[str]:
        """A twin's survey weights, and what an experiment dealt to its person."""
        return str(self.attributes.get(WITHHOLDS, "")).split()

    def described(self) -> dict[str, Value]:
        """The attributes that a model may be told."""
        untold = {*PROVENANCE, *self.withheld}
        return {name: value for name, value in self.attributes.items() if name not in untold}

    def with_profile(self, profile: str | None) -> "Persona":
        return Persona.as_stored(self.id, profile, self.attributes)

    def without(self, names: Collection[str]) -> "Persona":
        if not names:
            return self
        kept = {name: value for name, value in self.attributes.items() if name not in names}
        return Persona.as_stored(self.id, self.profile, kept)


def _plain(given: Mapping[str, Any]) -> dict[str, Value]:
    """Attributes as JSON values under lower-case names, without the blank ones."""
    attributes: dict[str, Value] = {}
    for name, value in given.items():
        if type(value) is not int and type(value) is not str:
            text = cell_text(value)
            is_number = isinstance(value, float) or hasattr(value, "dtype")
            value = typed_column(name, [text], ".")[0] if is_number else text
        attributes[column_name(name)] = value
    if "gender" in attributes and "sex" not in attributes:
        attributes["sex"] = attributes.pop("gender")
    if isinstance(sex := attributes.get("sex"), str):
        attributes["sex"] = sex_word(sex.strip())
    if isinstance(age := attributes.get("age"), str):
        years = age.strip().removesuffix(" old").removesuffix(" years")
        attributes["age"] = typed_column("age", [years], ".")[0] if years[-1:].isdigit() else age
    return {name: value for name, value in attributes.items() if value not in (None, "")}
