"""A table as people save it: the header found, blank rows dropped, ragged rows caught."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.settings import Settings, within
from agentsim.util.tables import formats
from agentsim.util.tables.cells import cell_text, column_name
from agentsim.util.tables.formats import Row

if TYPE_CHECKING:
    import pandas as pd

_HEAD_ROWS = 50


class TableFormat(Settings):
    """Options that settle what a file leaves ambiguous."""

    encoding: str | None = None
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """Column names in lower case, and rows of text that can be walked once."""

    columns: list[str]
    rows: Iterator[Row]
    decimals: str = "."

    def by_column(self, most_rows: int) -> tuple[list[int], dict[str, tuple[str, ...]]]:
        """The rows' line numbers, and each column's cells."""
        rows = list(islice(self.rows, most_rows + 1))
        if not rows:
            raise InputError("there are no rows under the header; add some")
        if len(rows) > most_rows:
            raise InputError(f"there are more rows than the limit of {most_rows:,}; split the file")
        columns = zip(*(cells for _, cells in rows), strict=True)
        return [line for line, _ in rows], dict(zip(self.columns, columns, strict=True))


def read_table(path: Path, known: Collection[str], options: TableFormat | None = None) -> Table:
    """Read CSV, TSV, Excel, Parquet or JSON Lines. `known` column names mark the header row."""
    options = options or TableFormat()
    check_file(path, limits.TABLE_BYTES)
    decimals = "."
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            rows = formats.excel(path, options.sheet, lambda head: _header(head, known)[0][0] > 0)
        case ".parquet" | ".pq":
            return _table(formats.parquet(path), None)
        case ".sav" | ".zsav" | ".por" | ".dta":
            return _table(formats.labelled(path), None)
        case ".jsonl" | ".ndjson":
            return _table(formats.json_lines(path, options.encoding), None)
        case ".xls" | ".ods" | ".numbers" | ".json" as suffix:
            raise InputError(f"{suffix} files cannot be read; save it as .xlsx, .csv or .jsonl")
        case _:
            delimiter = options.delimiter or _delimiter(path, options.encoding, known)
            rows = formats.delimited(path, options.encoding, delimiter, strict=True)
            decimals = ".," if delimiter == ";" else "."
    return _table(rows, known, options.decimal or decimals)


def read_tables(paths: Sequence[Path], known: Collection[str], options: TableFormat) -> Table:
    """Files with the same columns, end to end. A folder stands for its Parquet or CSV files."""
    files: list[Path] = []
    for path in paths:
        inside = path.is_dir() and (sorted(path.rglob("*.parquet")) or sorted(path.glob("*.csv")))
        files += inside or [path]
    first = read_table(files[0], known, options)

    def rows() -> Iterator[Row]:
        yield from first.rows
        for file in files[1:]:
            with within(file.name):
                table = read_table(file, known, options)
                if table.columns != first.columns:
                    raise InputError(f"its columns are not those of {files[0].name}; make them alike")
                yield from table.rows

    return Table(first.columns, rows(), first.decimals)


def table_of_frame(frame: "pd.DataFrame") -> Table:
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = ((number, [cell_text(cell) for cell in row]) for number, row in enumerate(values, 1))
    return _table(chain([(0, [str(name) for name in frame.columns])], rows), None)


def _delimiter(path: Path, encoding: str | None, known: Collection[str]) -> str:
    def fit(delimiter: str) -> tuple[int, int]:
        head = list(islice(formats.delimited(path, encoding, delimiter, strict=False), _HEAD_ROWS))
        return _header(head, known)[0]

    return max(",;\t|", key=fit)


def _header(head: list[Row], known: Collection[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header fits, and its place.

    It is the first row with the most known names or, without any, the first of the usual width.
    """
    names = [sum(column_name(cell) in known for cell in set(cells)) for _, cells in head]
    if any(names):
        place = names.index(max(names))
        return (max(names), len(head[place][1])), place
    filled = [sum(map(bool, cells)) for _, cells in head]
    widths = Counter(width for width in filled if width)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    place = next((place for place, width in enumerate(filled) if width >= min(usual, 2)), 0)
    return (0, usual), place


def _table(rows: Iterable[Row], known: Collection[str] | None, decimals: str = ".") -> Table:
    """With `known` None, the first row is the header."""
    filled = (row for row in rows if any(row[1]))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise InputError("the table is empty; give it a header and some rows")
    place = 0 if known is None else _header(head, known)[1]
    header = head[place][1]
    if len(header) > limits.COLUMNS:
        raise InputError(f"there are more columns than the limit of {limits.COLUMNS:,}; drop some")
    columns = [column_name(cell) for cell in header if cell]
    name, count = Counter(columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"there are {count} columns named {name!r}; rename or drop one")
    return Table(columns, _body(header, chain(head[place + 1 :], filled)), decimals)


def _body(header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header)
    named = [place for place, cell in enumerate(header) if cell]
    # pandas and R write the row numbers in a first column without a name.
    unnamed = [place for place, cell in enumerate(header) if not cell and place > 0]
    for line, cells in rows:
        if cells == header:  # files joined end to end repeat it
            continue
        if len(cells) != width or len(named) != width:
            cells += [""] * (width - len(cells))
            if any(cells[width:]) or any(cells[place] for place in unnamed):
                raise InputError(
                    f"line {line} has a value under no column name; name the column, or put "
                    "quotes around text that holds the delimiter"
                )
            cells = [cells[place] for place in named]
        yield line, cells
