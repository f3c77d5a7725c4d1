"""Who answered: each one's id, profile and attributes, without what identifies them."""

import logging
from collections.abc import Collection

from agentsim.errors import InputError, check_known, listing
from agentsim.importing.cells import mark_of, number_in
from agentsim.importing.layout import Layout
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.sittings import Respondent
from agentsim.model.persona import Persona
from agentsim.personas.identifying import identifying, is_kept, pseudonym, say_ids_replaced, say_left_out
from agentsim.personas.rows import attributes_of, sex_of
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import NO_VALUE
from agentsim.util.tables.table import as_written

log = logging.getLogger(__name__)

_OLDEST = 122
_LEAST_FAR_CODE = 77


def respondents_of(
    sheet: Sheet, layout: Layout, rows: dict[Respondent, list[int]], options: ImportOptions
) -> dict[Respondent, Persona]:
    columns = _attribute_columns(sheet, layout, options)
    cells = {name: _one_each(name, column, rows) for name, column in columns.items()}
    profiles = [""] * len(rows)
    if name := layout.roles.get("profile"):
        profiles = _one_each(name, Column(sheet.columns[name].words(), sheet.lines), rows)
    ids = _safe_ids([name for _, name in rows], sheet, layout, options)
    attributes = attributes_of(cells, sheet.decimals)
    return {
        who: Persona(name, profile, next(attributes, {}))
        for who, name, profile in zip(rows, ids, profiles, strict=True)
    }


def _attribute_columns(sheet: Sheet, layout: Layout, options: ImportOptions) -> dict[str, Column]:
    cells = {name: sheet.columns[name].words() for name in layout.attributes}
    if not isinstance(options.keep_identifying, bool):
        check_known(
            "column in keep_identifying", map(column_name, options.keep_identifying), [*sheet.columns, "id"]
        )
    found = identifying(cells, {name: sheet.columns[name].question for name in cells})
    private = [name for name in found if not is_kept(name, options.keep_identifying)]
    say_left_out(private)

    columns: dict[str, Column] = {}
    unclear = []
    for name in cells:
        if name in private:
            continue
        # With its namesake dropped, a column has the name to itself.
        title = name if as_written(name) in {*cells, *columns} else as_written(name)
        if title == "gender" and "sex" not in cells:
            title = "sex"
        distinct = set(cells[name])
        blank, kept = _missing_among(title, distinct, options)
        meanings = dict.fromkeys(blank, "")
        if kept and name not in map(column_name, options.codes):
            unclear.append(name)
        column = Column(cells[name], sheet.lines)
        if title == "sex":
            first_lines = dict(zip(reversed(column.cells), reversed(column.lines), strict=True))
            in_order = sorted(distinct - blank, key=first_lines.__getitem__)
            meanings |= {cell: sex_of(cell, first_lines[cell]) for cell in in_order}
        elif title == "age":
            meanings |= dict.fromkeys(_impossible_ages(column, distinct - blank), "")
        if meanings:
            column.cells = [meanings.get(cell, cell) for cell in column.cells]
        columns[title] = column
    if unclear:
        log.warning(
            'The codes in missing may be real in %s, and are kept. To blank one, set codes.%s = {%s = ""}.',
            listing(unclear),
            unclear[0],
            options.missing[-1],
        )
    return columns


def _missing_among(name: str, cells: set[str], options: ImportOptions) -> tuple[set[str], set[str]]:
    """The codes in `missing` that cannot be real values of this attribute, and those that can.

    So -99 is no age, and 9 is still a number of years at school.
    """
    marks = set(map(mark_of, options.missing))
    coded = {cell for cell in cells if marks and mark_of(cell) in marks}
    if not coded:
        return set(), set()
    others = [number_in(cell) for cell in cells - coded if cell.lower() not in NO_VALUE]
    numbers = [number for number in others if number is not None]

    def is_unreal(code: float | None) -> bool:
        if code is None or name == "sex" or (others and not numbers):
            return True
        low, high = min(numbers, default=0), max(numbers, default=0)
        if name == "age":
            return not low < code < high
        is_far = abs(code) >= _LEAST_FAR_CODE and abs(code) > 2 * max(-low, high)
        return is_far or code < 0 <= low

    blank = {cell for cell in coded if is_unreal(number_in(cell))}
    return blank, coded - blank


def _impossible_ages(column: Column, cells: Collection[str]) -> set[str]:
    ages = {cell: age for cell in cells if (age := Persona("anyone", age=cell).age) is not None}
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
    if name is None or any(is_kept(own, options.keep_identifying) for own in ("id", name)):
        return ids
    if not identifying({name: ids}, {name: sheet.columns[name].question}):
        return ids
    say_ids_replaced()
    distinct = set(ids)
    codes = {one: pseudonym(one) for one in distinct}
    if len(set(codes.values())) < len(distinct):
        raise InputError(f"two ids in {name!r} differ only in capital letters; spell them alike")
    return [codes[one] for one in ids]
