"""Personas and people, each cut down to the items that both have."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from agentsim.analysis.measures.comparison.shown import COUNTING_ID, shown_items, shown_remark
from agentsim.analysis.measures.items import bare_words, holds_number
from agentsim.analysis.snapshot import NotApplicable, Snapshot
from agentsim.errors import listing
from agentsim.model.instrument import Instrument
from agentsim.model.instrument_keys import built_in_instruments
from agentsim.model.item import Item
from agentsim.results.responses import Responses
from agentsim.store.reader import open_reader
from agentsim.util.text import counted


@dataclass(frozen=True)
class Comparison:
    """`part` and `people` have the same items and scales, in one order. `remarks` say what was left out."""

    part: Responses
    people: Responses
    remarks: list[str]
    uncut: tuple[Responses, Responses]

    def without_shown(self, named: Sequence[str] | None = None) -> Self:
        """Less the items whose answers the profiles show. `named` lists any that they keep no record of."""
        shown = shown_items(self.uncut[0], named or (), self.uncut[1])
        names = [item.id for item in self.part.instrument.items if item.id not in shown]
        if not names:
            raise NotApplicable("an item that the people answered and that no profile shows")
        remarks = [*self.remarks, *shown_remark(self.part, shown)]
        part, people = with_only(self.part, names), with_only(self.people, names).answering()
        return replace(self, part=part, people=people, remarks=remarks)


def beside_people(
    path: str | Path, part: Responses, ratings: bool = True, without: Collection[str] = ()
) -> Comparison:
    """`part` and the people of the run at `path`, on the items that both have, less those of `without`."""
    run = people_at(path)
    if ratings and any(map(holds_number, part.instrument.items)):
        run = run.with_numbers()
    people = _matching(part.instrument, run.parts if ratings else run.whole, path)
    pairs = _pairs(part.instrument, people.instrument)
    names = [ours.id for ours, _ in pairs if ours.id not in without]
    if not names:
        raise NotApplicable(f"an item that the people in {path} answered and that no profile shows")
    own = with_only(part, names)
    theirs = with_only(people, names).answering()
    # The items' keys agree, but either file may group its scales in its own way.
    grouped = theirs.instrument.unchecked(scales=own.instrument.scales, centre=own.instrument.centre)
    remarks = _remarks(part.instrument, people.instrument)
    return Comparison(own, replace(theirs, instrument=grouped), remarks, (part, people))


def people_at(path: str | Path) -> Snapshot:
    """A report asks for them in many analyses, and for each condition, so the last two runs are kept."""
    files = Path(path), Path(f"{path}-wal")
    states = [file.stat() for file in files if file.exists()]
    return _read(Path(path), tuple((own.st_ino, own.st_size, own.st_ctime_ns) for own in states))


@lru_cache(maxsize=2)
def _read(path: Path, state: tuple[object, ...]) -> Snapshot:
    with open_reader(path) as store:
        return Snapshot.of(store, path)


def with_only(part: Responses, names: Sequence[str]) -> Responses:
    """Just these items, in this order. Scale scores then rest on them alone."""
    place_of = {item.id: place for place, item in enumerate(part.instrument.items)}
    return part.only([place_of[name] for name in names])


def _pairs(ours: Instrument, theirs: Instrument) -> list[tuple[Item, Item]]:
    by_id = {item.id: item for item in theirs.items}
    return [(item, by_id[item.id]) for item in ours.items if item.id in by_id]


def _matching(instrument: Instrument, parts: list[Responses], path: str | Path) -> Responses:
    """The people's answers to the instrument of that name, or else to the one that shares most with it."""

    def closeness(other: Responses) -> tuple[bool, int]:
        return other.instrument.name == instrument.name, len(_pairs(instrument, other.instrument))

    sharing = sorted((part for part in parts if closeness(part)[1]), key=closeness, reverse=True)
    obstacles = [_obstacle(instrument, part.instrument) for part in sharing]
    fitting = [part for part, obstacle in zip(sharing, obstacles, strict=True) if not obstacle]
    if not fitting:
        reason = f"in {path}, {obstacles[0]}" if obstacles else f"{path} has none of its items"
        raise NotApplicable(f"people's answers to {instrument.name}, with the same key; {reason}")
    conditions = {part.condition.name for part in fitting}
    if len(conditions) > 1:
        raise NotApplicable(
            f"one condition of people in {path}, which has {len(conditions)}; import each as a run of its own"
        )
    return fitting[0]


def _obstacle(ours: Instrument, theirs: Instrument) -> str | None:
    """Why items with one id cannot be taken for the same item."""
    id_of = {bare_words(item.text): item.id for item in theirs.items if item.text}
    for one, other in _pairs(ours, theirs):
        if ours.codes_of(one) != theirs.codes_of(other):
            return f"item {one.id} has other codes"
        if (one.scale, one.reverse) != (other.scale, other.reverse):
            return f"item {one.id} has another scale, or is keyed the other way"
        labels, their_labels = ours.labels_of(one), theirs.labels_of(other)
        if labels != their_labels and sorted(labels) == sorted(their_labels):
            return f"item {one.id} has its options in another order"
        if bare_words(one.text) != bare_words(other.text) and bare_words(one.text) in id_of:
            return f"the wording of item {one.id} is that of {id_of[bare_words(one.text)]}"
    if _are_one_questionnaire(ours, theirs):
        return None
    return f"{theirs.name} seems to share only its ids; if it is the same questionnaire, give both one name"


def _are_one_questionnaire(ours: Instrument, theirs: Instrument) -> bool:
    """Of two instruments whose keys agree wherever their ids do. One may be a translation or a short form."""
    if ours.name == theirs.name:
        return True
    if {ours.name, theirs.name} <= built_in_instruments().keys():
        return Instrument.load(ours.name).structure() == Instrument.load(theirs.name).structure()
    pairs = _pairs(ours, theirs)
    if not all(COUNTING_ID.fullmatch(one.id) for one, _ in pairs):
        return True
    alike = [
        bare_words(one.text) == bare_words(other.text) for one, other in pairs if one.text and other.text
    ]
    if alike and 2 * sum(alike) >= len(alike):
        return True
    if any(one.scale for one, _ in pairs):
        return len(pairs) == min(len(ours.items), len(theirs.items))
    return not alike and ours.structure() == theirs.structure()


def _remarks(ours: Instrument, theirs: Instrument) -> list[str]:
    pairs = _pairs(ours, theirs)
    common = {one.id for one, _ in pairs}
    left_out = [
        f"{counted(len(names), 'item')} that only the {whose} have ({listing(names)})"
        for whose, instrument in (("personas", ours), ("people", theirs))
        if (names := [item.id for item in instrument.items if item.id not in common])
    ]
    remarks = []
    if left_out:
        remarks.append(
            f"The comparison with people rests on the {counted(len(common), 'item')} that both runs have, "
            f"and so do any scale scores in it. It leaves out {' and '.join(left_out)}."
        )
    if reworded := [
        one.id
        for one, other in pairs
        if one.text and other.text and bare_words(one.text) != bare_words(other.text)
    ]:
        remarks.append(
            f"Items are matched by id, though the people's wording differs on {listing(reworded)}."
        )
    return remarks
