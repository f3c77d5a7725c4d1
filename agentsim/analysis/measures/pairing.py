"""Setting two conditions side by side: who is in both, and how they differ."""

import numpy as np
from numpy.typing import NDArray

from agentsim.model.sameness import setting_differences, wording_differences
from agentsim.results.responses import Responses
from agentsim.stats.inference import mean, variance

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


def kept_profiles(one: Responses, other: Responses) -> list[bool]:
    """For each persona that is in both, whether its profile is the same."""
    here, there = shared_rows(one, other)
    return [one.personas[a].profile == other.personas[b].profile for a, b in zip(here, there, strict=True)]


def has_copied_repeats(part: Responses) -> bool:
    """Whether there are repeats, and each gave the very same answers, as a cache or temperature 0 does."""
    return bool(mean(variance(part.values, axis=1)) < 1e-12)


def repeats_are(part: Responses) -> str:
    """Repeats of different kinds are never pooled."""
    if not part.simulated:
        return "imported"
    return "generated" if part.probabilities is None else "drawn"


def profile_words(part: Responses) -> float:
    return float(np.mean([len((persona.profile or "").split()) for persona in part.personas]))


def differences(one: Responses, other: Responses, with_profiles: bool = False) -> list[str]:
    """The settings in which two conditions differ. Those of the profiles count only if asked for."""
    found = []
    if one.simulated and other.simulated:
        for difference in setting_differences(one.condition, other.condition):
            if difference.name != "seed" and (with_profiles or not difference.is_of_profiles):
                found.append(difference.name)
    if wording_differences(one.instrument, other.instrument):
        found.append("the wording")
    if repeats_are(one) != repeats_are(other):
        found.append("the kind of repeats")
    return found


def has_no_persona(part: Responses) -> bool:
    """Whether it is the model's own baseline."""
    return part.simulated is not None and part.simulated.population.source == "none"


def option_order(part: Responses) -> str:
    return part.simulated.asking.option_order if part.simulated else "fixed"
