"""An experiment's outcomes: a number for each respondent, from the items that are one question."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from agentsim.errors import InputError, listing, unknown
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.model.kinds.number import Number
from agentsim.model.scoring import keyed
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean

Places = list[int]


class Answers(NamedTuple):
    """Each respondent's mean, and its single answers by repeat. Both are NaN where there is none."""

    means: Floats
    singles: Floats


@dataclass(frozen=True)
class Showing:
    """One time that a question is put: at some `levels` within the respondent, or of one conjoint profile.

    `columns` names the respondent's attribute that holds each attribute of that profile.
    """

    answers: Answers
    levels: Mapping[str, str]
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """With an `option`, it is that option's share. The second of two options only `mirrors` the first."""

    name: str
    items: list[Item]
    showings: list[Showing]
    bounds: tuple[float, float]
    option: str | None = None
    mirrors: bool = False

    @property
    def conjoint(self) -> Conjoint | None:
        return self.items[0] if isinstance(self.items[0], Conjoint) else None


class Questions:
    """An instrument's items and scales, by the names under which they can be outcomes."""

    def __init__(self, instrument: Instrument, same: Mapping[str, Sequence[str]]) -> None:
        self._instrument, self.scales = instrument, instrument.key()
        self.titles = [item.outcome or item.id for item in instrument.items]
        for title, names in same.items():
            for name in names:
                self._retitle(name, title)
        self.by_title: dict[str, Places] = {}
        for place, (item, title) in enumerate(zip(instrument.items, self.titles, strict=True)):
            if not item.is_open:
                self.by_title.setdefault(title, []).append(place)

    def _retitle(self, name: str, title: str) -> None:
        """A name that is not here is passed over, since it may be another instrument's."""
        for place, item in enumerate(self._instrument.items):
            if name in (item.id, item.outcome):
                self.titles[place] = title
            elif item.whole and name in (item.whole.id, item.whole.outcome):
                self.titles[place] = title + item.id.removeprefix(item.whole.id)

    def usual(self) -> list[str]:
        """The widest scales, and the questions that are in none."""
        scales = [scale.name for scale in self._instrument.all_scales() if not scale.parent]
        items = self._instrument.items
        loose = [title for title, own in self.by_title.items() if not all(items[p].scale for p in own)]
        return list(dict.fromkeys([*loose, *scales]))

    def named(self, name: str) -> list[str]:
        """What a user's name stands for: itself, or each column of an item that has several."""
        items = self._instrument.items
        if name in self.by_title or name in self.scales or any(item.id == name for item in items):
            return [name]
        return list(
            dict.fromkeys(
                title
                for item, title in zip(items, self.titles, strict=True)
                if item.whole
                and name in (item.whole.id, title.removesuffix(item.id.removeprefix(item.whole.id)))
            )
        )

    def places(self, name: str) -> Places:
        own = [place for place, item in enumerate(self._instrument.items) if item.id == name]
        return self.by_title.get(name) or own or self.scales.get(name, [])

    def outcomes(self, part: Responses, name: str) -> list[Outcome]:
        """One, or one for each option of an unordered choice. `InputError` says why there can be none."""
        places = self.places(name)
        items = [self._instrument.items[place] for place in places]
        if any(item.is_open for item in items):
            raise InputError(f"{name} is answered in words, so it has no mean; name another outcome")
        if len(set(map(_sort, items))) > 1:
            raise InputError(f"the items of {name} ({_ids(items)}) are of different kinds; keep them apart")
        if name not in self.by_title and items[0].id != name:
            return [_scale(part, name, places, self.titles)]
        if isinstance(items[0], Conjoint):
            return [_conjoint(part, name, places)]
        if _sort(items[0]) == "choice":
            return list(_shares(part, name, places))
        return [_amount(part, name, places)]


def check_names(names: Sequence[str], questions: Sequence[Questions]) -> None:
    """Each must be in some instrument of the run."""
    for name in names:
        if not any(own.named(name) for own in questions):
            known = dict.fromkeys(one for own in questions for one in (*own.by_title, *own.scales))
            raise unknown("item, scale or outcome", name, known)


def _sort(item: Item) -> str:
    if isinstance(item, Conjoint):
        return "conjoint"
    # The column of a ranking holds places, and that of a multiple choice holds 0 or 1.
    return "choice" if item.has_options and not item.is_scored and not item.whole else "amount"


def _ids(items: Sequence[Item]) -> str:
    return listing(item.id for item in items)


def _cells(part: Responses, places: Places) -> Iterator[tuple[dict[str, str], Places]]:
    """The items at each combination of levels within respondents."""
    cells: dict[tuple[tuple[str, str], ...], Places] = {}
    for place in places:
        cells.setdefault(tuple(sorted((part.instrument.items[place].levels or {}).items())), []).append(place)
    return ((dict(levels), own) for levels, own in cells.items())


def _showings(part: Responses, places: Places, read: Callable[[int], Answers]) -> list[Showing]:
    """Of the items in a cell, a respondent has usually answered just that of its own arm."""
    showings = []
    for levels, own in _cells(part, places):
        means, singles = zip(*map(read, own), strict=True)
        showings.append(Showing(Answers(mean(means, axis=0), mean(singles, axis=0)), levels))
    return showings


def _by_option(part: Responses, place: int, worths: Sequence[float]) -> Answers:
    """With each option counted as its entry in `worths`."""
    singles = np.array([np.nan, *worths])[part.sittings.places[..., place]]
    if part.is_expected:
        return Answers(part.shares[:, place, : len(worths)] @ np.array(worths, dtype=float), singles)
    return Answers(mean(singles, axis=1), singles)


def _bounds(instrument: Instrument, item: Item) -> tuple[float, float]:
    if codes := instrument.codes_of(item):
        return min(codes), max(codes)
    return item.range if isinstance(item, Number) and item.range else (-np.inf, np.inf)


def _amount(part: Responses, name: str, places: Places) -> Outcome:
    """In the codes of the first item. Another arm may have the same labels in another order."""
    instrument = part.instrument
    items = [instrument.items[place] for place in places]
    first, bounds = items[0], _bounds(instrument, items[0])
    labels = instrument.labels_of(first)
    code_of = dict(zip(labels, instrument.codes_of(first), strict=True))

    def read(place: int) -> Answers:
        item = instrument.items[place]
        own = dict(zip(instrument.labels_of(item), instrument.codes_of(item), strict=True))
        if own != code_of and own.keys() == code_of.keys() and len(own) == len(labels):
            answers = _by_option(part, place, [code_of[label] for label in own])
        elif _bounds(instrument, item) == bounds:
            answers = Answers(part.means[:, place], part.sittings.values[..., place])
        else:
            raise InputError(f"the items of {name} ({_ids(items)}) have different ranges; keep them apart")
        if item.reverse != first.reverse:
            return Answers(sum(bounds) - answers.means, sum(bounds) - answers.singles)
        return answers

    return Outcome(name, items, _showings(part, places, read), bounds)


def _shares(part: Responses, name: str, places: Places) -> Iterator[Outcome]:
    """Options are matched by label if one item's are among all the others', and otherwise by code."""
    instrument = part.instrument
    items = [instrument.items[place] for place in places]
    keys: dict[int, Sequence[object]] = {
        place: instrument.labels_of(instrument.items[place]) for place in places
    }
    fewest = min(places, key=lambda place: len(keys[place]))
    labels = instrument.labels_of(instrument.items[fewest])
    if len(set(labels)) < len(labels) or not all(set(labels) <= set(own) for own in keys.values()):
        keys = {place: instrument.codes_of(instrument.items[place]) for place in places}
        if len(set(map(frozenset, keys.values()))) > 1:
            raise InputError(f"the items of {name} ({_ids(items)}) have different options; keep them apart")
    are_two = all(len(own) == 2 for own in keys.values())
    for number, (key, label) in enumerate(zip(keys[fewest], labels, strict=True)):
        answers = {place: _by_option(part, place, [own == key for own in keys[place]]) for place in places}
        showings = _showings(part, places, answers.__getitem__)
        yield Outcome(name, items, showings, (0, 1), label or str(key), mirrors=are_two and number == 1)


def _conjoint(part: Responses, name: str, places: Places) -> Outcome:
    """Whether a profile was chosen."""
    items = [item for place in places if isinstance(item := part.instrument.items[place], Conjoint)]
    if any(item.attributes != items[0].attributes or item.forbid != items[0].forbid for item in items):
        raise InputError(f"the items of {name} ({_ids(items)}) have different attributes; keep them apart")
    showings = []
    for place, item in zip(places, items, strict=True):
        profiles = range(1, item.profiles + 1)
        for profile in profiles:
            answers = _by_option(part, place, [own == profile for own in profiles])
            columns = {attribute: item.column_of(profile, attribute) for attribute in item.attributes}
            showings.append(Showing(answers, item.levels or {}, columns))
    return Outcome(name, list(items), showings, (0, 1))


def _scale(part: Responses, name: str, places: Places, titles: Sequence[str]) -> Outcome:
    """Scored as ever, but in each cell apart, and with the items of one question counted once."""

    def scores(answers: Responses, own: Places) -> Floats:
        values = keyed(part.instrument, answers.values)
        questions: dict[str, Places] = {}
        for place in own:
            questions.setdefault(titles[place], []).append(place)
        each = np.array([mean(values[..., alike], axis=-1) for alike in questions.values()])
        return np.where(3 * (~np.isnan(each)).sum(axis=0) >= 2 * len(each), mean(each, axis=0), np.nan)

    showings = [
        Showing(Answers(mean(scores(part, own), axis=1), scores(part.sittings, own)), levels)
        for levels, own in _cells(part, places)
    ]
    items = [part.instrument.items[place] for place in places]
    lows, highs = zip(*(_bounds(part.instrument, item) for item in items), strict=True)
    return Outcome(name, items, showings, (min(lows), max(highs)))
