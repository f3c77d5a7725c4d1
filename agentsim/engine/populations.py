"""Each condition's personas: loaded, screened, and given the profiles that need no model."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentsim.engine.design import Setup
from agentsim.engine.screening import (
    already_held,
    named_attributes,
    private_attributes,
    with_ids,
    with_safe_ids,
    without_private,
)
from agentsim.errors import InputError, listing
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.model.traits import with_trait_words, with_traits
from agentsim.personas import Loading, PersonaSettings
from agentsim.personas.fetched import Fetched
from agentsim.personas.ids import resaved
from agentsim.personas.in_words import in_words, told_by
from agentsim.personas.survey_weights import values_by_attribute
from agentsim.store.reader import Reader, open_if_begun
from agentsim.store.writer import open_writer
from agentsim.util.settings import within

log = logging.getLogger(__name__)


class Described(NamedTuple):
    """Personas, where their profiles came from, and the attributes that those leave out."""

    personas: list[Persona]
    recipe: str
    untold: frozenset[str]


class _Loaded(NamedTuple):
    """A source's personas, the attributes that identify them, and those that are survey weights."""

    personas: list[Persona]
    private: set[str]
    weights: frozenset[str]


@contextmanager
def kept_responses(setups: Sequence[Setup], folder: Path, path: Path) -> Iterator[Fetched]:
    """What services sent, as the run file has it. New responses are kept, even after a failure."""
    backends = [setup.backend.seen_from(folder) for setup in setups if setup.source.fetches]
    replayed = [run for backend in backends if (run := backend.replayed_run())]
    fetched = Fetched(is_final=bool(replayed) and len(replayed) == len(backends))
    runs = [*replayed, path] if backends else []
    for run in runs:
        with open_if_begun(run) as earlier:
            if earlier:
                fetched.responses |= earlier.fetched()
    try:
        yield fetched
    finally:
        if fetched.responses:
            with open_writer(path) as store:
                store.add_fetched(fetched.responses)
                store.commit()


def populations(
    setups: Sequence[Setup], folder: Path, fetched: Fetched | None, store: Reader | None
) -> Iterator[Described]:
    """One for each setup. Each step is taken once for all the setups that share it."""
    origins = [(setup.source.origin(), setup.condition.seed) for setup in setups]
    loaded: dict[object, _Loaded] = {}
    screened: dict[object, list[Persona]] = {}
    described: dict[object, Described] = {}
    for setup, origin in zip(setups, origins, strict=True):
        condition, population = setup.condition, setup.condition.population
        if origin not in loaded:
            alike = [one.condition.name for one, its in zip(setups, origins, strict=True) if its == origin]
            ids = {member.persona.id for name in alike for member in store.members(name)} if store else set()
            loaded[origin] = _loaded(setup.source, Loading(condition.seed, folder, fetched, ids))

        named = named_attributes(condition)
        private = loaded[origin].private - named
        held = already_held(condition.name, private, store)
        screen = *origin, frozenset(private), condition.name if held else None
        if screen not in screened:
            screened[screen] = without_private(loaded[origin].personas, private, held)

        untold = _untold(condition, screened[screen], loaded[origin].weights - named)
        rung = *screen, untold, population.write, population.traits, condition.profile_template.source
        if rung not in described:
            described[rung] = _described(setup, screened[screen], untold)
        yield described[rung]


def _loaded(source: PersonaSettings, loading: Loading) -> _Loaded:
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
        columns = values_by_attribute(personas)
        weights = frozenset(source.weights_among(columns, loading.folder))
    return _Loaded(personas, private_attributes(columns, source, loading.folder), weights)


def _untold(condition: Simulated, personas: list[Persona], weights: frozenset[str]) -> frozenset[str]:
    """The survey weights that the condition's profiles would tell if they were not left out."""
    recipe = condition.population.write
    if not weights or recipe == "minimal" or (not recipe and all(persona.profile for persona in personas)):
        return frozenset()
    if condition.rules == 1:
        log.warning(
            "Warning: condition %r goes on as an earlier release began it, which put %s into the profiles. "
            "If that is a survey weight, rename the condition to have it left out.",
            condition.name,
            listing(sorted(weights)),
        )
        return frozenset()
    return weights


def _described(setup: Setup, personas: list[Persona], untold: frozenset[str]) -> Described:
    """With their traits, and with the profiles that need no model."""
    condition, population, recipe = setup.condition, setup.condition.population, "given"
    if setup.source.has_profiles and not condition.writer:
        if population.write or not any(persona.profile for persona in personas):
            recipe = population.write or "skeleton"
        personas = [_with_profile(condition, persona, untold) for persona in personas]
    if population.traits:
        personas = [_planted(condition, persona) for persona in personas]
    return Described(personas, recipe, untold)


def _with_profile(condition: Simulated, persona: Persona, untold: frozenset[str]) -> Persona:
    recipe = condition.population.write
    if persona.profile and not recipe:
        return persona
    told = told_by(recipe, persona.without(untold))
    if not told:
        raise InputError(
            f"persona {persona.id!r} has no attributes for write = {recipe or 'skeleton'!r}; add age and sex"
        )
    return persona.with_profile(in_words(told, condition.profile_template))


def _planted(condition: Simulated, persona: Persona) -> Persona:
    """With its traits. A profile that is still to be written gets their words afterwards."""
    persona = with_traits(persona, condition.seed)
    if condition.writer:
        return persona
    return persona.with_profile(with_trait_words(persona.profile or "", persona))
