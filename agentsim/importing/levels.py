"""The columns that say what an experiment dealt: each one's level of a factor, and a conjoint's profiles."""

import logging
from collections.abc import Collection, Mapping

from agentsim.errors import InputError, listing
from agentsim.importing.cells import Mark, mark_of
from agentsim.importing.sheet import Column, Sheet
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.results.levels import level_meant
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import NO_VALUE

log = logging.getLogger(__name__)


def levels_by_column(instrument: Instrument) -> dict[str, Mapping[str, str]]:
    found: dict[str, Mapping[str, str]] = {
        column_name(name): levels for name, levels in instrument.between().items()
    }
    for item in instrument.items:
        if isinstance(item, Conjoint):
            for profile, attribute in item.shown_attributes():
                found[item.column_of(profile, attribute)] = item.attributes[attribute]
    return found


def settle_levels(sheet: Sheet, instrument: Instrument, missing: Collection[Mark]) -> None:
    """Put each level's own name into those columns. A slip of spelling would otherwise be a new arm."""
    wanted = levels_by_column(instrument)
    for name in wanted.keys() & sheet.columns.keys():
        sheet.columns[name] = as_levels(sheet.columns[name], name, wanted[name], missing)
    if absent := [name for name in wanted if name not in sheet.columns]:
        log.warning("There is no column for %s, so effects cannot be estimated for that.", listing(absent))


def as_levels(column: Column, name: str, levels: Mapping[str, str], missing: Collection[Mark]) -> Column:
    meanings = {}
    for cell in dict.fromkeys(column.cells):
        level = level_meant(column.book.get(cell, cell), levels) or level_meant(cell, levels)
        if not level and cell.lower() not in NO_VALUE and mark_of(cell) not in missing:
            raise InputError(
                f"line {column.line_of(cell)}: {column.book.get(cell, cell)!r} is no level of {name} "
                f"({listing(levels, 7)}); mend it, or say which it is, as in "
                f'codes.{name} = {{"{cell}" = "{next(iter(levels))}"}}'
            )
        meanings[cell] = level
    return Column([meanings[cell] for cell in column.cells], column.lines, column.question)
