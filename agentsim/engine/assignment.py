"""Giving personas their levels of the factors, and their conjoint profiles. Both are kept as attributes."""

from collections.abc import Sequence

from agentsim.errors import InputError
from agentsim.model.condition import Simulated
from agentsim.model.factors import Levels, dealt
from agentsim.model.persona import Persona
from agentsim.store.reader import Reader
from agentsim.util.tables import cell_text, column_name


class Assignment:
    """A persona has the same levels in every condition, and keeps those that a run has stored."""

    def __init__(self, store: Reader | None) -> None:
        self._store = store
        self._given: dict[str, dict[str, str]] = {}

    def of(self, condition: Simulated, personas: Sequence[Persona]) -> list[Persona]:
        names = condition.assigned_names
        if not names:
            return list(personas)
        _check_free(names, personas)
        factors = _factors(condition)
        self._recall(condition)
        ids = [persona.id for persona in personas]
        # A twin is put in its person's arm, so that the two answer the same questions.
        inherited = {persona.id: _inherited(persona, names) for persona in personas}
        known = {own: _among(self._given.get(own, {}) | inherited[own], factors) for own in ids}
        kept = {own: levels for own, levels in known.items() if levels}
        levels = dealt(factors, ids, condition.seed, kept)
        drawing = [item for one in condition.instruments for item in one.items if item.assigned_names()]
        assigned = []
        for persona in personas:
            own = levels[persona.id]
            self._given.setdefault(persona.id, {}).update(own)
            for item in drawing:
                own |= item.assigned(condition.seed, persona.id, inherited[persona.id])
            assigned.append(Persona.as_stored(persona.id, persona.profile, {**persona.attributes, **own}))
        return assigned

    def _recall(self, condition: Simulated) -> None:
        """The condition's own stored levels outweigh those of the others."""
        if not self._store:
            return
        for stored in sorted(self._store.conditions(), key=lambda one: one.name == condition.name):
            if names := stored.assigned_names & condition.assigned_names:
                for member in self._store.members(stored.name):
                    self._given.setdefault(member.persona.id, {}).update(_levels_of(member.persona, names))


def _factors(condition: Simulated) -> dict[str, list[str]]:
    factors: dict[str, list[str]] = {}
    for instrument in condition.instruments:
        for name, levels in instrument.between().items():
            if factors.setdefault(column_name(name), list(levels)) != list(levels):
                raise InputError(f"two instruments give the factor {name!r} different levels; rename one")
    return factors


def _inherited(persona: Persona, names: frozenset[str]) -> Levels:
    return _levels_of(persona, names.intersection(persona.withheld))


def _levels_of(persona: Persona, names: frozenset[str]) -> Levels:
    return {name: cell_text(value) for name, value in persona.attributes.items() if name in names}


def _among(levels: Levels, factors: dict[str, list[str]]) -> Levels:
    return {name: level for name, level in levels.items() if level in factors.get(name, ())}


def _check_free(names: frozenset[str], personas: Sequence[Persona]) -> None:
    """Taking a persona's own attribute for its level would make an experiment that is not random."""
    for persona in personas:
        if taken := names.difference(persona.withheld) & persona.attributes.keys():
            raise InputError(
                f"the personas have an attribute {min(taken)!r}, which the experiment would assign; "
                f"rename the factor, as in shown_{min(taken)}, or remove that column"
            )
