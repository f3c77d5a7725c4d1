"""A study made ready to run: wording fetched, personas loaded and prompts tried."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from agentsim.asking.checks import first_prompt
from agentsim.asking.form import Form
from agentsim.asking.writing import Writing
from agentsim.errors import InputError
from agentsim.model.condition import Budget, Condition
from agentsim.model.persona import Persona
from agentsim.model.templates import Prompt
from agentsim.personas.sources import load_personas
from agentsim.personas.traits import with_trait_words, with_traits
from agentsim.personas.wikimedia import Fetched

log = logging.getLogger(__name__)

_YOUNGEST_RESPONDENT = 13


@dataclass(frozen=True)
class Arm:
    """A condition with its personas, before any model has written for them.

    `recipe` says where the profiles that they have came from.
    """

    condition: Condition
    personas: list[Persona]
    recipe: str
    places: Sequence[int] = ()  # in a shard, where its personas stand in the whole population


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    budget: Budget | None
    study: dict[str, Any]
    folder: Path


def prepare(
    conditions: Sequence[Condition], folder: Path, fetched: Fetched | None, to_ask: bool = True
) -> list[Arm]:
    """Without `fetched`, Wikidata is not contacted, and its characters are stand-ins."""
    arms = []
    loaded: dict[tuple[str, int], list[Persona]] = {}
    described: dict[tuple[str, int, str | None, str | None], tuple[list[Persona], str]] = {}
    for condition in conditions:
        origin = condition.personas.origin(), condition.seed
        if origin not in loaded:
            loaded[origin] = load_personas(condition.personas, condition.seed, folder, fetched)
        rung = *origin, condition.personas.write, condition.personas.traits
        if rung not in described:
            personas, recipe = _described(condition, loaded[origin])
            if condition.personas.traits:
                personas = [_planted(condition, persona) for persona in personas]
            described[rung] = personas, recipe
        personas = described[rung][0]
        if to_ask:
            worded = tuple(instrument.worded() for instrument in condition.instruments)
            anyone = personas[0].with_profile(
                None if condition.personas.source == "none" else "[THE PROFILE]"
            )
            examples = {one.name: first_prompt(Form(condition, one, anyone)) for one in worded}
            condition = condition.model_copy(update={"instruments": worded, "example_prompts": examples})
        arms.append(Arm(condition, *described[rung]))
        # A template may use an attribute that only some personas have.
        for persona in {tuple(p.attributes): p for p in personas}.values():
            if condition.writer:
                Writing(condition, persona).question()
            for instrument in condition.instruments if to_ask else ():
                first_prompt(Form(condition, instrument, persona))
    for notice in dict.fromkeys(notice for arm in arms for notice in _notices(arm, to_ask)):
        log.warning(notice)
    return arms


def _described(condition: Condition, personas: list[Persona]) -> tuple[list[Persona], str]:
    """Personas with the profiles that need no model."""
    if condition.personas.source == "none" or condition.writer:
        return personas, "given"
    recipe = condition.personas.write
    described = []
    for persona in personas:
        has = persona.described().keys()
        if recipe and not (has & {"age", "sex", "occupation"} if recipe == "minimal" else has):
            raise InputError(
                f"persona {persona.id!r} has no attributes for write = {recipe!r}; add age and sex"
            )
        is_kept = persona.profile and not recipe
        described.append(
            persona if is_kept else persona.with_profile(skeleton(persona, recipe or "skeleton"))
        )
    return described, recipe or ("given" if any(persona.profile for persona in personas) else "skeleton")


def _planted(condition: Condition, persona: Persona) -> Persona:
    """With its traits. A profile that is still to be written gets their words afterwards."""
    persona = with_traits(persona, condition.seed)
    if condition.writer:
        return persona
    return persona.with_profile(with_trait_words(persona.profile or "", persona))


@cache
def _recipe(name: str) -> Prompt:
    return Prompt.load(name, Path(), "writing")


def skeleton(persona: Persona, recipe: str = "skeleton") -> str:
    """The persona's attributes in words."""
    (message,) = _recipe(recipe).render(attributes=persona.described()).messages
    return " ".join(message["content"].split("\n"))


def _notices(arm: Arm, to_ask: bool) -> list[str]:
    notices = []
    if arm.condition.personas.is_adult:
        notices.append("The census describes the US workforce of 1994 (UCI Adult).")
    if children := sum(p.age is not None and p.age < _YOUNGEST_RESPONDENT for p in arm.personas):
        notices.append(f'{children:,} personas are young children; where.age = "18+" leaves them out.')
    for instrument in arm.condition.instruments if to_ask else ():
        if instrument.terms:
            notices.append(f"{instrument.name}: {instrument.terms}")
        unknown = sum(persona.sex is None for persona in arm.personas)
        if unknown and any(item.text_female for item in instrument.items):
            notices.append(
                f"{instrument.name}: {unknown:,} of {len(arm.personas):,} personas are not given as "
                f"male or female, and get the {arm.condition.asking.unknown_sex} wording "
                "(asking.unknown_sex)."
            )
    return notices
