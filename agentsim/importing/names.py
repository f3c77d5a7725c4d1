"""Which column is which item."""

import re
from collections.abc import Iterator
from itertools import count, groupby
from typing import NamedTuple

from agentsim.asking.reading.text import normalised, plain
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.model.kinds.per_option import PerOption
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import bare_name
from agentsim.util.tables.table import as_written

# Columns that mark a header row, as the items' names do.
_USUAL = {"id", "item", "value", "age", "sex", "persona", "persona_id", "respondent", "participant", "case"}
_SUBQUESTION = re.compile(r"(\w+?)(?:\[(\w+)\]|[_.](sq\d+)[_.]?)")
_LONGEST_HEADING = 5_000


def words(text: str) -> str:
    return " ".join(plain(normalised(text)).split()).strip(" .?!")


def _code(name: str) -> str:
    """`I01`, `i_1` and `i1` are one name."""
    return re.sub(r"(?<=[a-z])_?0*(?=\d+$)", "", column_name(name))


class Whole(NamedTuple):
    """An item that has a column for each option, at `places`.

    A table may instead have all of it in one cell, and may have a column for each missing option. Those are
    given places too, `packed` and `declining`, past the instrument's last.
    """

    item: PerOption
    places: tuple[int, ...]
    packed: int
    declining: tuple[int, ...]
    declined_codes: frozenset[int]  # as its columns store them


def wholes_of(instrument: Instrument) -> list[Whole]:
    wholes, free = [], count(len(instrument.items))
    for item, run in groupby(enumerate(instrument.items), lambda column: column[1].whole):
        if isinstance(item, PerOption):
            places, columns = zip(*run, strict=True)
            declining = tuple(next(free) for _ in instrument.missing_of(item))
            declined = frozenset(instrument.missing_of(columns[0]).values())
            codes = declined.difference(instrument.codes_of(columns[0]))
            wholes.append(Whole(item, places, next(free), declining, codes))
    return wholes


def _other_forms(instrument: Instrument) -> Iterator[tuple[int, Item]]:
    for item, _, packed, declining, _ in wholes_of(instrument):
        yield packed, item
        for place, (label, code) in zip(declining, instrument.missing_of(item).items(), strict=True):
            yield place, item.column_for(label, code)


class ItemNames:
    """An item goes by its id, by its text, or by a prefix and its number."""

    def __init__(self, instrument: Instrument, prefix: str | None) -> None:
        items = [*_other_forms(instrument), *enumerate(instrument.items)]
        drawn = (name for item in instrument.items if isinstance(item, Conjoint) for name in item.attributes)
        self._of_the_design = set(map(bare_name, [*instrument.factors, *drawn]))
        self._ids = {item.id: place for place, item in items}
        self._exact = {column_name(item.id): place for place, item in items}
        if prefix is not None:
            stem = re.sub(r"\[(sq0*)?$", "_", column_name(prefix))
            for joined in (stem, f"{stem}_"):
                self._exact |= {f"{joined}{place + 1}": place for place in range(len(instrument.items))}
        self._codes = unique([(_code(name), place) for name, place in self._exact.items()])
        forms = [(text, place) for place, item in items for text in (item.text, item.text_female) if text]
        self._texts = unique([(words(text.replace("_", " ")), place) for text, place in forms])

    def __contains__(self, name: object) -> bool:
        """Whether a cell could stand in the header."""
        if name in _USUAL or bare_name(str(name)) in self._of_the_design:
            return True
        return len(str(name)) < _LONGEST_HEADING and self.place(str(name)) is not None

    def place(self, name: str, question: str = "") -> int | None:
        if name in self._ids:
            return self._ids[name]
        for spelling in _spellings(as_written(column_name(name))):
            found = self._exact.get(spelling, self._codes.get(_code(spelling)))
            if found is not None:
                return found
        return self.place_by_text(as_written(name), question)

    def place_by_text(self, *texts: str) -> int | None:
        parts = (part for text in texts if self._texts for part in _parts(normalised(text).replace("_", " ")))
        return next((self._texts[part] for part in map(words, parts) if part in self._texts), None)


def _spellings(name: str) -> Iterator[str]:
    """LimeSurvey's `BF[SQ001]` is also `BF_SQ001`, `BF_1` and `SQ001`."""
    yield name
    yield name.replace("___", "_")  # REDCap's checkboxes
    if grid := _SUBQUESTION.fullmatch(name):
        question, row = grid[1], grid[2] or grid[3]
        yield f"{question}_{row}"
        yield f"{question}_{re.sub(r'^(sq)?0*', '', row)}"
        yield row


def _parts(text: str) -> Iterator[str]:
    """Grids put the item after the question, behind a dash or in brackets. Forms may number it."""
    yield text
    yield re.sub(r"^\d+[.)] ", "", text)
    question, _, option = text.replace(" - Selected Choice", "").rpartition(" - ")
    yield f"{question} [{option}]" if question else option
    yield text.rpartition("[")[2].rstrip("] ")
    for dash in list(re.finditer(r" - |(?<=[.:?!])-|(?<=\w)-(?=[A-Z])", text))[-5:]:
        yield text[dash.end() :]


def unique(pairs: list[tuple[str, int]]) -> dict[str, int]:
    """Without the names that two share."""
    places: dict[str, set[int]] = {}
    for name, place in pairs:
        places.setdefault(name, set()).add(place)
    return {name: min(own) for name, own in places.items() if len(own) == 1}
