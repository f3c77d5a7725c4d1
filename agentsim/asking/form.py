"""An instrument as one persona sees it under one condition: its sheets, prompts and readings."""

from functools import lru_cache
from typing import Any

import numpy as np

from agentsim.asking.task import Question
from agentsim.asking.templates import Rendered
from agentsim.calls import Chat, Sample, Scoring
from agentsim.condition import Condition
from agentsim.errors import InputError
from agentsim.instruments import Instrument
from agentsim.personas import Persona
from agentsim.reading import Answer, Missing, read_reply
from agentsim.reading.answer import LEAST_MASS
from agentsim.records import Reading, Shown
from agentsim.seeds import digest, shuffled, uniforms

# Expected tokens of a reply, for each item.
_ANSWER_TOKENS = 7
_REASON_TOKENS = 35


class Form:
    def __init__(self, condition: Condition, instrument: Instrument, persona: Persona) -> None:
        self.condition, self.instrument, self.persona = condition, instrument, persona
        self._texts = instrument.texts(persona.sex or condition.asking.unknown_sex)
        self._displays: dict[Shown, tuple[list[str], tuple[str, ...]]] = {}

    def sheets(self) -> list[Shown]:
        """Items in the order asked. A sheet ends where it is full, or where the labels change."""
        asking, items = self.condition.asking, self.instrument.items
        order = list(range(len(items)))
        if asking.item_order == "shuffled":
            order = shuffled(order, "items", *self._whose)
        if asking.method == "probabilities":
            orders = tuple(filter(None, map(self._option_order, order)))
            return [Shown(tuple(order), orders)]
        groups: list[list[int]] = []
        for place in order:
            fits = groups and len(groups[-1]) < asking.items_per_request
            if fits and items[groups[-1][0]].labels == items[place].labels:
                groups[-1].append(place)
            else:
                groups.append([place])
        return [Shown(tuple(g), tuple(filter(None, [self._option_order(g[0])]))) for g in groups]

    @property
    def _whose(self) -> tuple[object, ...]:
        return self.condition.seed, self.persona.id, self.instrument.name

    def _option_order(self, place: int) -> tuple[int, ...]:
        if self.condition.asking.option_order == "fixed":
            return ()
        numbers = range(1, len(self.instrument.labels_of(self.instrument.items[place])) + 1)
        if self.condition.asking.option_order == "reversed":
            return tuple(reversed(numbers))
        return tuple(shuffled(numbers, "options", *self._whose, place))

    def _display(self, shown: Shown) -> tuple[list[str], tuple[str, ...]]:
        """A sheet's item texts and option labels, as shown."""
        if shown not in self._displays:
            labels = self.instrument.labels_of(self.instrument.items[shown.items[0]])
            if order := shown.order(0):
                labels = tuple(labels[number - 1] for number in order)
            self._displays[shown] = [self._texts[place] for place in shown.items], labels
        return self._displays[shown]

    def render(self, shown: Shown, again: bool = False) -> Rendered:
        texts, labels = self._display(shown)
        return self.condition.prompt.render(
            profile=self.persona.profile or "",
            persona={**self.persona.attributes, "id": self.persona.id},
            instructions=self.instrument.instructions,
            options=[{"number": number, "label": label} for number, label in enumerate(labels, 1)],
            items=[{"number": number, "text": text} for number, text in enumerate(texts, 1)],
            reason=self.condition.asking.reason,
            again=again,
        )

    def question(self, shown: Shown, again: bool = False) -> Question:
        condition = self.condition
        # The ids keep two items with the same text from sharing a sample.
        whose = self.persona.id, [self.instrument.items[place].id for place in shown.items]
        if condition.asking.method == "probabilities":
            singles = [_single(shown, place) for place in range(len(shown.items))]
            rendered = [self.render(single) for single in singles]
            counts = [len(self._display(single)[1]) for single in singles]
            scoring = Scoring([one.messages for one in rendered], counts, rendered[0].prefill)
            # Probabilities are stored untempered, so neither temperature nor seed is in their key.
            model = condition.backend.identity() | {"temperature": None}
            return Question("score", scoring, digest("score", whose, rendered, model))

        messages, prefill = self.render(shown, again)
        size, reason = len(shown.items), condition.asking.reason
        bare_number = size == 1 and not reason
        chat = Chat(
            messages,
            size * (_ANSWER_TOKENS + reason * _REASON_TOKENS),
            None if bare_number else _schema(size, len(self._display(shown)[1]), reason),
            prefill if bare_number else "",
        )
        alike = whose, messages, chat.prefill, condition.backend.identity(), condition.seed
        return Question("answer", chat, digest("answer", *alike))

    def read(
        self, sheet: int, shown: Shown, repeat: int, attempt: int, sample_id: int, sample: Sample
    ) -> Reading:
        texts = None
        answers: list[Answer]
        if sample.failed:
            answers = [Missing(sample.finish)] * len(shown.items)
        elif sample.probabilities is not None:
            answers = self._draw(shown, repeat, sample.probabilities)
        elif sample.finish == "refusal":
            answers = [Missing.REFUSAL] * len(shown.items)
        else:
            answers, texts = read_reply(sample.text, *self._display(shown), sample.finish != "stop")
            if sample.finish == "content_filter":
                answers = [Missing.FILTERED if a is Missing.CUT_OFF else a for a in answers]
        if shown.options:
            answers = [
                answer if isinstance(answer, Missing) else shown.order(place)[answer - 1]
                for place, answer in enumerate(answers)
            ]
        names = self.condition.name, self.persona.id, self.instrument.name
        return Reading(*names, sheet, repeat, attempt, sample_id, shown, answers, texts)

    def _draw(self, shown: Shown, repeat: int, probabilities: list[list[float]]) -> list[Answer]:
        # Hashing the probabilities in keeps the draws of unlike conditions independent.
        numbers = uniforms(len(shown.items), "draw", *self._whose, repeat, probabilities[0])
        width = max(map(len, probabilities))
        padded = np.array([row + [0.0] * (width - len(row)) for row in probabilities])
        chances = tempered(padded, self.condition.backend.temperature)
        cumulative = chances.cumsum(axis=1)
        picks = (cumulative <= numbers[:, None] * cumulative[:, -1:]).sum(axis=1) + 1
        pairs = zip(picks.tolist(), probabilities, strict=True)
        return [pick if sum(row) >= LEAST_MASS else Missing.LOW_MASS for pick, row in pairs]

    def check(self) -> None:
        """Refuse, before anything is spent, a template or an order that cannot give answers."""
        sheet = self.sheets()[0]
        if self.condition.asking.method == "probabilities":
            sheet = _single(sheet, 0)
        prompt = "\n".join(message["content"] for message in self.render(sheet).messages)
        if not all(text in prompt for text in self._display(sheet)[0]):
            raise InputError(
                f"the prompt {self.condition.prompt.name!r} leaves out items; loop over `items`, "
                'or add {% include "_questions.j2" %}'
            )
        unlabelled = any("" in self.instrument.labels_of(item) for item in self.instrument.items)
        if unlabelled and self.condition.asking.option_order == "shuffled":
            raise InputError(
                f"{self.instrument.name} has options without a label, which lose their meaning "
                'when shuffled; label them, or use option_order = "reversed"'
            )


def tempered(probabilities: Any, temperature: float | None) -> Any:
    """Chances that sum to 1 over the options, which are on the last axis, at a temperature."""
    chances = probabilities / np.maximum(probabilities.max(axis=-1, keepdims=True), 1e-300)
    if temperature == 0:
        chances = np.eye(chances.shape[-1])[chances.argmax(axis=-1)]
    elif temperature is not None:
        chances **= 1 / temperature
    return chances / np.maximum(chances.sum(axis=-1, keepdims=True), 1e-300)


def _single(shown: Shown, place: int) -> Shown:
    return Shown((shown.items[place],), (shown.order(place),) if shown.options else ())


@lru_cache(maxsize=256)
def _schema(size: int, options: int, reason: bool) -> dict[str, Any]:
    answer = {"type": "integer", "enum": list(range(1, options + 1))}
    if reason:
        answer = _closed_object({"reason": {"type": "string"}, "answer": answer})
    if size == 1:
        return answer
    return _closed_object({str(number): answer for number in range(1, size + 1)})


def _closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
