"""Cells are read as text, so that `007` and `NA` survive. This module gives them their types."""

import datetime
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import TypeAlias

from agentsim.errors import InputError

Value: TypeAlias = str | int | float | None

NO_VALUE = frozenset(
    {"", "na", "n/a", "#n/a", "#div/0!", "#value!", "#null!", "nan", "null", "none", "?", ".", "-"}
)
_WIDE = re.compile("[ -~\uff01-\uff5e]{1,40}")
# Text that a spreadsheet would run. Exports put an apostrophe before it, even if it begins with one.
FORMULA_START = r"(?='*[=+\-@\t\r])(?![-+]?\d+(?:\.\d+)?$)"


def without_formula_guard(cell: str) -> str:
    return re.sub(f"^'{FORMULA_START}", "", cell) if cell.startswith("'") else cell


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    # A leading zero, or more digits than a float holds, marks a code rather than a number.
    no_telephone = r"(?!\+[0-9]{10,}$)"
    whole = rf"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{thousands} '’\xa0\u202f][0-9]{{3}}){{1,4}}"
    return re.compile(
        rf"{no_telephone}[-+−]?(?:{whole}|(?=[{decimal}]))(?:[{decimal}][0-9]+)?(?:[eE][-+]\d\d?)?"
    )


_TICKED = re.compile(r"[0-9]{1,2}(?:,[1-9][0-9]?)?")
_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}


def cell_text(value: object) -> str:
    """A cell of a typed source as the text that a CSV file would hold."""
    if isinstance(value, str):
        text = str(value).strip()
        if text.isascii():
            return text
        # Pasted text brings no-break spaces, and East Asian keyboards wide digits and letters.
        return unicodedata.normalize("NFKC", text) if _WIDE.fullmatch(text) else text.replace("\xa0", " ")
    if value is None or type(value).__name__ == "NAType" or value != value:  # pandas' NA has no truth value
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def bare_name(header: str) -> str:
    """`Start Date`, `start_date` and `StartDate` are one name."""
    return re.sub(r"[\W_]", "", header.lower())


def typed_column(name: str, cells: Sequence[str], decimals: str) -> list[Value]:
    """Numbers where every cell is one or is marked as missing, and otherwise the text.

    `decimals` holds the marks that may stand before a fraction in this table.
    """
    distinct = set(cells)
    filled = [cell for cell in distinct if cell.lower() not in NO_VALUE]
    marks = [mark for mark in ".," if all(map(_NUMBERS[mark].fullmatch, filled))]
    if not marks or not filled or (marks == [","] and _are_ticked_options(filled, decimals)):
        return [cell or None for cell in cells]
    if len(marks) > 1:
        marks = [mark for mark in marks if mark in decimals]
    numbers = {cell: _parse(cell, marks[0]) for cell in filled}
    if len(marks) > 1:
        for cell in sorted(filled):
            if numbers[cell] != _parse(cell, ","):
                raise InputError(
                    f"{cell!r} in column {name!r} can be read as {numbers[cell]} or as "
                    f'{_parse(cell, ",")}; set decimal = "." or decimal = ","'
                )
    return [numbers.get(cell) for cell in cells]


def _are_ticked_options(cells: Collection[str], decimals: str) -> bool:
    """Whether "2,10" lists the options that were ticked. As text it loses nothing, as 2.1 it would."""
    if decimals == "," or not all(map(_TICKED.fullmatch, cells)):
        return False
    # No program writes 2,10 as a number beside 2 or 2,1.
    fractions = [cell.partition(",")[2] for cell in cells]
    has_idle_zero = len(set(map(len, fractions))) > 1 and any(part.endswith("0") for part in fractions)
    return "," not in decimals or has_idle_zero


def _parse(cell: str, decimal: str) -> int | float:
    digits = re.sub(rf"[^-+0-9eE{decimal}]", "", cell.replace("−", "-"))
    number = float(digits.replace(",", "."))
    return int(number) if number.is_integer() else number
