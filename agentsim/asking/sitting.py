"""One persona answering one instrument: what is still to ask, given what has been read.

Each sheet is a chain of attempts, and each attempt asks for the gaps of the one before.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentsim.asking.form import Form
from agentsim.asking.methods import Drawn, method_of
from agentsim.asking.methods.base import Received
from agentsim.asking.task import Ask, Question, Step, Task
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import Sample
from agentsim.model.records import Reading, Shown

# The same request would fail the same way.
_FINAL = (Missing.TOO_LONG, Missing.FILTERED)


class _Turn(NamedTuple):
    sheet: int
    shown: Shown
    last_attempt: int


def sitting(form: Form, stored: Iterable[Reading] = (), retry_missing: bool = False) -> Task:
    readings = sorted(stored, key=lambda reading: reading.attempt)
    if isinstance(method_of(form.condition), Drawn):
        return _Draws(form, readings, retry_missing)
    if form.condition.asking.memory or form.instrument.branches:
        return _Interview(form, readings, retry_missing)
    return _Sheets(form, readings, retry_missing)


class _Sheets:
    """Every sheet of every repeat can be asked at once."""

    def __init__(self, form: Form, stored: Sequence[Reading], retry_missing: bool) -> None:
        self.condition = form.condition.name
        self._form, self._retry_missing = form, retry_missing
        self._method = method_of(form.condition)
        self._sheets = self._method.sheets(form)
        self._attempts = form.condition.asking.attempts
        self._repeats = range(1, form.condition.repeats + 1)
        self._latest = {(r.sheet, r.repeat): r for r in stored if r.sample is not None}
        self._questions: dict[tuple[Shown, bool], Question] = {}

    def begin(self) -> Step:
        asks = [
            ask for sheet in range(len(self._sheets)) for r in self._repeats for ask in self._open(sheet, r)
        ]
        return Step(asks, (), len(self._repeats) * len(self._form.instrument.items) - _size(asks))

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        turn: _Turn = ask.context
        readings = self._read(ask, sample_id, sample, (ask.repeat,))
        again = self._again(readings[0], turn.last_attempt)
        return Step(again, readings, len(turn.shown.items) - (_size(again) if again else 0))

    def _read(self, ask: Ask, sample_id: int, sample: Sample, repeats: Sequence[int]) -> list[Reading]:
        turn: _Turn = ask.context
        received = Received(turn.sheet, turn.shown, ask.attempt, sample_id, sample)
        return self._method.read(self._form, received, repeats)

    def _open(self, sheet: int, repeat: int) -> list[Ask]:
        latest = self._latest.get((sheet, repeat))
        if latest is None:
            return [self._ask(_Turn(sheet, self._sheets[sheet], self._attempts), repeat, 1)]
        again = self._again(latest, self._attempts)
        if not again and self._retry_missing and (gaps := _gaps(latest)).items:
            return [
                self._ask(_Turn(sheet, gaps, latest.attempt + self._attempts), repeat, latest.attempt + 1)
            ]
        return again

    def _again(self, reading: Reading, last_attempt: int) -> list[Ask]:
        if Missing not in map(type, reading.answers) or reading.attempt >= last_attempt:
            return []
        if all(isinstance(answer, Missing) and answer in _FINAL for answer in reading.answers):
            return []
        return [
            self._ask(_Turn(reading.sheet, _gaps(reading), last_attempt), reading.repeat, reading.attempt + 1)
        ]

    def _ask(self, turn: _Turn, repeat: int, attempt: int) -> Ask:
        wanted = turn.shown, attempt > 1
        if (question := self._questions.get(wanted)) is None:
            question = self._questions[wanted] = self._method.question(self._form, *wanted, ())
        return Ask(self, question, repeat, attempt, turn)


class _Interview(_Sheets):
    """A repeat's sheets go one after another, since each may depend on the answers before it."""

    def __init__(self, form: Form, stored: Sequence[Reading], retry_missing: bool) -> None:
        super().__init__(form, stored, retry_missing)
        self._given: dict[int, dict[int, tuple[Answer, str | None]]] = {
            repeat: {} for repeat in self._repeats
        }
        for reading in stored:
            self._note(reading)

    def begin(self) -> Step:
        return _joined([self._go_on(0, repeat) for repeat in self._repeats])

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        step = super().take(ask, sample_id, sample)
        assert isinstance(step.records[0], Reading)
        self._note(step.records[0])
        return step if step.asks else _joined([step, self._go_on(ask.context.sheet + 1, ask.repeat)])

    def _note(self, reading: Reading) -> None:
        reasons = reading.reasons or [None] * len(reading.answers)
        given = self._given.setdefault(reading.repeat, {})
        given |= zip(reading.shown.items, zip(reading.answers, reasons, strict=True), strict=True)

    def _go_on(self, start: int, repeat: int) -> Step:
        form, given = self._form, self._given[repeat]
        skipped: list[Reading] = []
        settled = 0
        for sheet, shown in enumerate(self._sheets[start:], start):
            wanted = form.instrument.shown_after(form.instrument.items[shown.items[0]])
            if all(given[place][0] in options for place, options in wanted.items()):
                if asks := self._open(sheet, repeat):
                    return Step(asks, skipped, settled + len(shown.items) - _size(asks))
            else:
                names = self.condition, form.persona.id, form.instrument.name
                skipped.append(
                    Reading(*names, sheet, repeat, 1, None, shown, [Missing.NOT_SHOWN] * len(shown.items))
                )
                self._note(skipped[-1])
            settled += len(shown.items)
        return Step((), skipped, settled)

    def _ask(self, turn: _Turn, repeat: int, attempt: int) -> Ask:
        if not self._form.condition.asking.memory:
            return super()._ask(turn, repeat, attempt)
        earlier = self._sheets[: turn.sheet]
        history = [message for shown in earlier for message in self._form.turn(shown, self._given[repeat])]
        return Ask(
            self, self._method.question(self._form, turn.shown, attempt > 1, history), repeat, attempt, turn
        )


class _Draws(_Sheets):
    """Probabilities are asked for once, and each repeat is a draw from them."""

    def begin(self) -> Step:
        asks = []
        for sheet, shown in enumerate(self._sheets):
            made = [own.attempt if (own := self._latest.get((sheet, r))) else 0 for r in self._repeats]
            if min(made) == max(made):
                asks += self._open(sheet, 1)
            else:  # new repeats are drawn from the whole chain again, which the run file serves
                asks.append(self._ask(_Turn(sheet, shown, max(self._attempts, *made)), 1, 1))
        return Step(asks, (), len(self._repeats) * (len(self._form.instrument.items) - _size(asks)))

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        turn: _Turn = ask.context
        readings = self._read(ask, sample_id, sample, self._repeats)
        again = self._again(readings[0], turn.last_attempt)
        return Step(again, readings, len(readings) * (len(turn.shown.items) - _size(again)))

    def _open(self, sheet: int, repeat: int) -> list[Ask]:
        is_done = not self._method.reads_text and (sheet, repeat) in self._latest
        return [] if is_done else super()._open(sheet, repeat)

    def _again(self, reading: Reading, last_attempt: int) -> list[Ask]:
        # A model in this process would give the very same probabilities.
        return super()._again(reading, last_attempt) if self._method.reads_text else []


def _gaps(reading: Reading) -> Shown:
    pairs = zip(reading.shown.items, reading.answers, strict=True)
    return Shown(tuple(item for item, answer in pairs if isinstance(answer, Missing)), reading.shown.options)


def _size(asks: Iterable[Ask]) -> int:
    return sum(len(ask.context.shown.items) for ask in asks)


def _joined(steps: list[Step]) -> Step:
    asks, records = [a for step in steps for a in step.asks], [r for step in steps for r in step.records]
    return Step(asks, records, sum(step.settled for step in steps))
