"""Each twin's profile, and its record of what that shows."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agentsim.errors import listing
from agentsim.model.answers import Answer
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.persona import SHOWS, WITHHOLDS, Persona
from agentsim.model.templates import Template
from agentsim.model.twin import Showing, ShownAnswer, is_ordered, wording_mark
from agentsim.personas.identifying import identifying, is_kept
from agentsim.personas.in_words import in_words, told_by
from agentsim.personas.own_answers import AnswerWords
from agentsim.personas.settings import PersonaSettings
from agentsim.personas.survey_weights import named_or_found, values_by_attribute
from agentsim.util.tables.cells import Value

log = logging.getLogger(__name__)


class Person(NamedTuple):
    """With their answers to the items that are shown."""

    persona: Persona
    answers: dict[str, Answer]


class TwinProfiles:
    """`weights` names the survey weights, or is None to have them found. `items` are those to show."""

    def __init__(
        self,
        settings: PersonaSettings,
        weights: Sequence[str] | None,
        instrument: Instrument,
        items: Sequence[Item],
        everyone: Sequence[Persona],
        folder: Path,
    ) -> None:
        self._settings, self._instrument, self._items = settings, instrument, items
        self._words = AnswerWords(instrument, items)
        self._abouts = {item.id: (is_ordered(item), item.scale, wording_mark(item)) for item in items}
        self._declining = {item.id: set(instrument.missing_of(item).values()) for item in items}
        recipe = "minimal" if settings.write == "minimal" else "skeleton"
        self._template = Template.load(recipe, folder, "writing")

        columns = values_by_attribute(everyone)
        self._weights = named_or_found(weights, columns)
        self._assigned = instrument.assigned_names()  # people do not know which arm they are in
        kept = settings.kept_columns()
        self._private = {name for name in identifying(columns, {}) if not is_kept(name, kept)}
        self._told: dict[str, None] = {}
        self._withheld: set[str] = set()

    def twin_of(self, person: Person) -> Persona | None:
        """None if there is nothing to tell. Where a model writes the profile, this one is its notes."""
        persona = person.persona
        withheld = [name for name in (*self._weights, *self._assigned) if name in persona.attributes]
        about, told = self._about(persona, {*withheld, *self._private})
        known = told | {name: persona.attributes[name] for name in self._assigned if name in withheld}
        profile = "\n\n".join(filter(None, [about, self._words.of(person.answers, persona.sex, known)]))
        if not profile and not told:
            return None

        self._told |= dict.fromkeys(told)
        self._withheld.update(withheld)
        answers = {name: self._recorded(name, answer) for name, answer in person.answers.items()}
        showing = Showing(self._instrument.name, list(told), answers)
        attributes = persona.attributes | {SHOWS: showing.as_attribute()}
        if withheld:
            attributes[WITHHOLDS] = " ".join(withheld)
        return Persona.as_stored(persona.id, profile, attributes)

    def _about(self, persona: Persona, untold: set[str]) -> tuple[str, dict[str, Value]]:
        """What stands before the answers, and the attributes that the model is told."""
        settings = self._settings
        told = told_by(settings.write, persona.without(untold))
        if settings.needs_writer:
            return persona.profile or "", told
        if persona.profile and not settings.write:
            return persona.profile, {}
        if not told:
            return "", told
        return in_words(told, self._template), told

    def _recorded(self, item: str, answer: Answer) -> ShownAnswer:
        if isinstance(answer, int | float) and answer not in self._declining[item]:
            return ShownAnswer(answer, *self._abouts[item])
        return ShownAnswer(None, *self._abouts[item])

    def announce(self) -> None:
        """Every column that was no item is an attribute, so one could be the very thing to predict."""
        if self._told:
            log.warning(
                "The twins are told these attributes: %s. Set columns to choose.", listing(self._told, 40)
            )
        if weights := [name for name in self._weights if name in self._withheld]:
            log.warning(
                "Taken for survey weights, and so kept but not told to the twins: %s. Set weight to choose.",
                listing(weights),
            )
        if self._items and self._instrument.terms:
            log.warning("%s: %s", self._instrument.name, self._instrument.terms)
        if self._items and self._settings.needs_writer:
            log.warning(
                "The twins' own answers go to the writer, who may blur or drop them. The twins see only what "
                "it writes; leave out write to show them the answers themselves."
            )
