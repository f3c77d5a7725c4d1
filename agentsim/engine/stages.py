"""A study as stages, each a set of conditions that share a backend and so can share samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from agentsim.asking.form import Form
from agentsim.asking.methods import method_of
from agentsim.asking.sitting import left_out, sitting
from agentsim.asking.talk import Talk
from agentsim.asking.task import Settled, Task
from agentsim.asking.transcript import Transcript
from agentsim.asking.writing import Writing
from agentsim.backends import BackendSettings
from agentsim.engine.design import Arm, Design
from agentsim.model.answers import Missing
from agentsim.model.condition import Model, Simulated
from agentsim.model.persona import Persona
from agentsim.personas.in_words import stand_in
from agentsim.store.reader import Member, Reader

# The ids of those whom a job is about: one persona, or all who were dealt into a group.
Party = tuple[str, ...]


@dataclass(frozen=True)
class Stage(ABC):
    """In a plan, text of the expected length stands for what the stages before have still to bring."""

    backend: BackendSettings
    model: Model
    purpose: str
    arms: list[Arm]
    is_a_plan: bool = False

    verb: ClassVar[str]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of answers, profiles or turns."""

    @abstractmethod
    def tasks(
        self, party: Party, arms: Sequence[Arm], store: Reader | None, retry: bool = False
    ) -> Iterator[Task]: ...

    def has_worked(self, store: Reader, condition: str) -> bool:
        """Whether the run already shows that the condition's replies can be of use."""
        return store.has_answers(condition)

    def jobs(self) -> dict[Party, list[Arm]]:
        """Each party with its conditions, so that its requests go out together and hit caches."""
        found: dict[Party, list[Arm]] = {}
        for arm in self.arms:
            for party in self._parties(arm):
                found.setdefault(party, []).append(arm)
        return found

    def _parties(self, arm: Arm) -> list[Party]:
        return [(persona.id,) for persona in arm.personas]

    def _with_profile(self, arm: Arm, persona: str, store: Reader | None) -> Persona | None:
        """None if its profile is to be written, and is not there."""
        if not arm.condition.writer and persona in arm.by_id:
            return arm.by_id[persona]
        member = _member(arm, persona, store)
        if member and (member.persona.profile or not arm.condition.writer):
            return member.persona
        if self.is_a_plan:
            return arm.by_id[persona].with_profile(stand_in(arm.condition.population.words))
        return None

    def _speakers(self, arm: Arm, group: int, store: Reader | None) -> list[str] | None:
        """Who talks in a group. None while it waits for a profile."""
        if store and (gathered := store.speakers(arm.condition.name, group)):
            return gathered
        wanted = [persona for persona in arm.groups[group] if persona in arm.by_id]
        if self.is_a_plan or not arm.condition.writer:
            return wanted
        members = [member for persona in wanted if (member := _member(arm, persona, store))]
        if not all(member.persona.profile or member.problem for member in members):
            return None
        return [member.persona.id for member in members if member.persona.profile]


def _member(arm: Arm, persona: str, store: Reader | None) -> Member | None:
    return next(store.members(arm.condition.name, persona), None) if store else None


def _transcripts(
    condition: Simulated, group: int, speakers: list[str], store: Reader | None
) -> list[Transcript]:
    """Each repeat's, as far as it has come."""
    transcripts = [Transcript(condition, speakers, repeat) for repeat in range(1, condition.repeats + 1)]
    for turn in store.turns(condition.name, group) if store else ():
        if turn.repeat <= condition.repeats:
            transcripts[turn.repeat - 1].said.append(turn.text)
    return transcripts


class WritingStage(Stage):
    verb = "Writing profiles with"

    @property
    def size(self) -> int:
        return sum(len(arm.personas) for arm in self.arms)

    def tasks(
        self, party: Party, arms: Sequence[Arm], store: Reader | None, retry: bool = False
    ) -> Iterator[Task]:
        for arm in arms:
            member = _member(arm, party[0], store)
            if member and member.persona.profile:
                yield Settled(arm.condition.name, 1)
            else:
                yield Writing(arm.condition, arm.by_id[party[0]].without(arm.untold), retry)


class TalkingStage(Stage):
    """Silence is never asked for again, since the rest of the talk has followed from it."""

    verb = "Discussing with"

    @property
    def size(self) -> int:
        return sum(_turns_each(arm) * len(party) for arm in self.arms for party in self._parties(arm))

    def has_worked(self, store: Reader, condition: str) -> bool:
        return store.has_spoken(condition)

    def _parties(self, arm: Arm) -> list[Party]:
        return list(arm.groups.values())

    def tasks(
        self, party: Party, arms: Sequence[Arm], store: Reader | None, retry: bool = False
    ) -> Iterator[Task]:
        for arm in arms:
            condition, group = arm.condition, arm.seats[party[0]]
            ids = self._speakers(arm, group, store) or []
            if len(ids) < 2:
                yield Settled(condition.name, _turns_each(arm) * len(party))
                continue
            yield Settled(condition.name, _turns_each(arm) * (len(party) - len(ids)))
            speakers = [persona for own in ids if (persona := self._with_profile(arm, own, store))]
            for transcript in _transcripts(condition, group, ids, store):
                yield Talk(condition, group, party, speakers, transcript)


def _turns_each(arm: Arm) -> int:
    assert arm.condition.discussion
    return arm.condition.repeats * arm.condition.discussion.rounds


class AskingStage(Stage):
    verb = "Asking"

    @property
    def size(self) -> int:
        return sum(len(arm.personas) * arm.condition.answers_each for arm in self.arms)

    def tasks(
        self, party: Party, arms: Sequence[Arm], store: Reader | None, retry: bool = False
    ) -> Iterator[Task]:
        for arm in arms:
            condition, persona = arm.condition, self._with_profile(arm, party[0], store)
            if not persona:
                yield Settled(condition.name, condition.answers_each)
            elif condition.discussion:
                yield from self._after_the_talk(arm, persona, store, retry)
            else:
                for instrument in condition.instruments:
                    stored = store.readings(condition.name, persona.id, instrument.name) if store else []
                    yield sitting(Form(condition, instrument, persona), stored, retry)

    def _after_the_talk(
        self, arm: Arm, persona: Persona, store: Reader | None, retry: bool
    ) -> Iterator[Task]:
        """A sitting for each repeat whose talk is over."""
        condition, group = arm.condition, arm.seats.get(persona.id)
        speakers = self._speakers(arm, group, store) if group else []
        if speakers is None:
            yield Settled(condition.name, condition.answers_each)
            return
        if not group or len(speakers) < 2 or persona.id not in speakers:
            for instrument in condition.instruments:
                yield left_out(Form(condition, instrument, persona), Missing.NO_GROUP)
            return

        recaps = {}
        for transcript in _transcripts(condition, group, speakers, store):
            while self.is_a_plan and transcript.turns_left:
                transcript.add_stand_in()
            if transcript.turns_left:
                yield Settled(condition.name, condition.answers_each // condition.repeats)
            else:
                recaps[transcript.repeat] = transcript.recap(persona.id)
        for instrument in condition.instruments:
            stored = store.readings(condition.name, persona.id, instrument.name) if store else []
            for repeat, recap in recaps.items():
                yield sitting(Form(condition, instrument, persona, recap=recap), stored, retry, repeat)


def stages_of(design: Design) -> list[Stage]:
    """All the writing, then all the talking, and then all the asking."""
    stages: dict[str, Stage] = {}
    answering = design.arms if design.to_ask else []

    def join(stage: Stage, arm: Arm) -> None:
        # A condition with a budget of its own goes alone, so that its calls are its own.
        own_budget = arm.budget and arm.condition.name
        alike = repr((stage.backend, stage.model, stage.purpose, arm.condition.rules, own_budget))
        stages.setdefault(alike, stage).arms.append(arm)

    for arm in design.arms:
        if arm.writer and arm.condition.writer:
            join(WritingStage(arm.writer, arm.condition.writer, "profile", []), arm)
    for arm in answering:
        if arm.groups:
            join(TalkingStage(arm.backend, arm.condition.model, "turn", []), arm)
    for arm in answering:
        join(AskingStage(arm.backend, arm.condition.model, method_of(arm.condition).purpose, []), arm)
    return list(stages.values())
