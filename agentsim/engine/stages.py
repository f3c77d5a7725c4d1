"""A study as stages, each a set of conditions that share a backend and so can share samples."""

from collections.abc import Iterator
from dataclasses import dataclass

from agentsim.asking.form import Form
from agentsim.asking.sitting import sitting
from agentsim.asking.task import Task
from agentsim.backends import BackendSettings
from agentsim.design import Arm
from agentsim.personas import Persona
from agentsim.store.reader import Reader


@dataclass(frozen=True)
class Stage:
    backend: BackendSettings
    arms: list[Arm]

    @property
    def purpose(self) -> str:
        return "score" if self.arms[0].condition.asking.method == "probabilities" else "answer"

    @property
    def size(self) -> int:
        """The number of answers."""
        return sum(
            len(arm.personas) * arm.condition.repeats * len(instrument.items)
            for arm in self.arms
            for instrument in arm.condition.instruments
        )

    def visits(self) -> dict[str, list[tuple[Arm, Persona]]]:
        """Each persona with its conditions, so that its requests go out together and hit caches."""
        visits: dict[str, list[tuple[Arm, Persona]]] = {}
        for arm in self.arms:
            for persona in arm.personas:
                visits.setdefault(persona.id, []).append((arm, persona))
        return visits

    def tasks(
        self, visit: list[tuple[Arm, Persona]], store: Reader | None, retry_missing: bool = False
    ) -> Iterator[Task]:
        for arm, persona in visit:
            condition = arm.condition
            for instrument in condition.instruments:
                stored = (
                    store.readings(condition.name, persona.id, instrument.name) if store else []
                )
                yield sitting(Form(condition, instrument, persona), stored, retry_missing)


def stages_of(arms: list[Arm]) -> list[Stage]:
    stages: dict[str, Stage] = {}
    for arm in arms:
        condition = arm.condition
        # A condition with a budget of its own goes alone, so that its calls are its own.
        alike = repr(
            (condition.backend, condition.asking.method, condition.budget and condition.name)
        )
        stages.setdefault(alike, Stage(condition.backend, [])).arms.append(arm)
    return list(stages.values())
