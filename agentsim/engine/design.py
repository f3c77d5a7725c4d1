"""A study made ready to run: wording fetched, personas loaded and prompts tried."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agentsim.asking.checks import first_prompt
from agentsim.asking.form import Form
from agentsim.asking.transcript import example_talk
from agentsim.asking.writing import Writing, in_words
from agentsim.backends import BackendSettings
from agentsim.backends.replay import ReplaySettings
from agentsim.engine.assignment import Assignment
from agentsim.engine.budget import Budget
from agentsim.engine.grouping import Seats, seats_of
from agentsim.engine.screening import (
    already_held,
    named_attributes,
    private_attributes,
    with_ids,
    with_safe_ids,
    without_private,
)
from agentsim.errors import InputError
from agentsim.model.condition import RULES, Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.languages import LANGUAGES
from agentsim.model.persona import Persona
from agentsim.model.records import Shown
from agentsim.model.traits import with_trait_words, with_traits
from agentsim.personas import Loading, PersonaSettings
from agentsim.personas.fetched import Fetched
from agentsim.personas.ids import resaved
from agentsim.store.reader import Reader, open_reader
from agentsim.util.settings import within
from agentsim.util.text import counted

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
    seats: Seats = field(default_factory=dict)  # also of those in other shards, and of those since dropped
    places: Sequence[int] = ()  # in a shard, where its personas stand in the whole population
    elsewhere: frozenset[str] = frozenset()  # in a shard, those whom a discussion took to another

    @cached_property
    def by_id(self) -> dict[str, Persona]:
        return {persona.id: persona for persona in self.personas}

    @cached_property
    def groups(self) -> dict[int, tuple[str, ...]]:
        """Who was dealt into each group, for the groups that hold any of its personas."""
        own = {self.seats[persona.id] for persona in self.personas if persona.id in self.seats}
        groups: dict[int, tuple[str, ...]] = dict.fromkeys(sorted(own), ())
        for persona, number in sorted(self.seats.items()):
            if number in own:
                groups[number] += (persona,)
        return groups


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
    has_begun = run is not None and run.is_file() and run.stat().st_size > 0
    with open_reader(run) if run and has_begun else nullcontext() as store:
        assignment, loaded = Assignment(store), _populations(setups, folder, fetched, store)
        populations = [
            (assignment.of(setup.condition, personas), recipe)
            for setup, (personas, recipe) in zip(setups, loaded, strict=True)
        ]
        seating = [
            _seats(setup, personas, folder, store)
            for setup, (personas, _) in zip(setups, populations, strict=True)
        ]
    arms = []
    for setup, (personas, recipe), seats in zip(setups, populations, seating, strict=True):
        condition = _worded(setup.condition, personas[0]) if to_ask else setup.condition
        _try_templates(condition, personas, to_ask)
        arms.append(
            Arm(condition, setup.source, setup.backend, setup.writer, setup.budget, personas, recipe, seats)
        )
    for notice in dict.fromkeys(notice for arm in arms for notice in _notices(arm, to_ask)):
        log.warning(notice)
    return arms


def _seats(setup: Setup, personas: list[Persona], folder: Path, store: Reader | None) -> Seats:
    """A replay takes the old run's groups, which depend on the steps by which that run grew."""
    runs = [store] if store else []
    with ExitStack() as stack:
        if setup.condition.discussion and isinstance(setup.backend, ReplaySettings):
            runs.append(stack.enter_context(open_reader(setup.backend.seen_from(folder).path)))
        return seats_of(setup.condition, personas, runs)


def _populations(
    setups: Sequence[Setup], folder: Path, fetched: Fetched | None, store: Reader | None
) -> Iterator[tuple[list[Persona], str]]:
    """Each setup's personas and their recipe. Each step is taken once for all the setups that share it."""
    origins = [(setup.source.origin(), setup.condition.seed) for setup in setups]
    loaded: dict[object, tuple[list[Persona], set[str]]] = {}
    screened: dict[object, list[Persona]] = {}
    described: dict[object, tuple[list[Persona], str]] = {}
    for setup, origin in zip(setups, origins, strict=True):
        condition, population = setup.condition, setup.condition.population
        if origin not in loaded:
            alike = [one.condition.name for one, its in zip(setups, origins, strict=True) if its == origin]
            ids = {member.persona.id for name in alike for member in store.members(name)} if store else set()
            personas = _loaded(setup.source, Loading(condition.seed, folder, fetched, ids))
            loaded[origin] = personas, private_attributes(personas, setup.source, folder)
        personas, private = loaded[origin]
        private = private - named_attributes(condition)
        held = already_held(condition.name, private, store)
        screen = *origin, frozenset(private), condition.name if held else None
        if screen not in screened:
            screened[screen] = without_private(personas, private, held)
        rung = *screen, population.write, population.traits, condition.profile_template.source
        if rung not in described:
            described[rung] = _described(condition, screened[screen])
        yield described[rung]


def _loaded(source: PersonaSettings, loading: Loading) -> list[Persona]:
    with within(source.place()):
        personas = source.load(loading)
        if not personas:
            raise InputError("there are no personas; add some")
        if restored := resaved((persona.id for persona in personas), loading.stored_ids):
            log.warning("Ids such as %r are taken for the run's own, such as %r.", *min(restored.items()))
        personas = with_safe_ids(with_ids(personas, restored), source, loading.stored_ids)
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
    recap = None
    if condition.discussion:
        turn, recap = example_talk(condition, anyone)
        condition = replace(condition, discussion=replace(condition.discussion, example_prompt=turn))
    examples = {one.name: first_prompt(Form(condition, one, anyone, recap=recap)) for one in instruments}
    return replace(condition, instruments=instruments, example_prompts=examples)


def _try_templates(condition: Simulated, personas: list[Persona], to_ask: bool) -> None:
    """A template may use an attribute that only some personas have."""
    for persona in {tuple(persona.attributes): persona for persona in personas}.values():
        if condition.writer:
            Writing(condition, persona).question()
        if to_ask and condition.discussion:
            example_talk(condition, persona)
        if to_ask:
            for instrument in condition.instruments:
                first_prompt(Form(condition, instrument, persona))


def _notices(arm: Arm, to_ask: bool) -> list[str]:
    notices = arm.source.notices()
    if children := sum(p.age is not None and p.age < _YOUNGEST_RESPONDENT for p in arm.personas):
        notices.append(f'{children:,} personas are young children; where.age = "18+" leaves them out.')
    if arm.seats and (alone := sum(persona.id not in arm.seats for persona in arm.personas)):
        notices.append(
            f"Warning: condition {arm.condition.name!r} has no group for {counted(alone, 'persona')}, who "
            "will not be asked (no_group). Add personas for them to talk to."
        )
    if to_ask:
        notices += [notice for one in arm.condition.instruments for notice in _notices_of(arm, one)]
    return notices


def _notices_of(arm: Arm, instrument: Instrument) -> list[str]:
    notices = []
    if instrument.terms:
        notices.append(f"{instrument.name}: {instrument.terms}")
    if arm.condition.template.phrases_for(instrument.language):
        notices.append(
            f"{instrument.name}: the {LANGUAGES[instrument.language]} prompts are model-translated."
        )
    unknown = sum(persona.sex is None for persona in arm.personas)
    if unknown and any(item.text_female for item in instrument.items):
        notices.append(
            f"{instrument.name}: {unknown:,} of {len(arm.personas):,} personas are not given as "
            f"male or female, and get the {arm.condition.asking.unknown_sex} wording (asking.unknown_sex)."
        )
    if arm.condition.rules < RULES and (item := _first_asked_otherwise(arm, instrument)):
        notices.append(
            f"Warning: condition {arm.condition.name!r} goes on as an earlier release began it, which "
            f"left the instructions out of item {item!r}, piped nothing into it, or numbered its options "
            "ambiguously. Those answers may be wrong: rename the condition to have them asked rightly."
        )
    return notices


def _first_asked_otherwise(arm: Arm, instrument: Instrument) -> str | None:
    """An item whose prompt today's rules would change."""
    then = Form(arm.condition, instrument, arm.personas[0])
    now = Form(replace(arm.condition, rules=RULES), instrument, arm.personas[0])
    for sheet in then.layout.sheets():
        first = Shown(sheet.items[:1], sheet.options)
        if piped := [place for place in sheet.items if now.layout.flow.items[place].pipes]:
            return instrument.items[piped[0]].id
        if then.render(first) != now.render(first):
            return then.display(first).first.id
    return None
