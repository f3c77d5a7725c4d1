"""A study as stages, each a set of conditions that share a backend and so can share samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from agentsim.asking.form import Form
from agentsim.asking.sitting import sitting
from agentsim.asking.task import Settled, Task
from agentsim.asking.writing import Writing
from agentsim.backends import BackendSettings
from agentsim.engine.design import Arm
from agentsim.model.persona import Persona
from agentsim.store.reader import Member, Reader

Visit = list[tuple[Arm, Persona]]


@dataclass(frozen=True)
class Stage(ABC):
    backend: BackendSettings
    arms: list[Arm]
    purpose: str

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of answers, or of profiles."""

    @abstractmethod
    def tasks(self, visit: Visit, store: Reader | None, retry_missing: bool = False) -> Iterator[Task]: ...

    def visits(self) -> dict[str, Visit]:
        """Each persona with its conditions, so that its requests go out together and hit caches."""
        visits: dict[str, Visit] = {}
        for arm in self.arms:
            for persona in arm.personas:
                visits.setdefault(persona.id, []).append((arm, persona))
        return visits


def member_of(arm: Arm, persona: Persona, store: Reader | None) -> Member | None:
    return next(store.members(arm.condition.name, persona.id), None) if store else None


class WritingStage(Stage):
    @property
    def size(self) -> int:
        return sum(len(arm.personas) for arm in self.arms)

    def tasks(self, visit: Visit, store: Reader | None, retry_missing: bool = False) -> Iterator[Task]:
        for arm, persona in visit:
            member = member_of(arm, persona, store)
            if member and member.persona.profile:
                yield Settled(arm.condition.name, 1)
            else:
                yield Writing(arm.condition, persona, retry_missing)


class AskingStage(Stage):
    @property
    def size(self) -> int:
        return sum(len(arm.personas) * arm.condition.answers_each for arm in self.arms)

    def tasks(self, visit: Visit, store: Reader | None, retry_missing: bool = False) -> Iterator[Task]:
        for arm, persona in visit:
            condition = arm.condition
            if condition.writer:
                member = member_of(arm, persona, store)
                if not member or not member.persona.profile:
                    yield Settled(condition.name, condition.answers_each)
                    continue
                persona = member.persona
            for instrument in condition.instruments:
                stored = store.readings(condition.name, persona.id, instrument.name) if store else []
                yield sitting(Form(condition, instrument, persona), stored, retry_missing)


def stages_of(arms: list[Arm]) -> list[Stage]:
    """All the writing, and then all the asking."""
    work = [(arm, arm.condition.writer, "profile") for arm in arms if arm.condition.writer]
    for arm in arms:
        is_scored = arm.condition.asking.method == "probabilities"
        work.append((arm, arm.condition.backend, "score" if is_scored else "answer"))
    stages: dict[str, Stage] = {}
    for arm, backend, purpose in work:
        # A condition with a budget of its own goes alone, so that its calls are its own.
        alike = repr((backend, purpose, arm.condition.budget and arm.condition.name))
        kind = WritingStage if purpose == "profile" else AskingStage
        stages.setdefault(alike, kind(backend, [], purpose)).arms.append(arm)
    return list(stages.values())
