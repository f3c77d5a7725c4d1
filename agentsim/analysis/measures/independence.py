"""Personas who are not independent observations.

Clones have one profile and the very same answers, as at temperature 0. Those who talked in one group have
swayed each other.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from agentsim.analysis.snapshot import AfterTalk
from agentsim.results.responses import Responses
from agentsim.stats.inference import Rows

# Fewer answers than this are often the same by chance.
_FEWEST_ANSWERS = 8


def _firsts(part: Responses) -> Rows:
    """For each persona, the first of its clones."""
    firsts, seen = np.arange(len(part.personas)), dict[str, int]()
    for row, persona in enumerate(part.personas):
        if persona.profile and (first := seen.setdefault(persona.profile, row)) != row:
            gaps = part.values[row] - part.values[first]
            gaps = gaps[~np.isnan(gaps)]
            if len(gaps) >= _FEWEST_ANSWERS and not gaps.any():
                firsts[row] = first
    return firsts


def without_clones(part: Responses) -> Responses:
    return part.take(np.unique(_firsts(part)))


def design_effect(part: Responses) -> float:
    """How many personas it takes to be worth one observation, given the clones (Kish's figure)."""
    return _usual_size(_firsts(part))


def talk_groups(part: Responses) -> Rows | None:
    """Each persona's group, counted from 0, if they talked. One with no seat is a group by itself."""
    if not isinstance(part, AfterTalk):
        return None
    seats = [part.seats.get(persona.id, persona.id) for persona in part.personas]
    return pd.factorize(np.array(seats, dtype=object))[0]


def cautious_design_effect(part: Responses) -> float:
    """With a group as one observation too. That is the most that a talk can cost, so it serves any figure."""
    groups = talk_groups(part)
    return design_effect(part) if groups is None else max(design_effect(part), _usual_size(groups))


def talk_remarks(parts: Sequence[Responses]) -> list[str]:
    if not any(isinstance(part, AfterTalk) for part in parts):
        return []
    return ["Personas who talked together are not independent, so intervals and tests count their groups."]


def _usual_size(clusters: Rows) -> float:
    """That of the average persona's cluster."""
    sizes = np.bincount(clusters)
    return float((sizes**2).sum() / sizes.sum()) if sizes.any() else 1.0
