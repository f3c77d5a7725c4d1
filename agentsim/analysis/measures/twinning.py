"""Twins beside their people: who is whose, which items count, and what the profiles showed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.measures.common_items import beside_people, with_only
from agentsim.analysis.measures.shown import shown_items, shown_remark
from agentsim.analysis.snapshot import NotApplicable, Snapshot
from agentsim.model.persona import Persona
from agentsim.model.twin import Showing, is_ordered, items_named
from agentsim.personas.identifying import pseudonym
from agentsim.personas.survey_weights import survey_weights
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.store.reader import open_reader
from agentsim.util.tables import column_name
from agentsim.util.text import counted

FEWEST = 10
_SMALLEST_CATEGORY = 3
_MOST_CODES = 12  # an attribute with no more numbers than this may be a set of codes
_YEARS_APART = 10

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Twinned:
    """`twins` are in the order of their people, who are at `rows` of `people`. Both have the scored items.

    `features` is what the profiles showed, or would have shown, of the people at `taught`.
    """

    twins: Responses
    people: Responses
    rows: Rows
    features: Floats
    taught: Rows
    remarks: list[str]

    @property
    def answers(self) -> Floats:
        """What is to be predicted: the first sitting of each person who has a twin."""
        return np.asarray(self.people.values[self.rows, 0])


def twinned(part: Responses, human: Path, named: Sequence[str]) -> Twinned:
    """`named` is what the user says that the profiles showed: items, scales or attributes."""
    both = beside_people(human, part, ratings=False)
    rows, twin_rows = _pairs(both.people.personas, part.personas, human)
    whole = _whole(human, both.people)

    attributes = {name for person in whole.personas for name in person.attributes}
    named_attributes = [column_name(name) for name in named if column_name(name) in attributes]
    named_items = [n for n in named if column_name(n) not in attributes or items_named(whole.instrument, n)]
    shown = shown_items(part, named_items, whole)

    twins, people = both.part.take(twin_rows), both.people
    counts = (~np.isnan(twins.means) & ~np.isnan(people.values[rows, 0])).sum(axis=0)
    asked = [
        (item, count) for item, count in zip(twins.instrument.items, counts, strict=True) if not item.is_open
    ]
    unshown = {item.id: count for item, count in asked if item.id not in shown}
    names = [name for name, count in unshown.items() if count >= FEWEST]
    if not names:
        raise NotApplicable(
            f"an item that no profile shows, with answers from {FEWEST} or more people and their twins"
        )
    remarks = [*shown_remark(part, shown), *both.remarks]
    if len(names) < len(unshown):
        rare = counted(len(unshown) - len(names), "item")
        remarks.append(f"Left out, as under {FEWEST} people and their twins both answered: {rare}.")
    if alone := len(part.personas) - len(rows):
        remarks.append(f"Left out, as no person with answers has their id: {counted(alone, 'persona')}.")

    told = [one for name in named_items for one in items_named(whole.instrument, name)]
    features, taught = _features(twins.personas, whole, rows, told, named_attributes)
    return Twinned(with_only(twins, names), with_only(people, names), rows, features, taught, remarks)


def second_wave(pairs: Twinned, retest: Path | None) -> Floats | None:
    """The people's other answers: from the run `retest`, or else from their own second sitting."""
    if retest is None:
        return pairs.people.values[pairs.rows, 1] if pairs.people.values.shape[1] > 1 else None
    people = pairs.people.take(pairs.rows)
    later = beside_people(retest, people, ratings=False).people
    rows, later_rows = _pairs(people.personas, later.personas, retest)
    ids = [item.id for item in people.instrument.items]
    values = np.full(pairs.answers.shape, np.nan)
    values[np.ix_(rows, [ids.index(item.id) for item in later.instrument.items])] = later.values[
        later_rows, 0
    ]
    return values


def _pairs(people: Sequence[Persona], others: Sequence[Persona], path: Path) -> tuple[Rows, Rows]:
    """By id, or by the code that stands for an id which identifies someone."""
    places = {other.id: place for place, other in enumerate(others)}
    pairs = [(row, places[person.id]) for row, person in enumerate(people) if person.id in places]
    if not pairs:
        codes = (pseudonym(person.id) for person in people)
        pairs = [(row, places[code]) for row, code in enumerate(codes) if code in places]
    if len(pairs) < FEWEST:
        raise NotApplicable(
            f"{FEWEST} or more respondents who have the id of a person in {path.name}, not {len(pairs)}"
        )
    # Two unrelated tables both number their rows from 1.
    strangers = sum(_are_strangers(people[row], others[place]) for row, place in pairs)
    if strangers > len(pairs) / 5:
        raise NotApplicable(
            f"the same people behind the same ids; in {path.name}, {strangers:,} of {len(pairs):,} have "
            "another sex or age"
        )
    rows, places_paired = np.array(pairs, dtype=np.intp).T
    return rows, places_paired


def _are_strangers(one: Persona, other: Persona) -> bool:
    if one.sex and other.sex and one.sex != other.sex:
        return True
    return one.age is not None and other.age is not None and abs(one.age - other.age) > _YEARS_APART


def _whole(path: Path, people: Responses) -> Responses:
    """The same people with all of their items, of which the twins were asked only some."""
    with open_reader(path) as store:
        run = Snapshot.of(store, path).select([people.condition.name], people.instrument.name)
    (whole,) = run.whole
    ids = {person.id for person in people.personas}
    return whole.take([row for row, person in enumerate(whole.personas) if person.id in ids])


def _features(
    twins: Sequence[Persona], people: Responses, rows: Rows, items: Sequence[str], attributes: Sequence[str]
) -> tuple[Floats, Rows]:
    """What the profiles showed, as columns of numbers, and the people for whom that is known.

    A regression can learn from people without a twin too, if the profiles were made from this very run.
    """
    showings = [Showing.of(twin) for twin in twins]
    recorded = _recorded_answers(showings)
    own = {
        item.id: (people.values[:, 0, place], is_ordered(item))
        for place, item in enumerate(people.instrument.items)
    }
    told = _told_attributes(twins, showings)
    theirs = {name for person in people.personas for name in person.attributes}
    is_source = set(told) <= theirs and all(
        name in own and np.array_equal(own[name][0][rows], values, equal_nan=True)
        for name, (values, _) in recorded.items()
    )

    taught = np.arange(len(people.personas)) if is_source else rows
    answers = {name: (own[name][0][taught], own[name][1]) for name in items}
    answers |= {name: own[name] for name in recorded} if is_source else recorded
    taught_people = [people.personas[row] for row in taught]
    holders: dict[str, Sequence[Persona]] = dict.fromkeys(attributes, taught_people)
    holders |= dict.fromkeys(told, people.personas if is_source else twins)

    columns: list[Floats] = []
    for values, has_order in answers.values():
        columns += _of_numbers(values) if has_order else _of_categories(values.astype(str).tolist())
    for name, personas in holders.items():
        columns += _of_attribute([persona.attributes.get(name) for persona in personas])
    return np.array(columns).reshape(len(columns), len(taught)).T, taught


def _recorded_answers(showings: Sequence[Showing | None]) -> dict[str, tuple[Floats, bool]]:
    """Each shown item's answers, and whether they are ordered."""
    recorded: dict[str, tuple[Floats, bool]] = {}
    for row, showing in enumerate(showings):
        for name, answer in showing.answers.items() if showing else ():
            if answer.value is not None:
                if name not in recorded:
                    recorded[name] = np.full(len(showings), np.nan), answer.is_ordered
                recorded[name][0][row] = answer.value
    return recorded


def _told_attributes(twins: Sequence[Persona], showings: Sequence[Showing | None]) -> list[str]:
    """Without a record, a persona is taken to have been told its attributes, less any survey weights."""
    if all(showings):
        return list(dict.fromkeys(name for showing in showings if showing for name in showing.attributes))
    columns: dict[str, set[object]] = {}
    for twin in twins:
        for name, value in twin.described().items():
            columns.setdefault(name, set()).add(value)
    weights = survey_weights(columns)
    return [name for name in columns if name not in weights]


def _of_attribute(values: list[Any]) -> list[Floats]:
    if any(isinstance(value, str) for value in values):
        return _of_categories(values)
    categories = _of_categories(values) if 2 < len(set(values)) <= _MOST_CODES else []
    return _of_numbers(np.array(values, dtype=float)) + categories


def _of_numbers(values: Floats) -> list[Floats]:
    """In SDs, with a gap at the mean and marked in a column of its own."""
    gaps = np.isnan(values)
    if gaps.all() or not (spread := values[~gaps].std()):
        return _of_categories(gaps.tolist())[:1]
    return [np.nan_to_num((values - values[~gaps].mean()) / spread), *_of_categories(gaps.tolist())[:1]]


def _of_categories(values: list[Any]) -> list[Floats]:
    """Marked with 2, so that an even split has an SD of 1 and a rare category counts for less."""
    cells = np.array(values, dtype=object)
    counts = Counter(values)
    return [
        2.0 * (cells == value)
        for value, count in counts.items()
        if _SMALLEST_CATEGORY <= count <= len(values) - _SMALLEST_CATEGORY
    ]
