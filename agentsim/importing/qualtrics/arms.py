"""Which level of each factor the respondents of a Qualtrics survey had."""

from collections.abc import Mapping

from agentsim.importing.cells import mark_of
from agentsim.importing.sheet import Column, Sheet
from agentsim.model.answers import Missing
from agentsim.model.exported import ExportedLevel
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import NO_VALUE, bare_name

Levels = Mapping[str, ExportedLevel]
Rows = set[int]
_UNSEEN = {*NO_VALUE, "0", "-99"}


def recorded_arms(sheet: Sheet, factors: Mapping[str, Levels]) -> dict[str, list[str]]:
    """Each row's level by its embedded data or else its display order, and "" where neither tells."""
    by_bare_name = {bare_name(name): column for name, column in sheet.columns.items()}
    arms = {}
    for factor, levels in factors.items():
        own = arms[factor] = [""] * len(sheet.lines)
        _settle(own, {level: _with(sheet, told.get("fields", {})) for level, told in levels.items()})
        _settle(own, {level: _drawn(by_bare_name, told) for level, told in levels.items()})
        _settle(own, {level: _with(sheet, {factor: level}) for level in levels})
    return arms


def add_arms(
    sheet: Sheet, instrument: Instrument, factors: Mapping[str, Levels], arms: dict[str, list[str]]
) -> None:
    """As a column for each factor. Where no level is recorded, the questions that were answered may tell."""
    columns = {
        item.id: [sheet.columns[name] for name in _names(item) if name in sheet.columns]
        for item in instrument.items
    }
    for factor, levels in factors.items():
        own = arms[factor]
        items = {item for told in levels.values() for item in told.get("items", ()) if item in columns}
        answered = {item: _answered(columns[item]) for item in items}
        others = {level: items.difference(told.get("items", ())) for level, told in levels.items()}
        anything = set().union(*answered.values())
        _settle(
            own, {level: anything.difference(*map(answered.__getitem__, others[level])) for level in levels}
        )
        if not any(own):
            continue
        for item in items:
            for column in columns[item]:
                pairs = zip(own, column.reasons or [None] * len(own), strict=True)
                column.reasons = [
                    Missing.NOT_SHOWN if item in others.get(level, ()) else was for level, was in pairs
                ]
        sheet.columns[column_name(factor)] = Column(own, sheet.lines)


def _names(item: Item) -> set[str]:
    return {column_name(one.id) for one in [item, *item.columns()]}


def _settle(arms: list[str], rows: Mapping[str, Rows]) -> None:
    """Fill in the open rows that point to just one level."""
    found: dict[int, list[str]] = {}
    for level, own in rows.items():
        for row in own:
            found.setdefault(row, []).append(level)
    for row, levels in found.items():
        if len(levels) == 1 and not arms[row]:
            arms[row] = levels[0]


def _with(sheet: Sheet, values: Mapping[str, str]) -> Rows:
    """The rows in which those of the fields that the file holds have these values."""
    found = []
    for name, value in values.items():
        if column := sheet.columns.get(column_name(name)):
            cells = column.words()
            equal = {cell for cell in set(cells) if mark_of(cell) == mark_of(value)}
            found.append({row for row, cell in enumerate(cells) if cell in equal})
    return set.intersection(*found) if found else set()


def _drawn(columns: Mapping[str, Column], level: ExportedLevel) -> Rows:
    """A randomiser has a column for each arm, or one that lists the arms that were shown."""
    rows: Rows = set()
    for name in level.get("order", ()):
        randomiser, _, arm = name.partition("_DO_")
        if column := columns.get(bare_name(name)):
            rows.update(row for row, cell in enumerate(column.cells) if cell.lower() not in _UNSEEN)
        elif column := columns.get(bare_name(f"{randomiser}_DO")):
            naming = {cell for cell in set(column.cells) if bare_name(arm) in map(bare_name, cell.split("|"))}
            rows.update(row for row, cell in enumerate(column.cells) if cell in naming)
    return rows


def _answered(columns: list[Column]) -> Rows:
    return {
        row for column in columns for row, cell in enumerate(column.cells) if cell.lower() not in NO_VALUE
    }
