"""Personas with one profile and the very same answers, as at temperature 0. They are one observation."""

import numpy as np
from numpy.typing import NDArray

from agentsim.results.responses import Responses

# Fewer answers than this are often the same by chance.
_FEWEST_ANSWERS = 8


def _firsts(part: Responses) -> NDArray[np.intp]:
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
    """How many personas it takes to be worth one independent observation (Kish's figure)."""
    sizes = np.bincount(_firsts(part))
    return float((sizes**2).sum() / sizes.sum()) if sizes.any() else 1.0
