"""Who answered: each one's id, profile and attributes, without what identifies them."""

import logging
import unicodedata
from collections.abc import Collection

from agentsim.errors import InputError, check_known, listing
from agentsim.importing.layout import Layout
from agentsim.importing.missing import missing_among
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.sittings import Respondent
from agentsim.model.persona import Persona
from agentsim.personas.identifying import (
    are_private_ids,
    identifying,
    is_kept,
    pseudonym,
    say_ids_replaced,
    say_left_out,
)
from agentsim.personas.rows import attributes_of, sex_of
from agentsim.util.tables import column_name
from agentsim.util.tables.table import as_written

log = logging.getLogger(__name__)

_OLDEST = 122


def respondents_of(
    sheet: Sheet,
    layout: Layout,
    rows: dict[Respondent, list[int]],
    options: ImportOptions,
    assigned: Collection[str],
) -> dict[Respondent, Persona]:
    """What an experiment `assigned`, such as the gender in a vignette, says nothing about the respondent."""
    columns = _attribute_columns(sheet, layout, options, assigned)
    cells = {name: _one_each(name, column, rows) for name, column in columns.items()}
    profiles = [""] * len(rows)
    if name := layout.roles.get("profile"):
        profiles = _one_each(name, Column(sheet.columns[name].words(), sheet.lines), rows)
    ids = _safe_ids([name for _, name in rows], sheet, layout, options)
    arms = {name: cells.pop(name) for name in assigned if name in cells}
    attributes, people = attributes_of(cells, sheet.decimals), {}
    for row, (who, name, profile) in enumerate(zip(rows, ids, profiles, strict=True)):
        people[who] = Persona(name, profile, next(attributes, {}))
        people[who].attributes.update({key: own[row] for key, own in arms.items() if own[row]})
    return people


def _attribute_columns(
    sheet: Sheet, layout: Layout, options: ImportOptions, assigned: Collection[str]
) -> dict[str, Column]:
    cells = {name: sheet.columns[name].words() for name in layout.attributes}
    columns = {name: Column(cells.pop(name), sheet.lines) for name in assigned if name in cells}
    for name in _private(cells, sheet, options):
        del cells[name]
    unclear = []
    for name, own in cells.items():
        # With its namesake dropped, a column has the name to itself.
        title = name if as_written(name) in {*cells, *columns} else as_written(name)
        if title == "gender" and "sex" not in cells:
            title = "sex"
        blank, kept = missing_among(title, set(own), options)
        if kept and name not in map(column_name, options.codes):
            unclear.append(name)
        columns[title] = _checked(title, _without(Column(_composed(own), sheet.lines), blank))
    if unclear:
        log.warning(
            'The codes in missing may be real in %s, and are kept. To blank one, set codes.%s = {%s = ""}.',
            listing(unclear),
            unclear[0],
            options.missing[-1],
        )
    return columns


def _private(cells: dict[str, list[str]], sheet: Sheet, options: ImportOptions) -> list[str]:
    kept = options.keep_identifying
    if not isinstance(kept, bool):
        check_known("column in keep_identifying", map(column_name, kept), [*sheet.columns, "id"])
    found = identifying(cells, {name: sheet.columns[name].question for name in cells})
    private = [name for name in found if not is_kept(name, kept)]
    say_left_out(private)
    return private


def _composed(cells: list[str]) -> list[str]:
    """macOS may store an accent apart from its letter, which would make two groups of one."""
    composed = {cell: unicodedata.normalize("NFC", cell) for cell in set(cells)}
    return list(map(composed.__getitem__, cells))


def _without(column: Column, blank: Collection[str]) -> Column:
    if not blank:
        return column
    return Column(["" if cell in blank else cell for cell in column.cells], column.lines)


def _checked(name: str, column: Column) -> Column:
    if name == "sex":
        return Column(list(map(sex_of, column.cells, column.lines)), column.lines)
    return _without(column, _impossible_ages(column)) if name == "age" else column


def _impossible_ages(column: Column) -> set[str]:
    ages = {cell: age for cell in set(column.cells) if (age := Persona("anyone", age=cell).age) is not None}
    impossible = {cell for cell, age in ages.items() if not 0 <= age <= _OLDEST}
    count = sum(cell in impossible for cell in column.cells)
    if count:
        first = next(cell for cell in column.cells if cell in impossible)
        example = f"{first} on line {column.line_of(first)}"
        if 2 * count > sum(cell in ages for cell in column.cells):
            raise InputError(
                f"most of the column 'age' holds no ages, such as {example}; if they are years of birth or "
                'months, rename the column, or set drop = "age"'
            )
        log.warning("Left blank %s of the ages, which nobody can have, such as %s.", f"{count:,}", example)
    return impossible


def _one_each(name: str, column: Column, rows: dict[Respondent, list[int]]) -> list[str]:
    """An attribute may be given on just one of a respondent's rows, but may not differ between them."""
    cells = column.cells
    if len(rows) == len(cells):
        return cells
    merged = []
    for (_, who), own in rows.items():
        filled = [row for row in own if cells[row]] or own
        if other := next((row for row in filled if cells[row] != cells[filled[0]]), None):
            raise InputError(
                f"line {column.lines[other]}: the {name} of {who!r} is not as on line "
                f'{column.lines[filled[0]]}; mend it, or set drop = "{name}"'
            )
        merged.append(cells[filled[0]])
    return merged


def _safe_ids(ids: list[str], sheet: Sheet, layout: Layout, options: ImportOptions) -> list[str]:
    name = layout.roles.get("id")
    if name is None or not are_private_ids(name, ids, options.keep_identifying, sheet.columns[name].question):
        return ids
    say_ids_replaced()
    distinct = set(ids)
    codes = {one: pseudonym(one) for one in distinct}
    if len(set(codes.values())) < len(distinct):
        raise InputError(f"two ids in {name!r} differ only in capital letters; spell them alike")
    return [codes[one] for one in ids]
