"""Items from a table, one to a row."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from agentsim.errors import InputError, listing
from agentsim.util import limits
from agentsim.util.settings import within
from agentsim.util.tables import Table, TableFormat, read_table
from agentsim.util.tables.cells import without_formula_guard

_COLUMNS = ("id", "text", "text_female", "scale", "reverse", "kind", "labels", "codes")
_KEYING = ("key", "keyed", "keying", "direction", "sign", "polarity")
_YES = {"true", "t", "yes", "y", "1", "1.0", "1,0", "r", "x", "reverse", "reversed", "wahr"}
_NO = {"false", "f", "no", "n", "0", "0.0", "0,0", "", "falsch"}


def read_item_table(path: Path, options: TableFormat) -> list[dict[str, Any]]:
    with within(path.name):
        return items_of_table(read_table(path, _COLUMNS, options))


def items_of_table(table: Table) -> list[dict[str, Any]]:
    _check_columns(table.columns)
    lines, columns = table.by_column(limits.ITEMS)
    items = []
    for place, line in enumerate(lines):
        item: dict[str, Any] = {
            name: cells[place] for name, cells in columns.items() if name in _COLUMNS and cells[place]
        }
        if "text" not in item:
            raise InputError(f"line {line} has no text; fill it in, or delete the row")
        flag = item.get("reverse", "")
        if flag.lower() not in _YES | _NO:
            raise InputError(f"line {line} has reverse = {flag!r}; write true or false")
        item["reverse"] = flag.lower() in _YES
        if "labels" in item:
            item["labels"] = item["labels"].split("|")
        if "codes" in item:
            item["codes"] = _codes(item["codes"], line)
        items.append(item)
    return items


def _codes(cell: str, line: int) -> list[int]:
    try:
        return [int(code.replace("−", "-")) for code in without_formula_guard(cell).split("|")]
    except ValueError:
        raise InputError(
            f"line {line} has codes = {cell!r}; write whole numbers as in 0|1|2, or rename the column"
        ) from None


def _check_columns(columns: list[str]) -> None:
    """Other columns are notes, unless they look like one whose loss would change the scores."""
    if "text" not in columns:
        raise InputError(f"there is no column 'text' among {listing(columns)}; rename the wording's")
    absent = [name for name in ("scale", "reverse") if name not in columns]
    for column in columns:
        meant = get_close_matches(column, absent, n=1)
        if "reverse" in absent and (column in _KEYING or "rev" in column[:3] or "reverse" in column):
            meant = ["reverse"]
        if meant and column not in _COLUMNS:
            raise InputError(f"the column {column!r} would be ignored; name it {meant[0]!r}")
