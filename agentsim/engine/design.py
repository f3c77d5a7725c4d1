"""A study as the engine takes it: its conditions, each with its settings and its personas."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from agentsim.backends import BackendSettings
from agentsim.engine.budget import Budget
from agentsim.engine.grouping import Seats
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.personas import PersonaSettings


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
    untold: frozenset[str]  # the survey weights, which its profiles leave out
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
