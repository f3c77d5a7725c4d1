"""What several analyses share: options, traits, groups and wording."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from agentsim.errors import unknown
from agentsim.personas import Persona
from agentsim.responses import Responses
from agentsim.stats.inference import Floats

ALPHA = 0.05
Draws = Annotated[int, Field(ge=19, le=100_000)]
Names = Annotated[
    list[str], BeforeValidator(lambda v: [n.strip() for n in v.split(",")] if isinstance(v, str) else v)
]

_MOST_GROUPS = 20


def traits(part: Responses, level: str | None = None) -> tuple[list[str], Floats]:
    """The scales of one level, by default the instrument's first, and their mean scores."""
    scales = part.instrument.all_scales()
    levels = list(dict.fromkeys(scale.level for scale in scales))
    if level is not None and level not in levels:
        raise unknown("level", level, levels)
    places = [place for place, scale in enumerate(scales) if scale.level == (level or levels[0])]
    return [scales[place].name for place in places], part.scores.mean[..., places]


def groups(
    personas: Sequence[Persona],
    names: Sequence[str] | None,
    smallest: int,
    ages: Sequence[int] = (30, 45, 60),
) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """Each attribute, group and its members. By default, every attribute that has few values."""
    known = list(dict.fromkeys(name for persona in personas for name in persona.described()))
    for name in set(names or ()) - set(known):
        raise unknown("attribute", name, known)
    for name in known if names is None else names:
        values: list[Any] = [persona.attributes.get(name) for persona in personas]
        numbers = [value for value in values if isinstance(value, int | float)]
        if name == "age" and numbers:
            values = _banded(values, ages)
        elif len(set(numbers)) > _MOST_GROUPS:
            values = _banded(
                values, np.unique(np.quantile(numbers, [0.25, 0.5, 0.75], method="nearest")).tolist()
            )
        labels = np.array(["" if value is None else str(value) for value in values], dtype=object)
        distinct = sorted(set(labels) - {""}, key=lambda label: (not label.startswith("under"), label))
        if names is not None or 1 < len(distinct) <= _MOST_GROUPS:
            for label in distinct:
                if (members := labels == label).sum() >= smallest:
                    yield name, label, members


def _banded(values: list[Any], cuts: Sequence[float]) -> list[str | None]:
    names = [
        f"under {cuts[0]:g}",
        *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts)),
        f"{cuts[-1]:g} and over",
    ]
    return [names[sum(v >= cut for cut in cuts)] if isinstance(v, int | float) else None for v in values]


def shared_rows(one: Responses, other: Responses) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each has the personas that are in both. The same id with another age or sex is a stranger."""
    places = {(persona.id, persona.age, persona.sex): place for place, persona in enumerate(other.personas)}
    pairs = [
        (row, places[key]) for row, p in enumerate(one.personas) if (key := (p.id, p.age, p.sex)) in places
    ]
    rows = np.array(pairs, dtype=np.intp).reshape(-1, 2)
    return rows[:, 0], rows[:, 1]


def p_text(p: float) -> str:
    return f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"


def with_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    bounds = (
        "" if np.isnan(low) or np.isnan(high) else f" (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
    )
    return f"{value:z.{digits}f}{bounds}"


def random_sd(part: Responses, scales: Sequence[str]) -> Floats:
    """The SD of each scale's mean score for a respondent who picks options at random."""
    instrument, key = part.instrument, part.instrument.key()
    options = np.array([len(instrument.labels_of(instrument.items[key[name][0]])) for name in scales])
    return np.asarray(np.sqrt((options**2 - 1) / 12 / [len(key[name]) for name in scales]))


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
