"""A run's answers as `agentsim export` writes them, long or wide."""

from agentsim.errors import InputError
from agentsim.importing.sheet import Sheet
from agentsim.model.answers import Missing
from agentsim.model.instrument import Instrument
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.results.wide_names import KEYS, wide_name
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import without_formula_guard
from agentsim.util.tables.labelled import SPSS_NAME_LENGTH, STATA_NAME_LENGTH, valid_names

PLATFORM = "agentsim"
_OF_ANSWERS = (
    "instrument",
    "missing_reason",
    "attempt",
    "sample",
    "reason",
    "label",
    "text",
    *OWN_COLUMNS[3:],
)
_REASONS = {reason.value: reason for reason in Missing}


def is_one(sheet: Sheet) -> bool:
    """By its first columns. Other tools' tables may have a `persona` that is a profile, beside an id."""
    names = list(sheet.columns)
    return names[:3] == list(KEYS) or names[:5] == ["condition", "persona", "instrument", "repeat", "item"]


def remove_formula_guards(sheet: Sheet) -> None:
    for column in sheet.columns.values():
        if any(cell.startswith("'") for cell in set(column.cells)):
            column.cells = list(map(without_formula_guard, column.cells))
    sheet.columns = {without_formula_guard(name): column for name, column in sheet.columns.items()}


def adapt(sheet: Sheet, instrument: Instrument) -> None:
    sheet.roles |= {"condition": "condition", "id": "persona", "repeat": "repeat"}
    if list(sheet.columns)[2] == "instrument":
        _adapt_long(sheet, instrument)
    else:
        _adapt_wide(sheet, instrument)


def _adapt_long(sheet: Sheet, instrument: Instrument) -> None:
    sheet.platform = PLATFORM
    sheet.bookkeeping |= set(_OF_ANSWERS)
    value = sheet.columns.get("value")
    if value and "text" in sheet.columns:
        value.cells = [
            text or cell for text, cell in zip(sheet.columns["text"].cells, value.cells, strict=True)
        ]
    if value and "missing_reason" in sheet.columns:
        value.reasons = list(map(_REASONS.get, sheet.columns["missing_reason"].cells))
    names = sheet.columns["instrument"].cells
    if instrument.name not in names:
        raise InputError(f"there are no rows of answers to {instrument.name}; it holds {names[0]}")
    sheet.keep_rows([place for place, name in enumerate(names) if name == instrument.name])


def _adapt_wide(sheet: Sheet, instrument: Instrument) -> None:
    for several in (True, False):
        names = [wide_name(instrument.name, item.id, several) for item in instrument.items]
        fitted = [valid_names([*KEYS, *names], longest) for longest in (SPSS_NAME_LENGTH, STATA_NAME_LENGTH)]
        for spelled in (names, *([own[name] for name in names] for own in fitted)):
            aliases = {column_name(name): place for place, name in enumerate(spelled)}
            if len(aliases) == len(names) and aliases.keys() <= sheet.columns.keys():
                sheet.platform, sheet.aliases = PLATFORM, aliases
                if several:
                    _keep_one_instrument(sheet, list(aliases))
                return


def _keep_one_instrument(sheet: Sheet, items: list[str]) -> None:
    """Without the conditions that were not asked it, and the items of other instruments."""
    conditions = sheet.columns["condition"].cells
    rows = zip(conditions, *(sheet.columns[name].cells for name in items), strict=True)
    asked = {condition for condition, *cells in rows if any(cells)}
    sheet.keep_rows([place for place, condition in enumerate(conditions) if condition in asked or not asked])
    names = list(sheet.columns)
    sheet.bookkeeping |= set(names[names.index(items[0]) :])
