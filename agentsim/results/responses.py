"""The answers of one condition to one instrument, as arrays."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from agentsim.asking.form import tempered
from agentsim.model.answers import Missing
from agentsim.model.condition import Condition
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.records import OPEN_ANSWER
from agentsim.model.scoring import Scores, score
from agentsim.store.reader import Member, Reader, shown_of

# In `Responses.missing`, 0 is an answer and any other code is a place in this list.
REASONS: list[str | None] = [None, *(reason.value for reason in Missing)]
_ARRAYS = ("values", "missing", "attempt", "sample", "texts", "positions", "probabilities")
_ANSWERS_IN_A_CHUNK = 200_000


@dataclass(frozen=True)
class Responses:
    """Arrays have the shape (personas, repeats, items).

    `values` are options before reverse keying, and NaN where missing. `attempt` and `sample` say
    where each came from (0 where nothing did). `positions` are the places of the chosen options in
    the list as shown, where that was not the usual one. `probabilities` is (personas, items, options),
    untempered and in the instrument's order, where the method gave any.
    """

    condition: Condition
    instrument: Instrument
    personas: list[Persona]
    values: NDArray[np.float64]
    missing: NDArray[np.uint8]
    attempt: NDArray[np.int16]
    sample: NDArray[np.int32]
    texts: NDArray[np.object_] | None
    positions: NDArray[np.float64] | None
    probabilities: NDArray[np.float64] | None
    is_expected: bool = False

    @cached_property
    def scores(self) -> Scores:
        return score(self.instrument, self.values, [(p.sex, p.age) for p in self.personas])

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """Each persona's answers averaged over its repeats: (personas, items)."""
        counts = (self.missing == 0).sum(axis=1)
        return np.asarray(np.nansum(self.values, axis=1) / np.where(counts, counts, np.nan))

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each persona's share of its repeats on each option: (personas, items, options)."""
        if self.is_expected:
            return np.where(
                self.missing[:, 0, :, None] == 0,
                tempered(self.probabilities, self.condition.draw_temperature),
                np.nan,
            )
        options = np.arange(1, self.instrument.most_options + 1)
        counts = (self.values[..., None] == options).sum(axis=1)
        # An averaged answer is on no option.
        answered = (~np.isnan(self.values)).sum(axis=1)[..., None]
        is_whole = (counts.sum(axis=-1, keepdims=True) == answered).all(axis=0)
        return np.asarray(counts / np.where((answered > 0) & is_whole, answered, np.nan))

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> Self:
        """Just the personas at these places."""
        if np.array_equal(rows, np.arange(len(self.personas))):
            return self
        arrays = {name: own[rows] for name in _ARRAYS if (own := getattr(self, name)) is not None}
        return replace(self, personas=[self.personas[row] for row in rows], **arrays)

    def answering(self) -> Self:
        """Just the personas with an answer."""
        return self.take(np.flatnonzero((self.missing == 0).any(axis=(1, 2))))

    def ratings(self) -> Self | None:
        """Just the items whose options are ordered, if there are any."""
        places = [place for place, item in enumerate(self.instrument.items) if item.kind == "rating"]
        if len(places) in (0, len(self.instrument.items)):
            return self if places else None
        instrument = self.instrument.model_copy(
            update={"items": tuple(self.instrument.items[p] for p in places)}
        )
        arrays = {
            name: own.take(places, axis=1 if name == "probabilities" else 2)
            for name in _ARRAYS
            if (own := getattr(self, name)) is not None
        }
        return replace(self, instrument=instrument, **arrays)

    def expected(self) -> Self:
        """One repeat of expected values at the condition's temperature, where there are probabilities."""
        if self.probabilities is None:
            return self
        chances = tempered(self.probabilities, self.condition.draw_temperature)
        missing = self.missing.min(axis=1, keepdims=True)
        values = np.where(missing == 0, (chances @ np.arange(1.0, chances.shape[-1] + 1))[:, None], np.nan)
        return replace(
            self,
            values=values,
            missing=missing,
            attempt=self.attempt[:, :1],
            sample=self.sample[:, :1],
            texts=None,
            positions=self.values if self.positions is None else self.positions,
            is_expected=True,
        )


def conditions_of(store: Reader) -> list[Condition]:
    return [Condition(**definition) for definition in store.definitions().values()]


def chunk_size(answers_each: int) -> int:
    return max(1, min(2_000, _ANSWERS_IN_A_CHUNK // answers_each))


def in_chunks(store: Reader, condition: Condition, instrument: Instrument) -> Iterator[Responses]:
    """The responses a few personas at a time, so that memory does not grow with the run."""
    members = store.members(condition.name)
    size = chunk_size(condition.repeats * len(instrument.items))
    while chunk := list(islice(members, size)):
        yield responses_of(store, condition, instrument, chunk)


def responses_of(
    store: Reader, condition: Condition, instrument: Instrument, members: Sequence[Member]
) -> Responses:
    shape = len(members), condition.repeats, len(instrument.items)
    rowids = np.array([member.position for member in members])
    where = condition.name, instrument.name, members[0].position, members[-1].position
    # Until the end, a missing answer is the negative of its code.
    values = np.full(
        shape, -float(REASONS.index(Missing.SKIPPED if condition.imported_from else Missing.NOT_ASKED))
    )
    values[[member.problem is not None for member in members]] = -REASONS.index(Missing.NO_PROFILE)
    attempt, sample = np.zeros(shape, np.int16), np.zeros(shape, np.int32)
    texts = positions = probabilities = None

    if rows := store.reading_rows(*where):
        rowid, repeat, attempts, samples, items, options, answers, words = zip(*rows, strict=True)
        sizes = [text.count(",") + 1 for text in items]
        start = (np.searchsorted(rowids, rowid) * shape[1] + np.array(repeat) - 1) * shape[2]
        cells = np.repeat(start, sizes) + _sheets(items)
        given, tries = _numbers(answers), np.repeat(attempts, sizes)
        chosen = _best(cells, given, tries)

        def put(array: Any, entries: Any) -> Any:
            array.reshape(-1)[cells[chosen]] = entries[chosen]
            return array

        put(values, given)
        put(attempt, tries)
        put(sample, np.repeat(samples, sizes))
        if any(words):
            each = (json.loads(text) if text else [None] * n for text, n in zip(words, sizes, strict=True))
            texts = put(
                np.full(shape, None, dtype=object), np.array([t for row in each for t in row], dtype=object)
            )
        if any(options):
            orders = (
                shown.order(n) for shown in map(shown_of, items, options) for n in range(len(shown.items))
            )
            places = [
                own.index(v) + 1 if own and v > 0 else np.nan
                for own, v in zip(orders, given.tolist(), strict=True)
            ]
            positions = put(np.full(shape, np.nan), np.array(places))

    missing = np.where(values < 0, -values, 0).astype(np.uint8)
    values[values <= OPEN_ANSWER] = np.nan
    if condition.asking.method != "choice":
        probabilities = np.full((shape[0], shape[2], instrument.most_options), np.nan)
        for own_rowid, shown, chances in store.scored_rows(*where):
            persona = probabilities[np.searchsorted(rowids, own_rowid)]
            for number, (item, row) in enumerate(zip(shown.items, chances, strict=True)):
                if row:
                    persona[item] = 0
                    persona[item, np.array(shown.order(number) or range(1, len(row) + 1)) - 1] = row
    personas = [member.persona for member in members]
    return Responses(
        condition, instrument, personas, values, missing, attempt, sample, texts, positions, probabilities
    )


def _sheets(items: Sequence[str]) -> NDArray[np.intp]:
    """The sheets' items end to end. Most sheets are alike, so each is parsed once."""
    parsed = {text: np.array(json.loads(text), dtype=np.intp) for text in set(items)}
    return np.concatenate([parsed[text] for text in items])


def _numbers(arrays: Sequence[str]) -> NDArray[np.float64]:
    """JSON arrays end to end, with each reason for a missing answer as the negative of its code."""
    text = ",".join(arrays).replace("[", "").replace("]", "")
    if '"' in text:
        for code, reason in enumerate(REASONS):
            text = text.replace(f'"{reason}"', str(-code))
    return np.fromstring(text, dtype=np.float64 if "." in text else np.int32, sep=",").astype(float)


def _best(cells: NDArray[np.intp], given: NDArray[np.float64], tries: NDArray[np.int64]) -> Any:
    """For each cell, the first attempt that gave an answer, or else the last attempt."""
    if tries.max() == 1:
        return slice(None)
    rank = np.where(given >= 0, tries, 2 * tries.max() + 1 - tries)
    order = np.lexsort((rank, cells))
    return order[np.diff(cells[order], prepend=-1) > 0]
