"""One arm of a study, as a run keeps it. These are plain records: the settings that make them lie above."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from agentsim.model.calls import Messages
from agentsim.model.discussion import Discussion
from agentsim.model.instrument import Instrument, Sex
from agentsim.model.templates import Template

SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
# The version of the rules by which prompts are made. A condition keeps those that it began with.
# Under rules 1, options always counted from 1, and instructions reached only items without labels.
# Servers also applied their own sampling beside the user's, nothing was piped, and weights were told.
RULES = 2


@dataclass(frozen=True)
class Model:
    """A model that answers or writes. `settings` holds all else that makes its replies unlike.

    `server` tells apart the models of one name that a run reaches in different places. It stays when
    the `address` changes, so that a run may be resumed after its server has moved.
    """

    kind: str
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    address: str | None = None
    server: int = 1
    is_in_process: bool = False
    reported_as: Sequence[str] = ()  # names that its replicas give it

    def is_one(self, reported: str, other: str) -> bool:
        """Whether two names that servers reported stand for the same model."""
        return reported == other or (reported in self.reported_as and other in self.reported_as)

    def identity(self) -> dict[str, Any]:
        identity = {"model": self.name, **self.settings}
        if self.server > 1:
            identity["server"] = self.server
        return identity

    @cached_property
    def source(self) -> str:
        """Equal wherever the provider must report one and the same model, however it is sampled."""
        return json.dumps({k: v for k, v in self.identity().items() if k not in SAMPLING}, sort_keys=True)


@dataclass(frozen=True)
class Population:
    """Where the personas came from, and how their profiles were made.

    `identity` is what may not change once answers are stored; the personas are compared one by one.
    """

    source: str
    description: str
    identity: dict[str, Any]
    write: str | None = None
    traits: str | None = None
    words: int = 0
    least_words: int = 0


@dataclass(frozen=True)
class Asking:
    """How the items are put. A field that is added later needs a default: what earlier runs did."""

    prompt: str
    method: str
    reason: bool
    memory: bool
    items_per_request: int
    option_order: Literal["fixed", "reversed", "shuffled"]
    item_order: Literal["fixed", "shuffled"]
    unknown_sex: Sex
    attempts: int


@dataclass(frozen=True, repr=False)
class Condition:
    name: str
    seed: int
    repeats: int
    instruments: tuple[Instrument, ...]

    @property
    def answers_each(self) -> int:
        return self.repeats * sum(item.is_question for one in self.instruments for item in one.items)

    @cached_property
    def assigned_names(self) -> frozenset[str]:
        """The attributes that hold what an experiment dealt to a persona. The model is not told of them."""
        return frozenset(name for instrument in self.instruments for name in instrument.assigned_names())

    def __repr__(self) -> str:
        return f"<Condition {self.name}>"


@dataclass(frozen=True, repr=False)
class Imported(Condition):
    """Answers collected elsewhere. Who or what gave them, and how they were asked, is not known."""

    origin: str


@dataclass(frozen=True, repr=False)
class Simulated(Condition):
    """Personas answering through a model.

    `profile_template` makes their profiles: as the prompt of the `writer` or, with none, by itself.
    """

    population: Population
    model: Model
    asking: Asking
    template: Template
    profile_template: Template
    writer: Model | None = None
    rules: int = RULES
    example_prompts: dict[str, Messages] = field(default_factory=dict)  # by instrument, for the record
    discussion: Discussion | None = None


@dataclass(frozen=True, repr=False)
class Interlocutor:
    """The agent of a conversation, as a run keeps it. `persona` is its id."""

    persona: str
    profile: str
    seed: int
    model: Model
    template: Template

    def unlike(self, other: "Interlocutor") -> str | None:
        """What keeps the other from going on where this one left off."""
        if (self.persona, self.profile) != (other.persona, other.profile):
            return "persona"
        if self.model.identity() != other.model.identity():
            return "model or sampling"
        return None if self.seed == other.seed else "seed"
