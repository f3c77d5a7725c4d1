"""What twins' profiles showed, as columns of numbers for the regression that they are compared with."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from agentsim.model.persona import Persona
from agentsim.model.twin import Showing, is_ordered
from agentsim.personas.survey_weights import survey_weights, values_by_attribute
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, Rows

_SMALLEST_CATEGORY = 3
_MOST_CODES = 12  # an attribute with no more numbers than this may be a set of codes


def shown_features(
    twins: Sequence[Persona], people: Responses, rows: Rows, items: Sequence[str], attributes: Sequence[str]
) -> tuple[Floats, Rows]:
    """The columns, and the people for whom they are known. `items` and `attributes` add to the twins' record.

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
    columns = values_by_attribute(twins)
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
