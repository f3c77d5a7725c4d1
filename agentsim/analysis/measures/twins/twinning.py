"""Twins beside their people: who is whose, which items count, and what the profiles showed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.measures.comparison.common_items import beside_people, people_at, with_only
from agentsim.analysis.measures.comparison.matching import matched
from agentsim.analysis.measures.comparison.shown import shown_items, shown_remark
from agentsim.analysis.measures.twins.shown_features import shown_features
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import listing
from agentsim.model.persona import Persona
from agentsim.model.twin import items_named
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, Rows
from agentsim.util.tables import cell_text, column_name
from agentsim.util.text import counted

FEWEST = 10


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
    alone = len(part.personas) - len(rows)
    arms = [column_name(name) for name in part.instrument.between()]
    in_one_arm = _agree(arms, both.people.take(rows), part.take(twin_rows))
    rows, twin_rows = rows[in_one_arm], twin_rows[in_one_arm]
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
    paired = people.take(rows)
    unlike = [item.id for item, _ in asked if not _agree(item.assigned_names(), paired, twins).all()]
    unshown = {item.id: count for item, count in asked if item.id not in shown and item.id not in unlike}
    names = [name for name, count in unshown.items() if count >= FEWEST]
    if not names:
        raise NotApplicable(
            f"an item that no profile shows, with answers from {FEWEST} or more people and their twins"
        )
    remarks = [*shown_remark(part, shown), *both.remarks]
    if len(names) < len(unshown):
        rare = counted(len(unshown) - len(names), "item")
        remarks.append(f"Left out, as under {FEWEST} people and their twins both answered: {rare}.")
    if apart := int((~in_one_arm).sum()):
        remarks.append(f"Left out, as their people were in another arm: {counted(apart, 'twin')}.")
    if unlike:
        remarks.append(f"Left out, as twins and people chose between other profiles: {listing(unlike)}.")
    if alone:
        remarks.append(f"Left out, as no person with answers has their id: {counted(alone, 'persona')}.")

    told = [one for name in named_items for one in items_named(whole.instrument, name)]
    features, taught = shown_features(twins.personas, whole, rows, told, [*named_attributes, *arms])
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
    columns = np.array([ids.index(item.id) for item in later.instrument.items])
    values[rows[:, None], columns] = later.values[later_rows, 0]
    return values


def _pairs(people: Sequence[Persona], others: Sequence[Persona], path: Path) -> tuple[Rows, Rows]:
    rows, places = matched(people, others, path)
    if len(rows) < FEWEST:
        raise NotApplicable(
            f"{FEWEST} or more respondents who have the id of a person in {path.name}, not {len(rows)}"
        )
    return rows, places


def _agree(names: Sequence[str], people: Responses, twins: Responses) -> NDArray[np.bool_]:
    """For each pair, whether an experiment assigned them the same, as far as both runs record it."""
    agree = np.ones(len(people.personas), dtype=bool)
    for name in names:
        for row, (one, other) in enumerate(zip(people.personas, twins.personas, strict=True)):
            if name in one.attributes and name in other.attributes:
                agree[row] &= cell_text(one.attributes[name]) == cell_text(other.attributes[name])
    return agree


def _whole(path: Path, people: Responses) -> Responses:
    """The same people with all of their items, of which the twins were asked only some."""
    (instrument,) = (one for one in people.condition.instruments if one.name == people.instrument.name)
    if len(instrument.in_columns().items) == len(people.instrument.items):
        return people
    ids = {person.id for person in people.personas}
    names = people.condition.name, instrument.name
    (whole,) = (one for one in people_at(path).whole if (one.condition.name, one.instrument.name) == names)
    return whole.take([row for row, person in enumerate(whole.personas) if person.id in ids])
