"""A sample as the reply to a sheet, for an item's kind to read."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from agentsim.asking.reading.prose import read_prose
from agentsim.asking.reading.reply import exact_values, read_reply
from agentsim.asking.reading.text import before_made_up_items, is_refusal
from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.model.answers import LARGEST_NUMBER, Answer, Missing, Read
from agentsim.model.calls import Sample
from agentsim.model.options import Offer

if TYPE_CHECKING:
    from agentsim.asking.reading.parts import Shape

_MAY_BE_THOUSANDS = re.compile(r"\.\d{3}")


def failure_of(sample: Sample) -> Missing | None:
    """Why the sample holds no answer at all, where the provider said so."""
    return Missing(sample.finish) if sample.failed or sample.finish == "refusal" else None


@dataclass(slots=True)
class SampleReply:
    sample: Sample
    texts: Sequence[str]
    offer: Offer

    def options(self) -> Read:
        sample, offer = self.sample, self.offer
        if failure := failure_of(sample):
            return Read([failure] * len(self.texts))
        stated, reasons = read_reply(
            sample.text, self.texts, offer.labels, sample.finish != "stop", offer.numbers
        )
        answers = self._with_filtered(stated)
        if offer.numbers != offer.codes:
            code_of: dict[Answer, Answer] = dict(zip(offer.numbers, offer.codes, strict=True))
            answers = [code_of.get(answer, answer) for answer in answers]
        return Read(answers, reasons)

    # The readers of other forms take a while to load, and most runs never need them.

    def numbers(self, bounds: tuple[float, float] | None) -> Read:
        if exact := self._exact(_is_a_number):
            return Read(exact)
        from agentsim.asking.reading.numbers import OneNumber

        return self._read(OneNumber(self.offer, bounds))

    def selections(self) -> Read:
        if exact := self._exact_options():
            return Read(exact)
        from agentsim.asking.reading.lists import Selection

        return self._read(Selection(self.offer))

    def rankings(self, count: int) -> Read:
        if exact := self._exact_options():
            return Read(exact)
        from agentsim.asking.reading.lists import Ranking

        return self._read(Ranking(self.offer, count))

    def amounts(self, count: int, total: float) -> Read:
        if exact := self._exact(lambda own: _is_a_list(own) and len(own) == count):
            return Read(list(map(tuple, exact)))
        from agentsim.asking.reading.lists import Amounts

        return self._read(Amounts(self.offer, count, total))

    def _exact(self, fits: Callable[[Any], bool]) -> list[Any]:
        text = self.sample.text
        if self.sample.finish != "stop" or _MAY_BE_THOUSANDS.search(text):
            return []
        values = exact_values(text, len(self.texts), cut_off=False)
        return values if all(map(fits, values)) else []

    def _exact_options(self) -> list[Answer]:
        codes = dict(zip(self.offer.numbers, self.offer.codes, strict=True))
        lists = self._exact(lambda own: _is_a_list(own) and codes.keys() >= set(own))
        return [tuple(codes[number] for number in own) for own in lists]

    def _read(self, shape: "Shape") -> Read:
        from agentsim.asking.reading.parts import read_parts

        if failure := failure_of(self.sample):
            return Read([failure] * len(self.texts))
        answers, reasons = read_parts(self.sample.text, self.texts, shape, self.sample.finish != "stop")
        return Read(self._with_filtered(answers), reasons)

    def _with_filtered(self, answers: Sequence[Answer]) -> list[Answer]:
        if self.sample.finish != "content_filter":
            return list(answers)
        return [Missing.FILTERED if answer is Missing.CUT_OFF else answer for answer in answers]

    def prose(self) -> Answer:
        sample = self.sample
        own, made_up = before_made_up_items(without_reasoning(sample.text))
        if made_up and sample.finish in ("stop", "length"):
            sample = Sample(own, "stop")
        words, problem = read_prose(sample)
        return problem or words

    def values(self, check: Callable[[JsonValue], Answer]) -> Read:
        """Only a reply that is JSON and nothing else is read: an object by item, or one bare value."""
        size = len(self.texts)
        entries = self._json()
        if isinstance(entries, Missing):
            return Read([entries] * size)
        if size == 1 and not (isinstance(entries, dict) and "1" in entries):
            entries = {"1": entries}
        keys = [str(number) for number in range(1, size + 1)]
        if not isinstance(entries, dict) or any(re.search(r"\d", key) for key in entries.keys() - keys):
            return Read([Missing.WRONG_KEYS] * size)

        answers: list[Answer] = []
        reasons: list[str | None] = []
        for key in keys:
            entry, reason = entries.get(key), None
            if isinstance(entry, dict) and "answer" in entry:
                entry, reason = entry["answer"], entry.get("reason")
            answers.append(Missing.SKIPPED if entry is None else check(entry))
            reasons.append(reason if isinstance(reason, str) else None)
        return Read(answers, reasons if any(reasons) else None)

    def _json(self) -> Any:
        if failure := failure_of(self.sample):
            return failure
        if self.sample.finish != "stop":
            return Missing.CUT_OFF if self.sample.finish == "length" else Missing.FILTERED
        text = without_reasoning(self.sample.text).strip().removeprefix("```json").strip("`\n ")
        try:
            return json.loads(text, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            if not text:
                return Missing.EMPTY
            return Missing.REFUSAL if is_refusal(text) else Missing.UNREADABLE


def _is_a_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= LARGEST_NUMBER


def _is_a_list(value: Any) -> bool:
    return type(value) is list and all(map(_is_a_number, value))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key has two values")
    return dict(pairs)
