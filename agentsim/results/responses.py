"""The answers of one condition to one instrument, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agentsim.asking.methods import Drawn, method_of, tempered
from agentsim.model.answers import Missing
from agentsim.model.condition import Condition, Simulated
from agentsim.model.cutting import cut_to
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.scoring import Scores, score

# In `Responses.missing`, 0 is an answer and any other code is a place in this list.
REASONS: list[str | None] = [None, *(reason.value for reason in Missing)]
_ARRAYS = ("values", "missing", "attempt", "sample", "texts", "positions", "declined")
_BY_OPTION = ("probabilities", "declining")


@dataclass(frozen=True, repr=False)
class Responses:
    """Arrays have the shape (personas, repeats, items).

    `values` are the options' codes before reverse keying, and NaN where missing. `attempt` and `sample` say
    where each came from (0 where nothing did). `texts` holds open answers, and the reasons given for others.
    `positions` are the places of the chosen options in the list as shown, where that was not the usual one.
    `probabilities` is (personas, items, options), untempered and in the instrument's order, where the
    method gave any. An item whose answer has several parts appears in `instrument` as its columns.

    Missing options, such as "Don't know", are in none of those. `declined` has the place of the chosen one
    among its item's, from 1, and `declining` has their probabilities.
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
    drawn: "Responses | None" = None  # beside expected values, the draws from the same probabilities
    declined: NDArray[np.int8] | None = None
    declining: NDArray[np.float64] | None = None

    @property
    def is_expected(self) -> bool:
        return self.drawn is not None

    @property
    def sittings(self) -> "Responses":
        """The single answers, whose spread and noise expected values lack."""
        return self.drawn or self

    @property
    def simulated(self) -> Simulated | None:
        """The condition, unless its answers were imported."""
        return self.condition if isinstance(self.condition, Simulated) else None

    @property
    def seed(self) -> int:
        """For an analysis's random draws. A study's own may be negative, which numpy refuses."""
        return self.condition.seed % 2**64

    @cached_property
    def scores(self) -> Scores:
        return score(self.instrument, self.values, [(p.sex, p.age) for p in self.personas])

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """Each persona's answers averaged over its repeats: (personas, items). Open answers have none."""
        counts = (~np.isnan(self.values)).sum(axis=1)
        return np.asarray(np.nansum(self.values, axis=1) / np.where(counts, counts, np.nan))

    @cached_property
    def codes(self) -> NDArray[np.float64]:
        """Each option's code: (items, options), and NaN past an item's last."""
        codes = np.full((len(self.instrument.items), self.instrument.most_options), np.nan)
        for row, item in zip(codes, self.instrument.items, strict=True):
            own = self.instrument.codes_of(item)
            row[: len(own)] = own
        return codes

    @cached_property
    def places(self) -> NDArray[np.int8]:
        """Where each chosen option stands in its item's list, from 1. A gap or an average is at 0."""
        places = np.zeros(self.values.shape, np.int8)
        for place, codes in enumerate(self.codes.T, 1):
            places[self.values == codes] = place
        return places

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each persona's share of its repeats on each option: (personas, items, options)."""
        if self.is_expected:
            return np.where(self.missing[:, 0, :, None] == 0, self._chances(), np.nan)
        counts = (self.values[..., None] == self.codes).sum(axis=1)
        # An averaged answer is on no option.
        answered = (~np.isnan(self.values)).sum(axis=1)[..., None]
        is_whole = (counts.sum(axis=-1, keepdims=True) == answered).all(axis=0)
        return np.asarray(counts / np.where((answered > 0) & is_whole, answered, np.nan))

    @cached_property
    def offered_probabilities(self) -> NDArray[np.float64] | None:
        """`probabilities`, with those of each item's missing options straight after its real ones."""
        if self.probabilities is None or self.declining is None:
            return self.probabilities
        return self._joined(self.probabilities, self.declining)

    @cached_property
    def offered_shares(self) -> NDArray[np.float64]:
        """`shares`, likewise with the missing options, and so of all who chose any option."""
        if self.declined is None:
            return self.shares
        if self.is_expected:
            chances = self._tempered(self.offered_probabilities)
            has_chosen = np.isin(self.missing[:, 0, :, None], [0, REASONS.index(Missing.DECLINED)])
            return np.where(has_chosen, chances, np.nan)
        answered = (~np.isnan(self.values)).sum(axis=1)[..., None]
        most_missing = max(len(self.instrument.missing_of(item)) for item in self.instrument.items)
        places = np.arange(1, most_missing + 1)
        real = np.where(answered > 0, self.shares * answered, 0)
        counts = self._joined(real, (self.declined[..., None] == places).sum(axis=1))
        total = counts.sum(axis=-1, keepdims=True)
        return np.asarray(counts / np.where(total > 0, total, np.nan))

    def _joined(self, real: NDArray[np.float64], missing: NDArray[np.float64]) -> NDArray[np.float64]:
        joined = np.zeros((*real.shape[:2], self.instrument.most_offered))
        for place, item in enumerate(self.instrument.items):
            count, more = len(self.instrument.codes_of(item)), len(self.instrument.missing_of(item))
            joined[:, place, :count] = real[:, place, :count]
            joined[:, place, count : count + more] = missing[:, place, :more]
        return joined

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> Self:
        """Just the personas at these places."""
        if np.array_equal(rows, np.arange(len(self.personas))):
            return self
        arrays = {
            name: own[rows] for name in (*_ARRAYS, *_BY_OPTION) if (own := getattr(self, name)) is not None
        }
        drawn = self.drawn.take(rows) if self.drawn else None
        return replace(self, personas=[self.personas[row] for row in rows], drawn=drawn, **arrays)

    def answering(self) -> Self:
        """Just the personas with an answer."""
        return self.take(np.flatnonzero((self.missing == 0).any(axis=(1, 2))))

    def ratings(self) -> Self | None:
        """Just the items whose options are ordered, if there are any."""
        items = self.instrument.items
        places = [place for place, item in enumerate(items) if item.is_rating]
        if len(places) in (0, len(items)):
            return self if places else None
        cut = self.instrument.with_items([items[place] for place in places])
        key = cut.key()  # a scale of number items has none left
        return self._cut(cut.unchecked(scales=tuple(own for own in cut.scales if key[own.name])), places)

    def only(self, places: Sequence[int]) -> Self:
        """Just the items at these places, with scales that are scored from them alone."""
        if list(places) == list(range(len(self.instrument.items))):
            return self
        return self._cut(cut_to(self.instrument, places), list(places))

    def _cut(self, instrument: Instrument, places: list[int]) -> Self:
        arrays = {name: own[..., places] for name in _ARRAYS if (own := getattr(self, name)) is not None}
        if self.probabilities is not None:
            arrays["probabilities"] = self.probabilities[:, places, : instrument.most_options]
        if self.declining is not None:
            arrays["declining"] = self.declining[:, places]
        drawn = self.drawn._cut(instrument, places) if self.drawn else None
        return replace(self, instrument=instrument, drawn=drawn, **arrays)

    def expected(self) -> Self:
        """One repeat of expected values at the condition's temperature, where there are probabilities."""
        if self.probabilities is None or self.is_expected:
            return self
        missing = self.missing.min(axis=1, keepdims=True)
        if self.declining is not None:
            # Whoever would mostly decline has no expected answer, however the draws fell.
            real_options = (~np.isnan(self.codes)).sum(axis=1, keepdims=True)
            real = np.arange(self.instrument.most_offered) < real_options
            answering = (self._tempered(self.offered_probabilities) * real).sum(axis=-1)[:, None]
            declined = REASONS.index(Missing.DECLINED)
            has_chosen = np.isin(missing, [0, declined])
            missing = np.where(has_chosen, np.where(answering < 0.5, declined, 0), missing).astype(np.uint8)
        means = (self._chances() * np.nan_to_num(self.codes)).sum(axis=-1)
        return replace(
            self,
            values=np.where(missing == 0, means[:, None], np.nan),
            missing=missing,
            attempt=self.attempt[:, :1],
            sample=self.sample[:, :1],
            texts=None,
            declined=None if self.declined is None else self.declined[:, :1],
            positions=self.shown_places(),
            drawn=self,
        )

    def shown_places(self) -> NDArray[np.float64]:
        """Where each chosen option stood in the list as it was shown, from 1."""
        return np.where(self.places, self.places, np.nan) if self.positions is None else self.positions

    def _chances(self) -> NDArray[np.float64]:
        return self._tempered(self.probabilities)

    def _tempered(self, probabilities: NDArray[np.float64] | None) -> NDArray[np.float64]:
        assert self.simulated
        method = method_of(self.simulated)
        assert isinstance(method, Drawn)
        return np.asarray(tempered(probabilities, method.temperature(self.simulated)))

    def __repr__(self) -> str:
        sizes = "{:,} personas, {:,} repeats, {:,} items".format(*self.values.shape)
        return f"<Responses of {self.condition.name} to {self.instrument.name}: {sizes}>"
