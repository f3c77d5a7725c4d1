"""Planted traits: Big Five levels drawn for each persona, and put into words for its profile."""

from bisect import bisect
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.util.seeds import uniforms

# An attribute with this before a scale's name is the level that the persona is meant to have on it.
TARGET = "target_"


class _Trait(NamedTuple):
    name: str
    mean: float
    sd: float
    low: str
    high: str


# Mean scores from 1 to 5 of the 33,489 complete respondents in a sample of John A. Johnson's IPIP-NEO-120
# data (osf.io/tbmh5). No built-in item has any of these words, so a model cannot answer by matching them.
_BIG_FIVE = (
    _Trait("neuroticism", 2.79, 0.63, "serene and unflappable", "anxious and insecure"),
    _Trait("extraversion", 3.35, 0.56, "reserved and shy", "outgoing and talkative"),
    _Trait("openness", 3.55, 0.47, "incurious and unadventurous", "curious and inventive"),
    _Trait("agreeableness", 3.64, 0.50, "cold and quarrelsome", "gentle and generous"),
    _Trait("conscientiousness", 3.56, 0.60, "lazy and sloppy", "diligent and methodical"),
)
_CORRELATIONS = (
    (1.00, -0.45, -0.09, -0.22, -0.50),
    (-0.45, 1.00, 0.22, 0.12, 0.28),
    (-0.09, 0.22, 1.00, 0.19, -0.01),
    (-0.22, 0.12, 0.19, 1.00, 0.31),
    (-0.50, 0.28, -0.01, 0.31, 1.00),
)
_MIXING = np.linalg.cholesky(_CORRELATIONS)
_TARGETS = [TARGET + trait.name for trait in _BIG_FIVE]
# A level is worded by its distance from people's mean, in their SDs.
_DEGREES, _DEGREE_BOUNDS = ("slightly", "fairly", "very", "extremely"), (0.5, 1.1, 1.8)


def with_traits(persona: Persona, seed: int) -> Persona:
    """The persona with its five levels, which depend on the seed and its id alone."""
    for name in _TARGETS:
        if name in persona.attributes:
            raise InputError(f"persona {persona.id!r} has {name} already; remove traits, or that column")
    numbers = uniforms(len(_BIG_FIVE), "traits", seed, persona.id).clip(1e-12)
    deviations = _MIXING @ [NormalDist().inv_cdf(number) for number in numbers]
    levels = {
        TARGET + trait.name: round(min(5.0, max(1.0, trait.mean + trait.sd * deviation)), 2)
        for trait, deviation in zip(_BIG_FIVE, deviations.tolist(), strict=True)
    }
    return Persona.as_stored(persona.id, persona.profile, persona.attributes | levels)


def without_traits(persona: Persona) -> Persona:
    return persona.without(_TARGETS)


def trait_words(persona: Persona) -> str:
    """The levels of a persona that `with_traits` made, as in "very reserved and shy; fairly ..."."""
    phrases = []
    for trait in _BIG_FIVE:
        level = persona.attributes[TARGET + trait.name]
        assert isinstance(level, int | float)
        deviation = (level - trait.mean) / trait.sd
        degree = _DEGREES[bisect(_DEGREE_BOUNDS, abs(deviation))]
        phrases.append(f"{degree} {trait.high if deviation >= 0 else trait.low}")
    return "; ".join(phrases)


def with_trait_words(profile: str, persona: Persona) -> str:
    return f"{profile}\nBy nature you are {trait_words(persona)}."
