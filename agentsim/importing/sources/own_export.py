"""A run's answers as `agentsim export` writes them, long or wide."""

from agentsim.errors import InputError
from agentsim.importing.sheet import Column, Sheet
from agentsim.model.answers import Missing
from agentsim.model.instrument import Instrument
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.results.column_names import (
    BESIDE_A_VALUE,
    LONG_KEYS,
    WIDE_KEYS,
    declined_names,
    factor_name,
    wide_name,
)
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import without_formula_guard
from agentsim.util.tables.labelled import SPSS_NAME_LENGTH, STATA_NAME_LENGTH, valid_names

PLATFORM = "agentsim"
_REASONS = {reason.value: reason for reason in Missing}


def is_one(sheet: Sheet) -> bool:
    """By its first columns. Other tools' tables may have a `persona` that is a profile, beside an id."""
    return any(tuple(sheet.columns)[: len(keys)] == keys for keys in (WIDE_KEYS, LONG_KEYS))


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
    for name in instrument.assigned_names():
        _restore(sheet, name)


def _find(sheet: Sheet, name: str) -> str | None:
    """SPSS and Stata may have shortened a name, and then have the whole of it as the column's label."""
    labelled = (own for own, column in sheet.columns.items() if column.question == name)
    return next(labelled, name if name in sheet.columns else None)


def _restore(sheet: Sheet, name: str) -> None:
    """Give a level's column its own name back, which may be that of another column, such as `condition`."""
    found = _find(sheet, f"{name}_attribute") or _find(sheet, name)
    if found is None or name in ("item", "value"):
        return
    for role, column in sheet.roles.items():
        if column == name != found:
            sheet.roles[role] = f"{name}_of_run"
            sheet.columns[f"{name}_of_run"] = sheet.columns[name]
    sheet.columns[name] = sheet.columns.pop(found)


def _adapt_long(sheet: Sheet, instrument: Instrument) -> None:
    sheet.platform = PLATFORM
    sheet.bookkeeping |= {"instrument", *BESIDE_A_VALUE, *OWN_COLUMNS[3:]}
    value = sheet.columns.get("value")
    if value and "text" in sheet.columns:
        value.cells = [
            text or cell for text, cell in zip(sheet.columns["text"].cells, value.cells, strict=True)
        ]
    if value and "missing_reason" in sheet.columns:
        value.reasons = list(map(_REASONS.get, sheet.columns["missing_reason"].cells))
    if value and value.reasons and "label" in sheet.columns:
        rows = zip(value.cells, value.reasons, sheet.columns["label"].cells, strict=True)
        value.cells = [label if reason is Missing.DECLINED else cell for cell, reason, label in rows]
    _spread_profiles(sheet, instrument)
    names = sheet.columns["instrument"].cells
    if instrument.name not in names:
        raise InputError(f"there are no rows of answers to {instrument.name}; it holds {names[0]}")
    sheet.keep_rows([place for place, name in enumerate(names) if name == instrument.name])


def _spread_profiles(sheet: Sheet, instrument: Instrument) -> None:
    """Each task's row has its profiles, which become attributes. Levels within personas are in the ids."""
    varying = [factor_name(name) for name in instrument.factors.keys() - instrument.between().keys()]
    items = sheet.columns["item"].cells
    for item in instrument.items:
        for attribute, name in item.assigned_columns().items():
            if found := _find(sheet, name):
                rows = zip(sheet.columns[found].cells, items, strict=True)
                cells = [cell if own == item.id else "" for cell, own in rows]
                sheet.columns[attribute] = Column(cells, sheet.lines)
                sheet.bookkeeping.add(found)
    sheet.bookkeeping.update(filter(None, (_find(sheet, name) for name in varying)))


def _adapt_wide(sheet: Sheet, instrument: Instrument) -> None:
    for several in (True, False):
        names = [wide_name(instrument.name, item.id, several) for item in instrument.items]
        declined = declined_names(instrument, several)
        every = [*WIDE_KEYS, *names, *declined.values()]
        fitted = [valid_names(every, longest) for longest in (SPSS_NAME_LENGTH, STATA_NAME_LENGTH)]
        for spelled in ({name: name for name in every}, *fitted):
            aliases = {column_name(spelled[name]): place for place, name in enumerate(names)}
            if len(aliases) == len(names) and aliases.keys() <= sheet.columns.keys():
                sheet.platform, sheet.aliases = PLATFORM, aliases
                for place, name in declined.items():
                    _join_declined(sheet, list(aliases)[place], column_name(spelled[name]))
                if several:
                    _keep_one_instrument(sheet, list(aliases))
                return


def _join_declined(sheet: Sheet, item: str, declined: str) -> None:
    if declined in sheet.columns:
        rows = zip(sheet.columns[item].cells, sheet.columns.pop(declined).cells, strict=True)
        sheet.columns[item].cells = [cell or label for cell, label in rows]


def _keep_one_instrument(sheet: Sheet, items: list[str]) -> None:
    """Without the conditions that were not asked it, and the items of other instruments."""
    conditions = sheet.columns["condition"].cells
    rows = zip(conditions, *(sheet.columns[name].cells for name in items), strict=True)
    asked = {condition for condition, *cells in rows if any(cells)}
    sheet.keep_rows([place for place, condition in enumerate(conditions) if condition in asked or not asked])
    names = list(sheet.columns)
    sheet.bookkeeping |= set(names[names.index(items[0]) :])
