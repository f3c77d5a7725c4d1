"""Which persona stands for which person."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agentsim.analysis.snapshot import NotApplicable
from agentsim.model.persona import Persona
from agentsim.personas.identifying import pseudonym
from agentsim.stats.inference import Rows

_YEARS_APART = 10


def matched(people: Sequence[Persona], others: Sequence[Persona], path: Path) -> tuple[Rows, Rows]:
    """The places of each pair among `people`, whose run is at `path`, and among `others`.

    They pair by id, or by the code that stands for an id which identifies someone.
    """
    places = {other.id: place for place, other in enumerate(others)}
    names = (person.id if person.id in places else pseudonym(person.id) for person in people)
    pairs = [(row, places[name]) for row, name in enumerate(names) if name in places]
    # Two unrelated tables both number their rows from 1.
    strangers = sum(_are_strangers(people[row], others[place]) for row, place in pairs)
    if strangers > len(pairs) / 5:
        raise NotApplicable(
            f"the same people behind the same ids; in {path.name}, {strangers:,} of {len(pairs):,} have "
            "another sex or age"
        )
    rows = np.array(pairs, dtype=np.intp).reshape(-1, 2)
    return rows[:, 0], rows[:, 1]


def _are_strangers(one: Persona, other: Persona) -> bool:
    if one.sex and other.sex and one.sex != other.sex:
        return True
    return one.age is not None and other.age is not None and abs(one.age - other.age) > _YEARS_APART
