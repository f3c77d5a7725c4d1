"""What the engine works through. A task says what can be asked now, and reads what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from agentsim.model.calls import Request, Sample
from agentsim.model.records import Record


class Question(NamedTuple):
    """A request, and a digest of all that makes its replies alike: see `Ask.key`."""

    purpose: str
    request: Request
    digest: bytes
    speaker: str | None = None  # whose samples these are, where a group is at work


class Ask(NamedTuple):
    """One sample that a task wants. `context` is the task's own."""

    task: "Task"
    question: Question
    repeat: int
    attempt: int
    context: Any = None
    is_stored: bool = False  # set by the engine, where the sample was in the run file already

    @property
    def key(self) -> bytes:
        """By purpose, persona, messages, model, sampling, seed, repeat and attempt."""
        return sha256(b"%b/%d/%d" % (self.question.digest, self.repeat, self.attempt)).digest()[:16]


class Step(NamedTuple):
    """What to ask next, what to store, and how many units of work are now settled."""

    asks: Sequence[Ask] = ()
    records: Sequence[Record] = ()
    settled: int = 0
    problem: str | None = None  # why it asks again, where no record says so


class Task(ABC):
    condition: str

    @abstractmethod
    def begin(self) -> Step: ...

    @abstractmethod
    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step: ...

    def foreseen(self) -> Sequence[Ask]:
        """All that it is likely to ask, for a plan. The task is of no further use."""
        return self.begin().asks


@dataclass
class Settled(Task):
    """A task with nothing to ask."""

    condition: str
    units: int
    records: Sequence[Record] = ()

    def begin(self) -> Step:
        return Step((), self.records, self.units)

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        raise AssertionError("nothing was asked")
