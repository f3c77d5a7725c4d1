"""A table as the page shows it: one format for each column, a key, links to personas, and a file to save."""

import base64
import gzip
import math
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from agentsim.analysis.result import without_blank_columns
from agentsim.report.guide import Guide
from agentsim.results.export import write_table
from agentsim.util.text import cell

# A longer table shows only its start, and says so.
_MOST_ROWS, _ROWS_OF_A_LONG_TABLE = 2_000, 100
_MOST_CELLS_SAVED = 1_000_000
_LONGEST_CELL, _LONGEST_UNWRAPPED = 300, 32
_P_VALUE = re.compile(r"(^|_)[pq]($|_)")

# From a condition, an instrument and an id, the address of that persona's view, if the page holds it.
Link = Callable[[Any, Any, str], str | None]


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str | None
    style: str
    texts: list[str]
    links: list[str | None]

    def cells(self) -> Iterator[str]:
        opening = f"<td class={self.style}>" if self.style else "<td>"
        for text, link in zip(self.texts, self.links, strict=True):
            if link:
                yield f'{opening}<a class=persona href="{escape(link)}">{escape(text)}</a>'
            else:
                yield opening + escape(text)


@dataclass(frozen=True)
class Table:
    """`file` is the whole table as CSV, in gzip and base 64, unless it is too large for a page."""

    name: str
    caption: str
    total: int
    columns: list[Column]
    file: str | None

    @property
    def shown(self) -> int:
        return len(self.columns[0].texts) if self.columns else 0

    @property
    def rows(self) -> Markup:
        """Written here, since a template takes many times as long over each cell."""
        cells = zip(*(column.cells() for column in self.columns), strict=True)
        return Markup("\n".join(f"<tr>{''.join(row)}" for row in cells))


def table_of(name: str, whole: pd.DataFrame, guide: Guide, hidden: Collection[str], link: Link) -> Table:
    rows = whole.head(_MOST_ROWS if len(whole) <= _MOST_ROWS else _ROWS_OF_A_LONG_TABLE)
    columns = []
    for column, values in without_blank_columns(rows).items():
        if column in hidden:
            continue
        texts, style = _formatted(values)
        links = _links(rows, str(column), link)
        columns.append(
            Column(str(column).replace("_", " "), guide.meaning(name, str(column)), style, texts, links)
        )
    file = _packed(whole) if whole.size <= _MOST_CELLS_SAVED else None
    return Table(name.replace("_", " "), guide.tables.get(name, ""), len(whole), columns, file)


def _formatted(values: "pd.Series[Any]") -> tuple[list[str], str]:
    """The cells' texts, and their class in the style sheet."""
    values = values.infer_objects()
    if values.dtype.kind == "f" and _P_VALUE.search(str(values.name)):
        return [_p_value(p) for p in values.astype(float)], "n"
    if values.dtype.kind in "iuf":
        return _numbers(values.astype(float).tolist()), "n"
    texts = [cell(value, _LONGEST_CELL) for value in values]
    return texts, "long" if max(map(len, texts)) > _LONGEST_UNWRAPPED else ""


def _p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    return "<0.001" if 0 <= p < 0.001 else f"{p:.3f}"


def _numbers(numbers: list[float]) -> list[str]:
    finite = [abs(number) for number in numbers if math.isfinite(number)]
    if all(number.is_integer() for number in finite):
        decimals = 0
    elif max(finite) >= 100:
        decimals = 1
    elif max(finite) < 0.01:
        decimals = 5
    else:
        decimals = 3
    return ["" if math.isnan(number) else f"{number:z.{decimals}f}" for number in numbers]


def _links(rows: pd.DataFrame, column: str, link: Link) -> list[str | None]:
    nothing: list[Any] = [None] * len(rows)
    if column not in ("persona", "id") and not (column == "other" and "persona" in rows):
        return nothing
    conditions, instruments = (
        list(rows[key]) if key in rows else nothing for key in ("condition", "instrument")
    )
    return list(map(link, conditions, instruments, map(str, rows[column])))


def _packed(table: pd.DataFrame) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table([table], path)
        return base64.b64encode(gzip.compress(path.read_bytes(), compresslevel=3, mtime=0)).decode()
