"""An instrument as one persona sees it under one condition."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from agentsim.asking.layout import Layout
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import Messages
from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.options import Offer, numbers_beside
from agentsim.model.persona import Persona
from agentsim.model.records import Shown
from agentsim.model.templates import Rendered


class Display(NamedTuple):
    """A sheet's texts and options as shown. Its `first` item has the layout that all of them share."""

    first: Item
    texts: list[str]
    offer: Offer


class Form:
    def __init__(self, condition: Simulated, instrument: Instrument, persona: Persona) -> None:
        self.condition, self.instrument, self.persona = condition, instrument, persona
        self.layout = Layout(condition, instrument, persona.id)
        self._displays: dict[Shown, Display] = {}

    @cached_property
    def _texts(self) -> list[str]:
        return self.instrument.texts(self.persona.sex or self.condition.asking.unknown_sex)

    def display(self, shown: Shown) -> Display:
        if (display := self._displays.get(shown)) is None:
            first = self.instrument.items[shown.items[0]]
            texts = [self._texts[place] for place in shown.items]
            display = self._displays[shown] = Display(first, texts, self._offer(first, shown.order(0)))
        return display

    def _offer(self, item: Item, order: tuple[int, ...]) -> Offer:
        """Options that were given codes keep them in any order. The others are counted as they come."""
        labels, codes = self.instrument.labels_of(item), self.instrument.codes_of(item)
        if order:
            labels = tuple(labels[place - 1] for place in order)
            codes = tuple(codes[place - 1] for place in order)
        numbers = codes if self.instrument.given_codes(item) else tuple(range(1, len(labels) + 1))
        if self.condition.rules > 1:
            numbers = numbers_beside(labels, numbers)
        return Offer(numbers, labels, codes)

    def instructions_for(self, item: Item) -> str:
        if self.condition.rules == 1 and self.instrument.labels and (item.labels or not item.is_scored):
            return "Answer for yourself."
        return self.instrument.instructions_for(item)

    def render(self, shown: Shown, again: bool = False) -> Rendered:
        (first, texts, offer), asking = self.display(shown), self.condition.asking
        options = zip(offer.numbers, offer.labels, strict=True)
        return self.condition.template.render(
            profile=self.persona.profile or "",
            persona={**self.persona.attributes, "id": self.persona.id},
            instructions=self.instructions_for(first),
            options=[{"number": number, "label": label} for number, label in options],
            items=[{"number": number, "text": text} for number, text in enumerate(texts, 1)],
            wanted=first.wanted,
            placeholder=first.placeholder,
            reason=asking.reason,
            stated=asking.method == "stated",
            again=again,
        )

    def whose(self, shown: Shown) -> tuple[str, list[str]]:
        """The ids in a request's key, so that two personas or items of one text never share a sample."""
        return self.persona.id, [self.instrument.items[place].id for place in shown.items]

    def turn(self, shown: Shown, answers: Mapping[int, tuple[Answer, str | None]]) -> Messages:
        """A finished sheet as an exchange for the agent's memory: the answers that stand, as shown."""
        first, _, offer = self.display(shown)
        given: dict[str, Any] = {}
        for number, item in enumerate(shown.items, 1):
            answer, reason = answers[item]
            if not isinstance(answer, Missing):
                value = first.as_replied(answer, offer)
                given[str(number)] = {"reason": reason, "answer": value} if reason else value
        if not given:
            return []
        reply = given if len(shown.items) > 1 else given["1"]
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        return [self.render(shown).messages[-1], {"role": "assistant", "content": text}]
