"""A study made ready to run: wording fetched, personas loaded and prompts tried."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from agentsim.asking.form import Form
from agentsim.asking.templates import Prompt
from agentsim.condition import Budget, Condition
from agentsim.personas import Persona
from agentsim.personas.sources import load_personas

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arm:
    """A condition with its personas. `recipe` says where their profiles came from."""

    condition: Condition
    personas: list[Persona]
    recipe: str


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    budget: Budget | None
    study: dict[str, Any]
    folder: Path


def prepare(conditions: Sequence[Condition], folder: Path) -> list[Arm]:
    arms = []
    loaded: dict[str, tuple[list[Persona], str]] = {}
    for condition in conditions:
        worded = tuple(instrument.worded() for instrument in condition.instruments)
        condition = condition.model_copy(update={"instruments": worded})
        settings = condition.personas
        population = repr((settings.stored(), id(settings.objects), condition.seed))
        if population not in loaded:
            loaded[population] = _described(
                condition, load_personas(settings, condition.seed, folder)
            )
        arm = Arm(condition, *loaded[population])
        # A template may use an attribute that only some personas have.
        for persona in {tuple(p.attributes): p for p in arm.personas}.values():
            for instrument in worded:
                Form(condition, instrument, persona).check()
        arms.append(arm)
    for notice in dict.fromkeys(notice for arm in arms for notice in _notices(arm)):
        log.warning(notice)
    return arms


def _described(condition: Condition, personas: list[Persona]) -> tuple[list[Persona], str]:
    """Personas with the profiles that need no model."""
    if condition.personas.source == "none":
        return personas, "none"
    recipe = condition.personas.write
    any_given = any(persona.profile for persona in personas)
    described = [
        persona if persona.profile and not recipe else persona.with_profile(skeleton(persona))
        for persona in personas
    ]
    return described, recipe or ("given" if any_given else "skeleton")


@cache
def _recipe(name: str) -> Prompt:
    return Prompt.load(name, Path(), "writing")


def skeleton(persona: Persona, recipe: str = "skeleton") -> str:
    """The persona's attributes in words."""
    (message,) = _recipe(recipe).render(attributes=persona.described()).messages
    return " ".join(message["content"].split("\n"))


def _notices(arm: Arm) -> list[str]:
    notices = []
    if arm.condition.personas.is_adult:
        notices.append("The census describes the US workforce of 1994 (UCI Adult).")
    for instrument in arm.condition.instruments:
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
