"""Replaying a run: its stored samples, read again. No backend is built and nothing is rendered."""

from collections.abc import Sequence
from pathlib import Path

from agentsim.asking.form import Form
from agentsim.asking.methods import method_of
from agentsim.asking.methods.base import Received
from agentsim.engine.enrolment import versions
from agentsim.model.answers import Answer
from agentsim.model.condition import Simulated
from agentsim.model.records import Reading, Shown
from agentsim.store.reader import open_reader
from agentsim.store.writer import Writer, open_writer
from agentsim.util.files import new_file


def reread(source: Path, target: Path) -> None:
    with open_reader(source) as old, new_file(target, replace=False) as draft:
        old.copy_to(draft)
        with open_writer(draft) as store:
            for condition in store.conditions():
                if isinstance(condition, Simulated):
                    _reread(condition, store)
            store.add_collection(versions(), {"replay_of": source.name})
            store.commit()


def _reread(condition: Simulated, store: Writer) -> None:
    method = method_of(condition)
    for member in store.members(condition.name):
        samples = dict(store.samples(member.persona.id).values())
        for instrument in condition.instruments:
            readings = store.readings(condition.name, member.persona.id, instrument.name)
            forms = _forms(Form(condition, instrument, member.persona), readings)
            # A sample of probabilities serves every repeat, and is read once for them all.
            repeats: dict[tuple[int, Shown, int, int], list[int]] = {}
            for old in readings:
                if old.sample is not None:
                    repeats.setdefault((old.sheet, old.shown, old.attempt, old.sample), []).append(old.repeat)
            for (sheet, shown, attempt, sample), own in repeats.items():
                received = Received(sheet, shown, attempt, sample, samples[sample])
                store.add_records(method.read(forms[own[0]], received, own))


def _forms(form: Form, readings: Sequence[Reading]) -> dict[int, Form]:
    """Each repeat's form as it was shown, which in an interview followed from the answers as then read."""
    if not form.is_interview:
        return {reading.repeat: form for reading in readings}
    answers: dict[int, dict[int, Answer]] = {}
    for reading in sorted(readings, key=lambda reading: reading.attempt):
        answers.setdefault(reading.repeat, {}).update(zip(reading.shown.items, reading.answers, strict=True))
    return {repeat: form.given(own) for repeat, own in answers.items()}
