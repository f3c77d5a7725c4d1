"""Items from a table, one to a row."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from agentsim.errors import InputError, listing
from agentsim.util import limits
from agentsim.util.settings import within
from agentsim.util.tables import Table, TableFormat, read_table
from agentsim.util.tables.cells import typed_column, without_formula_guard

_LISTS = ("labels", "missing", "anchored", "within", "exclusive")
# In a table with no item of a kind that has them, columns of these names are notes.
_OF_SOME_KINDS = ("range", "decimals", "least", "most", "exclusive", "top", "total")
_KINDS_WITH_KEYS = {"number", "multi", "rank", "allocate"}
ITEM_COLUMNS = (
    *("id", "text", "text_female", "scale", "reverse", "kind", "labels", "codes"),
    *("missing", "shuffle", "anchored", "within", "show_if", *_OF_SOME_KINDS),
)
_NUMBER = r"-?\d+(?:[.,]\d+)*"
_RANGE = re.compile(rf"\[? ?({_NUMBER}) ?(?:\||to|-|–|\.\.|, |;) ?({_NUMBER}) ?\]?")
_KEYING = re.compile(
    r"^(?:r|rs|rk|key|sign|dir)$|^rev|reverse|keyed|keying|direction|polarity|recod|flip|inver[ts]|reflect|^neg"
    r"|umgepolt|umpol"
)
_REVERSE_MARKS = {
    "id": re.compile(r"\d[ _.-]?r(?:ev)?$|\(r\)$", re.I),
    "text": re.compile(r"[(\[](?:r|rev\.?|reversed?(?:[ -]\w+)?)[)\]]\.?$", re.I),
    "scale": re.compile(r"[(\[](?:r|reversed?|-)[)\]]$|-$", re.I),
}
_SIGNS = {"+", "-", "−", "+1", "-1", "−1", "*", "(r)", "rev", "pos", "neg", "positive", "negative"}
_SIGNS |= {"plus", "minus", "normal", "forward", "direct", "ja", "nein"}
_YES = {"true", "t", "yes", "y", "1", "1.0", "1,0", "r", "x", "reverse", "reversed", "wahr"}
_NO = {"false", "f", "no", "n", "0", "0.0", "0,0", "", "falsch"}


def read_item_table(path: Path, options: TableFormat) -> list[dict[str, Any]]:
    with within(path.name):
        return items_of_table(read_table(path, ITEM_COLUMNS, options))


def items_of_table(table: Table) -> list[dict[str, Any]]:
    if "text" not in table.columns:
        raise InputError(f"there is no column 'text' among {listing(table.columns)}; rename the wording's")
    lines, columns = table.by_column(limits.ITEMS)
    _check_columns(columns)
    keys = [name for name in columns if name in ITEM_COLUMNS]
    if not _KINDS_WITH_KEYS & set(columns.get("kind", ())):
        keys = [name for name in keys if name not in _OF_SOME_KINDS]
    items = []
    for place, line in enumerate(lines):
        if not columns["text"][place]:
            raise InputError(f"line {line} has no text; fill it in, or delete the row")
        cells = {name: columns[name][place] for name in keys if columns[name][place]}
        items.append(
            {"reverse": False}
            | {name: _value(name, cell, line, table.decimals) for name, cell in cells.items()}
        )
    return items


def _value(name: str, cell: str, line: int, decimals: str) -> Any:
    def unlike(form: str) -> InputError:
        return InputError(f"line {line} has {name} = {cell!r}; write {form}")

    plain = without_formula_guard(cell).replace("−", "-")
    if name in ("reverse", "shuffle"):
        if cell.lower() not in _YES | _NO:
            raise unlike("true or false")
        return cell.lower() in _YES
    if name == "missing" and re.fullmatch(r"[-\d.,%| ]+", plain):
        raise unlike("labels, as in Don't know|Refused, or rename the column")
    if name in _LISTS:
        return cell.split("|")
    if name == "codes":
        return _codes(cell, line)
    if name == "show_if":
        try:
            table = cell if cell.startswith("{") else f"{{{cell}}}"
            return tomllib.loads(f"show_if = {table}")["show_if"]
        except tomllib.TOMLDecodeError:
            raise unlike('a rule as in pet = "Yes", with straight quotes') from None
    if name == "range":
        ends = _RANGE.fullmatch(plain)
        numbers = typed_column(name, ends.groups(), decimals) if ends else []
        if not ends or str in map(type, numbers):
            raise unlike("its two ends, as in 0|10")
        # As in TOML, 0.0 to 4.0 is no rating.
        is_decimal = any(re.search(r"[.,]0$", end) for end in ends.groups())
        return [float(number or 0) for number in numbers] if is_decimal else numbers
    if name in _OF_SOME_KINDS:
        (number,) = typed_column(name, [plain], decimals)
        if not isinstance(number, int | float):
            raise unlike("a number")
        return number
    return cell


def _codes(cell: str, line: int) -> list[int]:
    try:
        return [int(code.replace("−", "-")) for code in without_formula_guard(cell).split("|")]
    except ValueError:
        raise InputError(
            f"line {line} has codes = {cell!r}; write whole numbers as in 0|1|2, or rename the column"
        ) from None


def _check_columns(columns: Mapping[str, Sequence[str]]) -> None:
    """Other columns are notes, unless they look like one whose loss would change the scores."""
    absent = [name for name in ("scale", "reverse") if name not in columns]
    for column, cells in columns.items():
        if column in ITEM_COLUMNS:
            continue
        is_key = _KEYING.search(column) or ("scale" in columns and _are_flags(cells))
        if "reverse" in absent and is_key:
            raise InputError(
                f"the column {column!r} would be ignored; name it 'reverse', with true for each reversed "
                "item. If no item is, add an empty column 'reverse'"
            )
        if meant := get_close_matches(column, absent, n=1):
            raise InputError(f"the column {column!r} would be ignored; name it {meant[0]!r}")
    if "reverse" in absent and "scale" in columns:
        _check_unmarked(columns)


def _are_flags(cells: Sequence[str]) -> bool:
    """Whether the column sorts the items into two kinds, as a key does."""
    marks = {without_formula_guard(cell).lower() for cell in cells}
    return len(marks) == 2 and marks <= _YES | _NO | _SIGNS


def _check_unmarked(columns: Mapping[str, Sequence[str]]) -> None:
    for name, mark in _REVERSE_MARKS.items():
        cells = columns.get(name, ())
        marked = list(filter(mark.search, cells))
        if 0 < len(marked) < len(cells):
            raise InputError(
                f"the {name} {marked[0]!r} seems to mark a reversed item, which would be ignored; add a "
                "column 'reverse', with true for each reversed item"
            )
