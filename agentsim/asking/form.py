"""An instrument as one persona sees it under one condition."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from agentsim.asking.layout import Layout
from agentsim.asking.route import Route
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import Messages
from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.languages import translated
from agentsim.model.options import Offer, numbers_beside
from agentsim.model.persona import Persona
from agentsim.model.records import Shown
from agentsim.model.templates import Rendered


class Display(NamedTuple):
    """A sheet's texts and options as shown. Its `first` item has the layout that all of them share."""

    first: Item
    texts: list[str]
    offer: Offer
    instructions: str  # after any notes and stimuli


def for_a_template(persona: Persona, condition: Simulated) -> dict[str, Any]:
    """What a template gets as `persona`. It is not told what an experiment dealt."""
    return {**persona.without(condition.assigned_names).attributes, "id": persona.id}


class Form:
    """`answers` are those of one sitting, by place. They matter only where later items depend on them.

    `recap` is the talk that the persona has had. It goes before whatever the template puts to the persona.
    """

    def __init__(
        self,
        condition: Simulated,
        instrument: Instrument,
        persona: Persona,
        answers: Mapping[int, Answer] | None = None,
        may_end: bool = True,
        recap: Messages | None = None,
    ) -> None:
        self.condition, self.instrument, self.persona = condition, instrument, persona
        self._recap = recap
        self._phrases = condition.template.phrases_for(instrument.language)
        self.layout = Layout(condition, instrument, persona.id)
        self._sex = persona.sex or condition.asking.unknown_sex
        self._route = None
        if not self.layout.flow.is_plain:
            self._route = Route(self.layout, persona, self._sex, {} if answers is None else answers, may_end)
        self._displays: dict[Shown, Display] = {}

    @property
    def names(self) -> tuple[str, str, str]:
        """Those of the condition, the persona and the instrument, with which a reading begins."""
        return self.condition.name, self.persona.id, self.instrument.name

    @property
    def is_interview(self) -> bool:
        """Whether a sheet may depend on the answers before it."""
        return self.condition.asking.memory or self.layout.flow.follows_answers

    def given(self, answers: Mapping[int, Answer], may_end: bool = True) -> "Form":
        """The form of one sitting. It reads `answers` as they grow."""
        return Form(self.condition, self.instrument, self.persona, answers, may_end, self._recap)

    def is_shown(self, place: int) -> bool:
        return self._route is None or self._route.scene(place) is not None

    @cached_property
    def _texts(self) -> list[str]:
        return self.instrument.texts(self._sex)

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        return for_a_template(self.persona, self.condition)

    def display(self, shown: Shown) -> Display:
        if (display := self._displays.get(shown)) is None:
            display = self._displays[shown] = self._display(shown)
        return display

    def _display(self, shown: Shown) -> Display:
        first = self.instrument.items[shown.items[0]]
        offer, instructions = self.instrument.offered(first), self.instructions_for(first)
        texts = [self._texts[place] for place in shown.items]
        scenes = [self._route.scene(place) for place in shown.items] if self._route else []
        if scenes and scenes[0]:
            texts = [scene.text for scene in scenes if scene]
            offer = offer._replace(labels=scenes[0].labels)
            if instructions == self.instrument.instructions:
                instructions = scenes[0].instructions
            instructions = "\n\n".join([*scenes[0].passages, instructions])
        return Display(first, texts, self._numbered(first, offer, shown.order(0)), instructions)

    def _numbered(self, item: Item, offer: Offer, order: tuple[int, ...]) -> Offer:
        """Options that were given codes keep them in any order. The others are counted as they come."""
        _, labels, codes = offer
        if order:
            labels = tuple(labels[place - 1] for place in order)
            codes = tuple(codes[place - 1] for place in order)
        numbers = tuple(range(1, len(labels) + 1))
        if item.has_numbers_in_labels:
            if self.instrument.given_codes(item):
                numbers = codes
            if self.condition.rules > 1:
                numbers = numbers_beside(labels, numbers)
        return Offer(numbers, labels, codes)

    def instructions_for(self, item: Item) -> str:
        if self.condition.rules == 1 and self.instrument.labels and (item.labels or not item.is_scored):
            return "Answer for yourself."
        return self.instrument.instructions or translated(
            self.instrument.instructions_for(item), self._phrases
        )

    def render(self, shown: Shown, again: bool = False) -> Rendered:
        rendered = self._render(shown, again)
        if self._recap:
            rendered.messages[-1:-1] = self._recap
        return rendered

    def _render(self, shown: Shown, again: bool) -> Rendered:
        (first, texts, offer, instructions), asking = self.display(shown), self.condition.asking
        options = zip(offer.numbers, offer.labels, strict=True) if first.has_options else ()
        return self.condition.template.in_language(self.instrument.language).render(
            profile=self.persona.profile or "",
            persona=self._attributes,
            instructions=instructions,
            options=[{"number": number, "label": label} for number, label in options],
            items=[{"number": number, "text": text} for number, text in enumerate(texts, 1)],
            wanted=translated(first.wanted, self._phrases),
            placeholder=translated(first.placeholder, self._phrases),
            kind=first.kind,
            limits=first.limits(offer),
            reason=asking.reason,
            stated=asking.method == "stated",
            again=again,
        )

    def whose(self, shown: Shown) -> tuple[str, list[str]]:
        """The ids in a request's key, so that two personas or items of one text never share a sample."""
        return self.persona.id, [self.instrument.items[place].id for place in shown.items]

    def turn(
        self, shown: Shown, answers: Mapping[int, Answer], reasons: Mapping[int, str | None]
    ) -> Messages:
        """A finished sheet as an exchange for the agent's memory: the answers that stand, as shown."""
        first, _, offer, _ = self.display(shown)
        given: dict[str, Any] = {}
        for number, item in enumerate(shown.items, 1):
            answer, reason = answers[item], reasons.get(item)
            if not isinstance(answer, Missing):
                value = first.as_replied(answer, offer)
                given[str(number)] = {"reason": reason, "answer": value} if reason else value
        if not given:
            return []
        reply = given if len(shown.items) > 1 else given["1"]
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        return [self.render(shown).messages[-1], {"role": "assistant", "content": text}]
