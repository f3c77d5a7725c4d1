"""What one persona saw, where that is not what the instrument says: stimuli, piped words and profiles."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from agentsim.asking.form import Form
from agentsim.model.answers import Answer
from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.model.kinds.per_option import PerOption, column_text
from agentsim.model.persona import Persona
from agentsim.model.records import Shown
from agentsim.results.responses import Responses
from agentsim.store.reader import Reader


class Seen(NamedTuple):
    """`labels` are those of the real options, if they are not the instrument's."""

    text: str
    labels: tuple[str, ...] | None = None


def as_fielded(part: Responses) -> Instrument:
    """With the items that were asked, where the part's own has a column for each of their answers."""
    return next(one for one in part.condition.instruments if one.name == part.instrument.name)


def seen_by(part: Responses, row: int, store: Reader, repeats: int) -> dict[str, Seen]:
    """By the id of each column, over the first `repeats`."""
    persona, condition = part.personas[row], part.simulated
    if condition is None:
        return dict(_profiles_of(part.instrument, persona))
    instrument = as_fielded(part)
    flow = instrument.flow if condition.rules > 1 else instrument.flow_without_pipes
    if flow.is_plain or not persona.attributes.keys() >= set(instrument.assigned_names()):
        return {}
    sittings: list[dict[int, Answer]] = [{}]
    if flow.follows_answers:
        sittings = [{} for _ in range(min(repeats, condition.repeats))]
        readings = store.readings(condition.name, persona.id, instrument.name)
        for reading in sorted(readings, key=lambda reading: reading.attempt):
            if reading.repeat <= len(sittings):
                sittings[reading.repeat - 1] |= zip(reading.shown.items, reading.answers, strict=True)
    return _over_repeats([dict(_sitting(condition, instrument, persona, own)) for own in sittings])


def _profiles_of(instrument: Instrument, persona: Persona) -> Iterator[tuple[str, Seen]]:
    for item in instrument.items:
        if isinstance(item, Conjoint) and persona.attributes.keys() >= set(item.assigned_names()):
            yield item.id, _with_profiles(item.text or "", item.labels_for((), persona.attributes))


def _with_profiles(text: str, profiles: Sequence[str]) -> Seen:
    return Seen("\n".join([text, *(f"Profile {number}. {own}" for number, own in enumerate(profiles, 1))]))


def _sitting(
    condition: Simulated, instrument: Instrument, persona: Persona, answers: Mapping[int, Answer]
) -> Iterator[tuple[str, Seen]]:
    """A note or a stimulus stands with the first item that it came before."""
    form, read = Form(condition, instrument, persona, answers), set[str]()
    for place in (place for sheet in form.layout.sheets() for place in sheet.items if form.is_shown(place)):
        item, (text,), offer, instructions = form.display(Shown((place,)))
        read.update(form.instructions_for(item).split("\n\n"))
        passages = [own for own in instructions.split("\n\n") if own not in read]
        read.update(passages)
        labels = offer.labels[: len(instrument.labels_of(item))]
        for name, seen in _columns(item, text, labels, instrument):
            yield name, seen._replace(text="\n".join([*passages, seen.text]))
            passages = []


def _columns(
    item: Item, text: str, labels: tuple[str, ...], instrument: Instrument
) -> Iterator[tuple[str, Seen]]:
    if isinstance(item, Conjoint):
        yield item.id, _with_profiles(text, labels)
    elif isinstance(item, PerOption):
        for label, code in zip(labels, item.options.codes, strict=True):
            yield item.column_id(code), Seen(column_text(text, label, code))
    else:
        yield item.id, Seen(text, None if labels == instrument.labels_of(item) else labels)


def _over_repeats(sittings: list[dict[str, Seen]]) -> dict[str, Seen]:
    """Where earlier answers made an item differ between repeats, each one's words are given."""
    merged = {}
    for name in dict.fromkeys(name for sitting in sittings for name in sitting):
        versions = {repeat: sitting[name] for repeat, sitting in enumerate(sittings, 1) if name in sitting}
        first, *others = dict.fromkeys(versions.values())
        if others:
            lines = [
                f"Repeat {repeat}: {' | '.join([seen.text, *(seen.labels or ())])}"
                for repeat, seen in versions.items()
            ]
            first = Seen("\n".join(lines), first.labels and ("",) * len(first.labels))
        merged[name] = first
    return merged
