"""An instrument as one persona sees it under one condition: its prompts, and their readings."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from agentsim.asking.layout import sheets_of
from agentsim.asking.reading import Answer, Missing, read_reply
from agentsim.asking.reading.distributions import Distribution, read_stated, read_tokens
from agentsim.asking.reading.prose import read_prose
from agentsim.asking.schemas import reply_schema
from agentsim.asking.task import Question
from agentsim.model.answers import LEAST_MASS
from agentsim.model.calls import Chat, Messages, Sample, Scoring
from agentsim.model.condition import Condition
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.records import OPEN_ANSWER, Reading, Shown
from agentsim.model.templates import Rendered
from agentsim.util.seeds import digest, uniforms

# Expected tokens of a reply, for each item.
_ANSWER_TOKENS, _REASON_TOKENS, _CHANCE_TOKENS, _OPEN_TOKENS = 7, 35, 5, 120


class Form:
    def __init__(self, condition: Condition, instrument: Instrument, persona: Persona) -> None:
        self.condition, self.instrument, self.persona = condition, instrument, persona
        self._displays: dict[Shown, tuple[list[str], tuple[str, ...]]] = {}

    @cached_property
    def sheets(self) -> list[Shown]:
        return sheets_of(self.condition, self.instrument, self.persona.id)

    @cached_property
    def _texts(self) -> list[str]:
        return self.instrument.texts(self.persona.sex or self.condition.asking.unknown_sex)

    def display(self, shown: Shown) -> tuple[list[str], tuple[str, ...]]:
        """A sheet's item texts and option labels, as shown. An open question has no labels."""
        if (display := self._displays.get(shown)) is None:
            labels = self.instrument.labels_of(self.instrument.items[shown.items[0]])
            if order := shown.order(0):
                labels = tuple(labels[number - 1] for number in order)
            display = self._displays[shown] = [self._texts[place] for place in shown.items], labels
        return display

    def requests_of(self, sheet: Shown) -> list[Shown]:
        """A sheet as the prompts that it takes: one, or one for each item if they are scored."""
        if not self.condition.scores_in_process:
            return [sheet]
        return [
            Shown((item,), (sheet.order(place),) if sheet.options else ())
            for place, item in enumerate(sheet.items)
        ]

    def render(self, shown: Shown, again: bool = False) -> Rendered:
        (texts, labels), asking = self.display(shown), self.condition.asking
        first = self.instrument.items[shown.items[0]]
        return self.condition.prompt.render(
            profile=self.persona.profile or "",
            persona={**self.persona.attributes, "id": self.persona.id},
            instructions=self.instrument.instructions_for(first),
            options=[{"number": number, "label": label} for number, label in enumerate(labels, 1)],
            items=[{"number": number, "text": text} for number, text in enumerate(texts, 1)],
            reason=asking.reason,
            stated=asking.method == "stated",
            again=again,
        )

    def turn(self, shown: Shown, answers: Mapping[int, tuple[Any, str | None]]) -> Messages:
        """A finished sheet as an exchange for the agent's memory: the answers that stand, as shown."""
        given = {}
        for number, item in enumerate(shown.items, 1):
            value, words = answers[item]
            if not isinstance(value, Missing):
                order = shown.order(number - 1)
                value = words if value == OPEN_ANSWER else order.index(value) + 1 if order else value
                given[str(number)] = {"reason": words, "answer": value} if words and value != words else value
        if not given:
            return []
        reply = given if len(shown.items) > 1 else given["1"]
        text = json.dumps(reply, ensure_ascii=False) if isinstance(reply, dict) else str(reply)
        return [self.render(shown).messages[-1], {"role": "assistant", "content": text}]

    def question(self, shown: Shown, again: bool = False, history: Sequence[dict[str, str]] = ()) -> Question:
        condition, method = self.condition, self.condition.asking.method
        # The ids keep two items with the same text from sharing a sample.
        whose = self.persona.id, [self.instrument.items[place].id for place in shown.items]
        model = condition.backend.identity()
        if method == "probabilities":  # they are stored untempered, and fit any temperature and seed
            model["temperature"] = None
        if condition.scores_in_process:
            singles = self.requests_of(shown)
            rendered = [self.render(single) for single in singles]
            counts = [len(self.display(single)[1]) for single in singles]
            scoring = Scoring([one.messages for one in rendered], counts, rendered[0].prefill)
            return Question("score", scoring, digest("score", whose, rendered, model))

        (*opening, last), prefill = self.render(shown, again)
        size, options, reason = len(shown.items), len(self.display(shown)[1]), condition.asking.reason
        is_bare = size == 1 and not reason and method != "stated"
        each = _ANSWER_TOKENS + reason * _REASON_TOKENS + (method == "stated") * options * _CHANCE_TOKENS
        chat = Chat(
            [*opening, *history, last],
            size * each if options else _OPEN_TOKENS,
            None if is_bare or not options else reply_schema(size, options, reason, method == "stated"),
            prefill if is_bare and options else "",
            logprobs=method == "probabilities",
        )
        if chat.logprobs:
            return Question("score", chat, digest("score", whose, chat.messages, model))
        return Question(
            "answer", chat, digest("answer", whose, chat.messages, chat.prefill, model, condition.seed)
        )

    def read(
        self, sheet: int, shown: Shown, repeats: Iterable[int], attempt: int, sample_id: int, sample: Sample
    ) -> list[Reading]:
        """A reading for each of `repeats`. Only probabilities serve more than one."""
        names = self.condition.name, self.persona.id, self.instrument.name, sheet
        if self.condition.asking.method == "choice":
            answers, texts = self._chosen(shown, sample)
            return [
                Reading(*names, repeat, attempt, sample_id, shown, _mapped(answers, shown), texts)
                for repeat in repeats
            ]
        distributions = self._distributions(shown, sample)
        rows = [own if isinstance(own, list) else [] for own in distributions]
        derived = None if self.condition.scores_in_process else rows
        # What was scored, or else the probabilities, keeps the draws of unlike conditions independent.
        source = sample.text if self.condition.scores_in_process and sample.text else rows
        whose = digest(
            self.condition.seed, self.persona.id, self.instrument.name, sheet, attempt, source
        ).hex()
        return [
            Reading(
                *names,
                repeat,
                attempt,
                sample_id,
                shown,
                _mapped(answers, shown),
                None,
                derived if repeat == 1 else None,
            )
            for repeat, answers in self._draws(distributions, rows, list(repeats), whose)
        ]

    def _chosen(self, shown: Shown, sample: Sample) -> tuple[list[Answer], list[str | None] | None]:
        texts, labels = self.display(shown)
        if not labels:
            words, problem = read_prose(sample)
            return ([problem], None) if problem else ([OPEN_ANSWER], [words])
        if sample.finish == "stop":
            return read_reply(sample.text, texts, labels)
        if sample.failed or sample.finish == "refusal":
            return [Missing(sample.finish)] * len(texts), None
        answers, reasons = read_reply(sample.text, texts, labels, cut_off=True)
        if sample.finish == "content_filter":
            answers = [Missing.FILTERED if answer is Missing.CUT_OFF else answer for answer in answers]
        return answers, reasons

    def _distributions(self, shown: Shown, sample: Sample) -> list[Distribution]:
        (texts, labels), cut_off = self.display(shown), sample.finish != "stop"
        if sample.failed or sample.finish == "refusal":
            return [Missing(sample.finish)] * len(texts)
        if self.condition.scores_in_process:
            return list(sample.probabilities or [])
        if self.condition.asking.method == "stated":
            return read_stated(sample.text, len(texts), labels, cut_off)
        return [read_tokens(sample.text, sample.tokens or [], texts[0], labels, cut_off)]

    def _draws(
        self, distributions: list[Distribution], rows: list[list[float]], repeats: list[int], whose: str
    ) -> Iterable[tuple[int, list[Answer]]]:
        width = max(1, *map(len, rows))
        padded = np.array([row + [0.0] * (width - len(row)) for row in rows])
        cumulative = tempered(padded, self.condition.draw_temperature).cumsum(axis=1)
        problems = [
            own if isinstance(own, Missing) else Missing.LOW_MASS if sum(own) < LEAST_MASS else None
            for own in distributions
        ]
        for repeat in repeats:
            numbers = uniforms(len(rows), "draw", whose, repeat)
            picks = (cumulative <= numbers[:, None] * cumulative[:, -1:]).sum(axis=1) + 1
            yield repeat, [problem or pick for problem, pick in zip(problems, picks.tolist(), strict=True)]


def _mapped(answers: list[Answer], shown: Shown) -> list[Answer]:
    """From the options as shown to the instrument's own."""
    if not shown.options:
        return answers
    return [a if isinstance(a, Missing) else shown.order(place)[a - 1] for place, a in enumerate(answers)]


def tempered(probabilities: Any, temperature: float | None) -> Any:
    """Chances that sum to 1 over the options, which are on the last axis, at a temperature."""
    chances = probabilities / np.maximum(probabilities.max(axis=-1, keepdims=True), 1e-300)
    if temperature == 0:
        chances = np.eye(chances.shape[-1])[chances.argmax(axis=-1)]
    elif temperature is not None:
        chances **= 1 / temperature
    return chances / np.maximum(chances.sum(axis=-1, keepdims=True), 1e-300)
