"""One persona answering one instrument: what is still to ask, given what has been read."""

from collections.abc import Iterable

from agentsim.asking.form import Form
from agentsim.asking.task import Ask, Question, Step, Task
from agentsim.calls import Sample
from agentsim.reading import Missing
from agentsim.records import Reading, Shown

# The same request would fail the same way.
_FINAL = (Missing.TOO_LONG, Missing.FILTERED)


def sitting(form: Form, stored: Iterable[Reading] = (), retry_missing: bool = False) -> Task:
    if form.condition.asking.method == "probabilities":
        return _Drawn(form, stored)
    return _Generated(form, stored, retry_missing)


class _Generated:
    """Each sheet of each repeat is a chain of attempts, each asking for the gaps of the last."""

    def __init__(self, form: Form, stored: Iterable[Reading], retry_missing: bool) -> None:
        self.condition = form.condition.name
        self._form = form
        self._retry_missing = retry_missing
        self._latest = {(r.sheet, r.repeat): r for r in sorted(stored, key=lambda r: r.attempt)}
        self._questions: dict[tuple[Shown, bool], Question] = {}

    def begin(self) -> Step:
        attempts = self._form.condition.asking.attempts
        asks, settled = [], 0
        for sheet, whole in enumerate(self._form.sheets()):
            for repeat in range(1, self._form.condition.repeats + 1):
                latest = self._latest.get((sheet, repeat))
                if latest is None:
                    asks.append(self._ask(sheet, whole, repeat, 1, attempts))
                    continue
                again = self._again(latest, attempts)
                if not again and self._retry_missing and (gaps := _gaps(latest)).items:
                    again = [
                        self._ask(
                            sheet, gaps, repeat, latest.attempt + 1, latest.attempt + attempts
                        )
                    ]
                asks += again
                settled += len(whole.items) - sum(len(ask.context[1].items) for ask in again)
        return Step(asks, (), settled)

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        sheet, shown, last_attempt = ask.context
        reading = self._form.read(sheet, shown, ask.repeat, ask.attempt, sample_id, sample)
        again = self._again(reading, last_attempt)
        still_open = len(again[0].context[1].items) if again else 0
        return Step(again, (reading,), len(shown.items) - still_open)

    def _again(self, reading: Reading, last_attempt: int) -> list[Ask]:
        if Missing not in map(type, reading.answers) or reading.attempt >= last_attempt:
            return []
        if all(answer in _FINAL for answer in reading.answers):
            return []
        gaps = _gaps(reading)
        return [self._ask(reading.sheet, gaps, reading.repeat, reading.attempt + 1, last_attempt)]

    def _ask(self, sheet: int, shown: Shown, repeat: int, attempt: int, last_attempt: int) -> Ask:
        wanted = shown, attempt > 1
        if wanted not in self._questions:
            self._questions[wanted] = self._form.question(*wanted)
        return Ask(self, self._questions[wanted], repeat, attempt, (sheet, shown, last_attempt))


def _gaps(reading: Reading) -> Shown:
    pairs = zip(reading.shown.items, reading.answers, strict=True)
    gaps = tuple(item for item, answer in pairs if isinstance(answer, Missing))
    return Shown(gaps, reading.shown.options)


class _Drawn:
    """One sample holds every item's probabilities, and each repeat is a draw from them."""

    def __init__(self, form: Form, stored: Iterable[Reading]) -> None:
        self.condition = form.condition.name
        self._form = form
        drawn = {reading.repeat for reading in stored}
        self._repeats = [r for r in range(1, form.condition.repeats + 1) if r not in drawn]
        (self._shown,) = form.sheets()

    def begin(self) -> Step:
        asks = [Ask(self, self._form.question(self._shown), 1, 1)] if self._repeats else []
        drawn = self._form.condition.repeats - len(self._repeats)
        return Step(asks, (), drawn * len(self._shown.items))

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        readings = [self._form.read(0, self._shown, r, 1, sample_id, sample) for r in self._repeats]
        return Step((), readings, len(readings) * len(self._shown.items))
