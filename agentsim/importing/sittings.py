"""Whose answers each row holds, and from which sitting."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from agentsim.errors import InputError
from agentsim.importing.layout import Layout
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.sources.own_export import PLATFORM
from agentsim.util import limits

Respondent = tuple[str, str]  # a condition and an id


class Sitting(NamedTuple):
    condition: str
    id: str
    repeat: str


@dataclass(frozen=True)
class Sittings:
    """`items` has a column for each item's place, with a cell for each of `answered`."""

    answered: list[Sitting]
    items: dict[int, Column]
    rows: dict[Respondent, list[int]]  # each one's rows of the sheet

    def repeats(self) -> dict[str, dict[str, int]]:
        """For each condition, its repeats by any names, such as 0, 1, 2 or t1, t2, as numbers from 1."""
        names: dict[str, dict[str, list[str]]] = {condition: {} for condition, _ in self.rows}
        for condition, name, repeat in self.answered:
            names[condition].setdefault(name, []).append(repeat)
        return {condition: _numbered(list(own.values())) for condition, own in names.items()}


def sittings_of(sheet: Sheet, layout: Layout) -> Sittings:
    keys = _keys(sheet, layout)
    rows: dict[Respondent, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key[:2], []).append(row)
    if len(rows) > limits.PERSONAS:
        raise InputError(f"there are more respondents than the limit of {limits.PERSONAS:,}")
    if sheet.platform != PLATFORM:
        _check_are_respondents(sheet, rows)
    if layout.is_long:
        return Sittings(*_widened(sheet, layout, keys), rows)

    items = {place: sheet.columns[name] for name, place in layout.items.items()}
    if sheet.platform == "REDCap":  # the rows of other forms and events are no sittings
        cells = zip(*(column.cells for column in items.values()), strict=True)
        filled = [row for row, own in enumerate(cells) if any(own)]
        keys, items = [keys[row] for row in filled], {at: own.rows(filled) for at, own in items.items()}
    seen = set()
    for key, line in zip(keys, next(iter(items.values())).lines, strict=True):
        if key in seen:
            raise _answered_before(key, line)
        seen.add(key)
    return Sittings(keys, items, rows)


def _keys(sheet: Sheet, layout: Layout) -> list[Sitting]:
    count, own = len(sheet.lines), {role: sheet.columns[name] for role, name in layout.roles.items()}
    conditions = own["condition"].words() if "condition" in own else ["default"] * count
    ids = own["id"].cells if "id" in own else [str(row + 1) for row in range(count)]
    repeats = own["repeat"].cells if "repeat" in own else ["1"] * count
    for role, cells in (("id", ids), ("condition", conditions), ("repeat", repeats)):
        if "" in cells:
            raise InputError(
                f"line {sheet.lines[cells.index('')]}: its {layout.roles[role]} is blank; mend or delete the "
                f'row or, if that column is no {role}, set {role} = ""'
            )
    # A long table has many rows of one sitting, which then take the memory of one.
    distinct: dict[tuple[str, str, str], Sitting] = {}
    rows = zip(conditions, ids, repeats, strict=True)
    return [distinct.get(row) or distinct.setdefault(row, Sitting(*row)) for row in rows]


def _check_are_respondents(sheet: Sheet, rows: dict[Respondent, list[int]]) -> None:
    """A note under the table stands alone in its row, as does the id of one who answered nothing."""
    for (_, name), (row, *_) in rows.items():
        is_sentence = not re.fullmatch(r"[\w.@+-]+", name)
        is_note = is_sentence and sum(bool(column.cells[row]) for column in sheet.columns.values()) == 1
        if is_note or name.lower() in ("total", "mean", "average", "sum"):
            raise InputError(
                f"line {sheet.lines[row]}: {name!r} looks like a total or a note; delete the row"
            )


def _widened(sheet: Sheet, layout: Layout, keys: list[Sitting]) -> tuple[list[Sitting], dict[int, Column]]:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    value, blank = sheet.columns[layout.roles["value"]], len(keys)
    rows = {place: [blank] * len(numbers) for place in layout.items.values()}
    for row, (key, item) in enumerate(zip(keys, sheet.columns["item"].cells, strict=True)):
        own, number = rows[layout.items[item]], numbers[key]
        if own[number] != blank:
            raise _answered_before(key, sheet.lines[row])
        own[number] = row
    reasons = value.reasons and [*value.reasons, None]
    padded = Column([*value.cells, ""], [*value.lines, 0], "", value.book, reasons)
    return list(numbers), {place: padded.rows(own) for place, own in rows.items()}


def _answered_before(key: Sitting, line: int) -> InputError:
    return InputError(
        f"line {line}: {key.id!r} has answered before; name the column that tells the rows apart, with "
        "repeat or condition"
    )


def _numbered(of_each: list[list[str]]) -> dict[str, int]:
    """Names with numbers go by those. Words such as before and after go by the fullest respondent's rows."""
    fullest_first = sorted(of_each, key=len, reverse=True)
    ordered = list(dict.fromkeys(name for own in fullest_first for name in own))
    if all(len(name) == 1 or re.search(r"\d", name) for name in ordered):
        ordered.sort(key=lambda name: (len(name), name))
    if len(ordered) > min(limits.REPEATS, 2 * max(map(len, of_each), default=0)):
        raise InputError("the repeats are not numbered alike for each respondent; number them 1, 2, 3")
    return {name: number for number, name in enumerate(ordered, 1)}
