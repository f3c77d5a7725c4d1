"""What each column is for: an item, a role such as the id, or an attribute."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from agentsim.errors import InputError, listing
from agentsim.importing.names import ItemNames, wholes_of
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Sheet
from agentsim.model.instrument import Instrument
from agentsim.personas.rows import OWN_COLUMNS, existing
from agentsim.util.tables.table import as_written

ROLES = {
    "id": (
        *("id", "persona_id", "responseid", "response_id", "record_id", "respondent", "respondent_id"),
        *("respondentid", "participant", "participant_id", "participantid", "subject_id", "subjectid"),
        *("case", "case_id", "caseid", "persona"),
    ),
    "repeat": ("repeat",),
    "condition": ("condition",),
    "profile": ("profile", "persona"),
}
_LONG_VALUES = ("value", "answer", "response")
_OF_ANSWERS = ("missing_reason", "attempt", "sample", "reason", "text")
_WITH_A_MEANING = {"age", "sex", "gender", "item", *_LONG_VALUES}


@dataclass(frozen=True)
class Layout:
    """`items` gives the place in the instrument of each column or, in a long table, of each cell of `item`.

    Only a long table has the role `value`.
    """

    items: dict[str, int]
    roles: dict[str, str]
    attributes: list[str]

    @property
    def is_long(self) -> bool:
        return "value" in self.roles


def layout_of(sheet: Sheet, instrument: Instrument, names: ItemNames, options: ImportOptions) -> Layout:
    dropped = {existing(name, list(sheet.columns)) for name in options.drop}
    assigned = [name for name in instrument.assigned_names() if name in sheet.columns.keys() - dropped]
    columns = [name for name in sheet.columns if name not in dropped and name not in assigned]
    value = next((name for name in _LONG_VALUES if name in columns), None)
    roles = {}
    if value and "item" in columns and not sheet.aliases and names.place("item") is None:
        items, roles = _long_items(sheet, instrument, names), {"item": "item", "value": value}
        free = [name for name in columns if name not in ("item", value, *_OF_ANSWERS)]
    else:
        items = sheet.aliases or _item_columns(sheet, columns, instrument, names, options)
        free = [name for name in columns if name not in items]
    _check_all_found(instrument, items.values(), columns, options)

    for role in ROLES:
        if column := column_of_role(role, sheet, options, set(free) - set(roles.values())):
            roles[role] = column
    if "value" in roles and "id" not in roles:
        raise InputError("a table with item and value needs a column id; add it, or name it with id")
    guessed = [column for role, column in roles.items() if not getattr(options, role, None)]
    _check_namesakes(sheet, free, {*guessed, *_WITH_A_MEANING})
    unwanted = {*roles.values(), *sheet.bookkeeping, "instrument", *OWN_COLUMNS[3:]}
    return Layout(items, roles, [name for name in free if name not in unwanted] + assigned)


def column_of_role(role: str, sheet: Sheet, options: ImportOptions, free: Collection[str]) -> str | None:
    """The one that the user named or, unless that was "", the first `free` one with a usual name."""
    named: str | None = getattr(options, role)
    if named is not None:
        return existing(named, list(sheet.columns)) if named else None
    return next((name for name in (sheet.roles.get(role), *ROLES[role]) if name in free), None)


def _long_items(sheet: Sheet, instrument: Instrument, names: ItemNames) -> dict[str, int]:
    column = sheet.columns["item"]
    places = {}
    for cell in dict.fromkeys(column.cells):
        place = names.place(cell, column.book.get(cell, ""))
        if place is None and cell in column.book:
            place = names.place(column.book[cell])
        if place is None:
            raise InputError(
                f"line {column.line_of(cell)}: {instrument.name} has no item {cell!r}; mend it, or set prefix"
            )
        places[cell] = place
    return places


def _item_columns(
    sheet: Sheet, columns: list[str], instrument: Instrument, names: ItemNames, options: ImportOptions
) -> dict[str, int]:
    def find(names: ItemNames) -> dict[str, int]:
        places = {}
        for name in columns:
            question = sheet.columns[name].question
            # Where two questions share a name, their wording tells them apart.
            namesakes = [other for other in repeated if as_written(other) == as_written(name)]
            if any(names.place_by_text(sheet.columns[other].question) is not None for other in namesakes):
                places[name] = names.place_by_text(question)
            else:
                places[name] = names.place(name, question)
        return {name: place for name, place in places.items() if place is not None}

    stems = {as_written(name) for name in columns if as_written(name) != name}
    repeated = [name for name in columns if as_written(name) in stems]
    found = find(names)
    if not found and instrument.wording:
        with suppress(InputError):  # wording helps to name the columns, but is not needed
            found = find(ItemNames(instrument.worded(), options.prefix))
    first: dict[int, str] = {}
    for name, place in found.items():
        if first.setdefault(place, name) != name:
            raise InputError(
                f'the columns {first[place]!r} and {name!r} are the same item; drop one: drop = "{name}"'
            )
    return found


def _check_all_found(
    instrument: Instrument, found: Collection[int], columns: list[str], options: ImportOptions
) -> None:
    """An item under another name would pass for an attribute, and quietly go missing."""
    present = set(found)
    present.update(*(whole.places for whole in wholes_of(instrument) if whole.packed in present))
    absent = [item.id for place, item in enumerate(instrument.items) if place not in present]
    if absent and not (options.partial and found):
        grids = (re.fullmatch(r"(\w+)\[sq0*1\]", name) for name in columns)
        example = next((f'prefix = "{grid[1]}" for {grid[0]}' for grid in grids if grid), None)
        raise InputError(
            f"nothing is named for the items {listing(absent)}; name them by their ids, set "
            f"{example or 'prefix for names such as Q1_1'}, or set partial if they were not asked"
        )


def _check_namesakes(sheet: Sheet, columns: list[str], meaningful: set[str]) -> None:
    for name in columns:
        first = as_written(name)
        is_rival = first != name and first in meaningful and first in columns
        if is_rival and sheet.columns[name].cells != sheet.columns[first].cells:
            raise InputError(
                f'two unlike columns are named {first!r}; drop one, as in drop = "{name}" for the later'
            )
