"""What a twin's profile shows of its person.

The record is one of the twin's attributes, so it stays with the twin through merges, replays and exports.
"""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from agentsim.errors import InputError
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.persona import SHOWS, Persona
from agentsim.util.seeds import digest

_ANSWER = re.compile(r'":\[[-+.\w]+,')


class ShownAnswer(NamedTuple):
    """`value` is None for a gap, a declined or an open answer. `wording` marks the item's words."""

    value: float | None
    is_ordered: bool
    scale: str | None
    wording: str


class Showing(NamedTuple):
    """The attributes that the profile tells, and the person's answers to items of `instrument`, by id."""

    instrument: str
    attributes: list[str]
    answers: dict[str, ShownAnswer]

    def as_attribute(self) -> str:
        return json.dumps(self._asdict(), ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def of(cls, persona: Persona) -> Self | None:
        """None for a persona that was not made as a twin."""
        if SHOWS not in persona.attributes:
            return None
        try:
            record = json.loads(str(persona.attributes[SHOWS]))
            answers = {name: ShownAnswer(*own) for name, own in record["answers"].items()}
            return cls(record["instrument"], record["attributes"], answers)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(
                f"the {SHOWS} of {persona.id!r} is not as agentsim wrote it; restore or drop that column"
            ) from None


def kinds_of_showing(personas: Iterable[Persona]) -> list[Showing]:
    """One for each list of attributes and items. Most twins differ only in their answers."""
    kinds: dict[str, Persona] = {}
    for persona in personas:
        if SHOWS in persona.attributes:  # taking the answers out is several times as fast as parsing
            kinds.setdefault(_ANSWER.sub("", str(persona.attributes[SHOWS])), persona)
    return [showing for persona in kinds.values() if (showing := Showing.of(persona))]


def is_ordered(item: Item) -> bool:
    """Whether a larger answer means more of something, as with ratings and numbers."""
    return item.is_scored or not item.has_options


def wording_mark(item: Item) -> str:
    """Equal for items with the same words, whatever their case and punctuation. Empty without a text."""
    words = re.findall(r"\w+", (item.text or "").casefold())
    return digest(words).hex()[:10] if words else ""


def items_named(instrument: Instrument, name: str) -> list[str]:
    """The ids that a name stands for: an item, a scale, or a question whose answer has several columns."""
    ids = [item.id for item in instrument.items]
    if name in ids:
        return [name]
    if places := instrument.key().get(name):
        return [ids[place] for place in places]
    return [one for one in ids if re.fullmatch(rf"{re.escape(name)}_\d+", one)]
