"""One persona answering one instrument: what is still to ask, given what has been read.

Each sheet is a chain of attempts, and each attempt asks for the gaps of the one before.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentsim.asking.form import Form
from agentsim.asking.methods import Drawn, method_of
from agentsim.asking.methods.base import Received
from agentsim.asking.task import Ask, Question, Settled, Step, Task
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import Messages, Sample
from agentsim.model.records import Reading, Shown
from agentsim.util.seeds import uniforms

# The same request would fail the same way.
_FINAL = (Missing.TOO_LONG, Missing.FILTERED)


class _Turn(NamedTuple):
    sheet: int
    shown: Shown
    last_attempt: int


def sitting(
    form: Form, stored: Iterable[Reading] = (), retry_missing: bool = False, repeat: int | None = None
) -> Task:
    """Every repeat or, where each follows its own talk, just the one named."""
    repeats = [repeat] if repeat else range(1, form.condition.repeats + 1)
    readings = sorted((one for one in stored if one.repeat in repeats), key=lambda reading: reading.attempt)
    if isinstance(method_of(form.condition), Drawn):
        return _Draws(form, readings, retry_missing, repeats)
    if form.is_interview:
        return _Interview(form, readings, retry_missing, repeats)
    return _Sheets(form, readings, retry_missing, repeats)


def left_out(form: Form, reason: Missing) -> Task:
    """For a persona that is asked nothing."""
    readings = [
        Reading(*form.names, sheet, repeat, 1, None, shown, [reason] * len(shown.items))
        for sheet, shown in enumerate(method_of(form.condition).sheets(form))
        for repeat in range(1, form.condition.repeats + 1)
    ]
    return Settled(form.condition.name, sum(len(reading.answers) for reading in readings), readings)


class _Sheets(Task):
    """Every sheet of every repeat can be asked at once."""

    def __init__(
        self, form: Form, stored: Sequence[Reading], retry_missing: bool, repeats: Sequence[int]
    ) -> None:
        self.condition = form.condition.name
        self._form, self._retry_missing = form, retry_missing
        self._method = method_of(form.condition)
        self._sheets = self._method.sheets(form)
        self._attempts = form.condition.asking.attempts
        self._repeats = repeats
        self._latest = {(r.sheet, r.repeat): r for r in stored if r.sample is not None}
        self._questions: dict[tuple[Shown, bool], Question] = {}

    def begin(self) -> Step:
        asks, passed = [], []
        for sheet, shown in enumerate(self._sheets):
            if self._form.is_shown(shown.items[0]):
                asks += self._first_asks(sheet)
            else:
                for repeat in self._repeats:
                    passed += self._not_shown(sheet, repeat)
        size = len(self._repeats) * sum(len(shown.items) for shown in self._sheets)
        return Step(asks, passed, size - self._repeats_served * _size(asks))

    @property
    def _repeats_served(self) -> int:
        """By one sample."""
        return 1

    def _first_asks(self, sheet: int) -> list[Ask]:
        return [ask for repeat in self._repeats for ask in self._open(sheet, repeat)]

    def _not_shown(self, sheet: int, repeat: int) -> list[Reading]:
        """They replace every attempt at a sheet that was shown only while an earlier answer was missing."""
        shown, latest = self._sheets[sheet], self._latest.get((sheet, repeat))
        answers = [Missing.NOT_SHOWN] * len(shown.items)
        attempts = range(1, latest.attempt + 1) if latest else [1]
        return [
            Reading(*self._form.names, sheet, repeat, attempt, None, shown, answers) for attempt in attempts
        ]

    def _form_of(self, repeat: int) -> Form:
        return self._form

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        turn: _Turn = ask.context
        readings = self._read(ask, sample_id, sample, (ask.repeat,))
        again = self._again(readings[0], turn.last_attempt)
        return Step(again, readings, len(turn.shown.items) - (_size(again) if again else 0))

    def _read(self, ask: Ask, sample_id: int, sample: Sample, repeats: Sequence[int]) -> list[Reading]:
        turn: _Turn = ask.context
        received = Received(turn.sheet, turn.shown, ask.attempt, sample_id, sample)
        return self._method.read(self._form_of(ask.repeat), received, repeats)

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
        if not _gaps(reading).items:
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

    def __init__(
        self, form: Form, stored: Sequence[Reading], retry_missing: bool, repeats: Sequence[int]
    ) -> None:
        super().__init__(form, stored, retry_missing, repeats)
        self._answers: dict[int, dict[int, Answer]] = defaultdict(dict)
        self._reasons: dict[int, dict[int, str | None]] = defaultdict(dict)
        self._forms = {repeat: form.given(self._answers[repeat]) for repeat in self._repeats}
        self._turns: dict[tuple[int, int], Messages] = {}
        for reading in stored:
            self._note(reading)

    def begin(self) -> Step:
        return _joined([self._go_on(0, repeat) for repeat in self._repeats])

    def foreseen(self) -> Sequence[Ask]:
        """With made-up answers, after which the sitting does not end early."""
        asks = []
        for repeat in self._repeats:
            answers = self._answers[repeat]
            has_finished = all(shown.items[0] in answers for shown in self._sheets)
            form = self._forms[repeat] = self._form.given(answers, may_end=has_finished)
            chances = uniforms(len(form.instrument.items), "plan", form.persona.id, repeat).tolist()
            for sheet, shown in enumerate(self._sheets):
                if form.is_shown(shown.items[0]) and (own := self._open(sheet, repeat)):
                    asks += own
                    first, _, offer, _ = form.display(shown)
                    answers |= {place: first.example(offer, chances[place]) for place in shown.items}
        return asks

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        step = super().take(ask, sample_id, sample)
        assert isinstance(step.records[0], Reading)
        self._note(step.records[0])
        return step if step.asks else _joined([step, self._go_on(ask.context.sheet + 1, ask.repeat)])

    def _note(self, reading: Reading) -> None:
        self._answers[reading.repeat] |= zip(reading.shown.items, reading.answers, strict=True)
        self._reasons[reading.repeat] |= zip(reading.shown.items, reading.reasons or (), strict=False)

    def _form_of(self, repeat: int) -> Form:
        return self._forms[repeat]

    def _go_on(self, start: int, repeat: int) -> Step:
        passed: list[Reading] = []
        settled = 0
        for sheet, shown in enumerate(self._sheets[start:], start):
            if not self._forms[repeat].is_shown(shown.items[0]):
                passed += self._not_shown(sheet, repeat)
                self._note(passed[-1])
            elif asks := self._open(sheet, repeat):
                return Step(asks, passed, settled + len(shown.items) - _size(asks))
            settled += len(shown.items)
        return Step((), passed, settled)

    def _ask(self, turn: _Turn, repeat: int, attempt: int) -> Ask:
        earlier = range(turn.sheet) if self._form.condition.asking.memory else ()
        history = [message for sheet in earlier for message in self._exchange(sheet, repeat)]
        question = self._method.question(self._forms[repeat], turn.shown, attempt > 1, history)
        return Ask(self, question, repeat, attempt, turn)

    def _exchange(self, sheet: int, repeat: int) -> Messages:
        if (sheet, repeat) not in self._turns:
            form, shown = self._forms[repeat], self._sheets[sheet]
            is_shown = form.is_shown(shown.items[0])
            own = form.turn(shown, self._answers[repeat], self._reasons[repeat]) if is_shown else []
            self._turns[sheet, repeat] = own
        return self._turns[sheet, repeat]


class _Draws(_Sheets):
    """Probabilities are asked for once, and each repeat is a draw from them."""

    @property
    def _repeats_served(self) -> int:
        return len(self._repeats)

    def _first_asks(self, sheet: int) -> list[Ask]:
        made = [own.attempt if (own := self._latest.get((sheet, r))) else 0 for r in self._repeats]
        if min(made) == max(made):
            return self._open(sheet, self._repeats[0])
        # New repeats are drawn from the whole chain again, which the run file serves.
        return [self._ask(_Turn(sheet, self._sheets[sheet], max(self._attempts, *made)), 1, 1)]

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
    return Shown(tuple(item for item, answer in pairs if _is_a_gap(answer)), reading.shown.options)


def _is_a_gap(answer: Answer) -> bool:
    return isinstance(answer, Missing) and answer is not Missing.DECLINED


def _size(asks: Iterable[Ask]) -> int:
    return sum(len(ask.context.shown.items) for ask in asks)


def _joined(steps: list[Step]) -> Step:
    asks, records = [a for step in steps for a in step.asks], [r for step in steps for r in step.records]
    return Step(asks, records, sum(step.settled for step in steps))
