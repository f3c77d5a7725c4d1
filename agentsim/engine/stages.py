"""A study as stages, each a set of conditions that share a backend and so can share samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from agentsim.asking.form import Form
from agentsim.asking.methods import method_of
from agentsim.asking.sitting import sitting
from agentsim.asking.task import Settled, Task
from agentsim.asking.writing import Writing
from agentsim.backends import BackendSettings
from agentsim.engine.design import Arm
from agentsim.model.condition import Model
from agentsim.model.persona import Persona
from agentsim.store.reader import Member, Reader

# One persona in each of the arms that it belongs to.
Appearances = list[tuple[Arm, Persona]]


@dataclass(frozen=True)
class Stage(ABC):
    backend: BackendSettings
    model: Model
    purpose: str
    arms: list[Arm]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of answers, or of profiles."""

    @abstractmethod
    def tasks(
        self, appearances: Appearances, store: Reader | None, retry: bool = False
    ) -> Iterator[Task]: ...

    def by_persona(self) -> dict[str, Appearances]:
        """Each persona with its conditions, so that its requests go out together and hit caches."""
        found: dict[str, Appearances] = {}
        for arm in self.arms:
            for persona in arm.personas:
                found.setdefault(persona.id, []).append((arm, persona))
        return found


def member_of(arm: Arm, persona: Persona, store: Reader | None) -> Member | None:
    return next(store.members(arm.condition.name, persona.id), None) if store else None


class WritingStage(Stage):
    @property
    def size(self) -> int:
        return sum(len(arm.personas) for arm in self.arms)

    def tasks(self, appearances: Appearances, store: Reader | None, retry: bool = False) -> Iterator[Task]:
        for arm, persona in appearances:
            member = member_of(arm, persona, store)
            if member and member.persona.profile:
                yield Settled(arm.condition.name, 1)
            else:
                yield Writing(arm.condition, persona, retry)


class AskingStage(Stage):
    @property
    def size(self) -> int:
        return sum(len(arm.personas) * arm.condition.answers_each for arm in self.arms)

    def tasks(self, appearances: Appearances, store: Reader | None, retry: bool = False) -> Iterator[Task]:
        for arm, persona in appearances:
            condition = arm.condition
            if condition.writer:
                member = member_of(arm, persona, store)
                if not member or not member.persona.profile:
                    yield Settled(condition.name, condition.answers_each)
                    continue
                persona = member.persona
            for instrument in condition.instruments:
                stored = store.readings(condition.name, persona.id, instrument.name) if store else []
                yield sitting(Form(condition, instrument, persona), stored, retry)


def stages_of(arms: list[Arm]) -> list[Stage]:
    """All the writing, and then all the asking."""
    stages: dict[str, Stage] = {}

    def join(stage: Stage, arm: Arm) -> None:
        # A condition with a budget of its own goes alone, so that its calls are its own.
        own_budget = arm.budget and arm.condition.name
        alike = repr((stage.backend, stage.model, stage.purpose, arm.condition.rules, own_budget))
        stages.setdefault(alike, stage).arms.append(arm)

    for arm in arms:
        if arm.writer and arm.condition.writer:
            join(WritingStage(arm.writer, arm.condition.writer, "profile", []), arm)
    for arm in arms:
        join(AskingStage(arm.backend, arm.condition.model, method_of(arm.condition).purpose, []), arm)
    return list(stages.values())
