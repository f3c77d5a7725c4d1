"""Setting two conditions side by side: who is in both, and how they differ."""

import numpy as np
from numpy.typing import NDArray

from agentsim.results.responses import Responses

# Profiles count as richer if they are this many times as long.
RICHER = 1.1


def shared_rows(one: Responses, other: Responses) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each has the personas that are in both. The same id with another age or sex is a stranger."""
    places = {(persona.id, persona.age, persona.sex): place for place, persona in enumerate(other.personas)}
    pairs = [
        (row, places[key]) for row, p in enumerate(one.personas) if (key := (p.id, p.age, p.sex)) in places
    ]
    rows = np.array(pairs, dtype=np.intp).reshape(-1, 2)
    return rows[:, 0], rows[:, 1]


def repeats_are(part: Responses) -> str:
    """Repeats of different kinds are never pooled."""
    if part.condition.imported_from:
        return "imported"
    return "generated" if part.probabilities is None else "drawn"


def profile_words(part: Responses) -> float:
    return float(np.mean([len((persona.profile or "").split()) for persona in part.personas]))


def differences(one: Responses, other: Responses, with_profiles: bool = False) -> list[str]:
    """The settings in which two conditions differ. Those of the profiles count only if asked for."""
    first, second = one.condition.identity(), other.condition.identity()
    keys = [key for key in first | second if first.get(key) != second.get(key) and key != "seed"]
    found = [
        key.removesuffix("'s text")
        for key in keys
        if with_profiles or not key.startswith(("personas.", "the writing prompt"))
    ]
    if (
        one.instrument.texts("male") != other.instrument.texts("male")
        or one.instrument.labels != other.instrument.labels
    ):
        found.append("the wording")
    return found + ["the kind of repeats"] * (repeats_are(one) != repeats_are(other))
