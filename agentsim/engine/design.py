"""A study made ready to run: wording fetched, personas loaded and prompts tried."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsim.asking.checks import first_prompt
from agentsim.asking.form import Form
from agentsim.asking.writing import Writing, in_words
from agentsim.backends import BackendSettings
from agentsim.engine.budget import Budget
from agentsim.errors import InputError
from agentsim.model.condition import RULES, Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.records import Shown
from agentsim.model.traits import with_trait_words, with_traits
from agentsim.personas import Loading, PersonaSettings
from agentsim.personas.fetched import Fetched
from agentsim.util.settings import within

log = logging.getLogger(__name__)

_YOUNGEST_RESPONDENT = 13


@dataclass(frozen=True)
class Setup:
    """A condition with the settings by which it is carried out, which a run does not keep with it."""

    condition: Simulated
    source: PersonaSettings
    backend: BackendSettings
    writer: BackendSettings | None
    budget: Budget | None


@dataclass(frozen=True)
class Arm(Setup):
    """A setup with its personas, before any model has written for them.

    `recipe` says where the profiles that they have came from.
    """

    personas: list[Persona]
    recipe: str
    places: Sequence[int] = ()  # in a shard, where its personas stand in the whole population


@dataclass(frozen=True)
class Design:
    """Without `to_ask`, only the profiles are written."""

    arms: list[Arm]
    budget: Budget | None
    study: dict[str, Any]
    folder: Path
    to_ask: bool


def prepare(
    setups: Sequence[Setup], folder: Path, fetched: Fetched | None, to_ask: bool, run: Path | None = None
) -> list[Arm]:
    """Without `fetched`, no service is contacted, and its personas are stand-ins."""
    arms = []
    loaded: dict[tuple[str, int], list[Persona]] = {}
    described: dict[object, tuple[list[Persona], str]] = {}
    for setup in setups:
        condition, population = setup.condition, setup.condition.population
        origin = setup.source.origin(), condition.seed
        if origin not in loaded:
            loaded[origin] = _loaded(setup.source, Loading(condition.seed, folder, fetched))
        rung = *origin, population.write, population.traits, condition.profile_template.source
        if rung not in described:
            described[rung] = _described(condition, loaded[origin])
        personas, recipe = described[rung]
        if to_ask:
            condition = _worded(condition, personas[0])
        _try_templates(condition, personas, to_ask)
        arms.append(Arm(condition, setup.source, setup.backend, setup.writer, setup.budget, personas, recipe))
    for notice in dict.fromkeys(notice for arm in arms for notice in _notices(arm, to_ask)):
        log.warning(notice)
    return arms


def _loaded(source: PersonaSettings, loading: Loading) -> list[Persona]:
    with within(source.place()):
        personas = source.load(loading)
        if not personas:
            raise InputError("there are no personas; add some")
        name, count = Counter(persona.id for persona in personas).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"the id {name!r} appears {count} times; give each persona its own, or choose "
                "among the rows with where"
            )
    return personas


def _described(condition: Simulated, personas: list[Persona]) -> tuple[list[Persona], str]:
    """Personas with their traits, and with the profiles that need no model."""
    population, recipe = condition.population, "given"
    if population.source != "none" and not condition.writer:
        if population.write or not any(persona.profile for persona in personas):
            recipe = population.write or "skeleton"
        personas = [_with_profile(condition, persona) for persona in personas]
    if population.traits:
        personas = [_planted(condition, persona) for persona in personas]
    return personas, recipe


def _with_profile(condition: Simulated, persona: Persona) -> Persona:
    recipe = condition.population.write
    if persona.profile and not recipe:
        return persona
    usable = set(persona.described())
    if recipe == "minimal":
        usable &= {"age", "sex", "occupation"}
    if recipe and not usable:
        raise InputError(f"persona {persona.id!r} has no attributes for write = {recipe!r}; add age and sex")
    return persona.with_profile(in_words(persona, condition.profile_template))


def _planted(condition: Simulated, persona: Persona) -> Persona:
    """With its traits. A profile that is still to be written gets their words afterwards."""
    persona = with_traits(persona, condition.seed)
    if condition.writer:
        return persona
    return persona.with_profile(with_trait_words(persona.profile or "", persona))


def _worded(condition: Simulated, anyone: Persona) -> Simulated:
    instruments = tuple(instrument.worded() for instrument in condition.instruments)
    anyone = anyone.with_profile(None if condition.population.source == "none" else "[THE PROFILE]")
    examples = {one.name: first_prompt(Form(condition, one, anyone)) for one in instruments}
    return replace(condition, instruments=instruments, example_prompts=examples)


def _try_templates(condition: Simulated, personas: list[Persona], to_ask: bool) -> None:
    """A template may use an attribute that only some personas have."""
    for persona in {tuple(persona.attributes): persona for persona in personas}.values():
        if condition.writer:
            Writing(condition, persona).question()
        if to_ask:
            for instrument in condition.instruments:
                first_prompt(Form(condition, instrument, persona))


def _notices(arm: Arm, to_ask: bool) -> list[str]:
    notices = arm.source.notices()
    if children := sum(p.age is not None and p.age < _YOUNGEST_RESPONDENT for p in arm.personas):
        notices.append(f'{children:,} personas are young children; where.age = "18+" leaves them out.')
    if to_ask:
        notices += [notice for one in arm.condition.instruments for notice in _notices_of(arm, one)]
    return notices


def _notices_of(arm: Arm, instrument: Instrument) -> list[str]:
    notices = []
    if instrument.terms:
        notices.append(f"{instrument.name}: {instrument.terms}")
    unknown = sum(persona.sex is None for persona in arm.personas)
    if unknown and any(item.text_female for item in instrument.items):
        notices.append(
            f"{instrument.name}: {unknown:,} of {len(arm.personas):,} personas are not given as "
            f"male or female, and get the {arm.condition.asking.unknown_sex} wording (asking.unknown_sex)."
        )
    if arm.condition.rules < RULES and (item := _first_asked_otherwise(arm, instrument)):
        notices.append(
            f"Warning: condition {arm.condition.name!r} goes on as an earlier release began it, which either "
            f"left the instructions out of item {item!r} or numbered its options ambiguously. Those answers "
            "may be wrong: rename the condition to have them asked rightly."
        )
    return notices


def _first_asked_otherwise(arm: Arm, instrument: Instrument) -> str | None:
    """An item whose prompt today's rules would change."""
    then = Form(arm.condition, instrument, arm.personas[0])
    now = Form(replace(arm.condition, rules=RULES), instrument, arm.personas[0])
    for sheet in then.layout.sheets():
        first = Shown(sheet.items[:1], sheet.options)
        if then.render(first) != now.render(first):
            return then.display(first).first.id
    return None
