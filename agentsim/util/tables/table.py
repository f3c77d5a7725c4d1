"""A table as people save it: the header found, blank rows dropped, ragged rows caught."""

import re
import sys
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.settings import Settings, within
from agentsim.util.tables import formats, labelled
from agentsim.util.tables.cells import cell_text, column_name
from agentsim.util.tables.grid import Book, Grid, Row
from agentsim.util.tables.header import HEAD_ROWS, find_header
from agentsim.util.tables.platforms import reader_for

if TYPE_CHECKING:
    import pandas as pd

_CHUNK_ROWS = 1_000


class TableFormat(Settings):
    """Options that settle what a file leaves ambiguous."""

    encoding: str | None = None
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """Column names in lower case, and rows of text that can be walked once. The rest is as in `Grid`.

    The second column of a name is `name_(2)`.
    """

    columns: list[str]
    rows: Iterator[Row]
    decimals: str = "."
    questions: dict[str, str] = field(default_factory=dict)
    books: dict[str, Book] = field(default_factory=dict)
    bookkeeping: frozenset[str] = frozenset()
    platform: str | None = None

    def by_column(self, most_rows: int) -> tuple[list[int], dict[str, list[str]]]:
        """The rows' line numbers, and each column's cells."""
        lines: list[int] = []
        columns: dict[str, list[str]] = {name: [] for name in self.columns}
        while chunk := list(islice(self.rows, _CHUNK_ROWS)):
            lines += [line for line, _ in chunk]
            if len(lines) > most_rows:
                raise InputError(f"there are more rows than the limit of {most_rows:,}; split the file")
            for column, cells in zip(
                columns.values(), zip(*(own for _, own in chunk), strict=True), strict=True
            ):
                column += map(sys.intern, cells)  # equal cells then take the memory of one
        if not lines:
            raise InputError("there are no rows under the header; add some")
        return lines, columns


def as_written(column: str) -> str:
    """A column's name without the number that tells it from its namesakes."""
    return re.sub(r"_\(\d+\)$", "", column)


def read_table(path: Path, known: Container[str], options: TableFormat | None = None) -> Table:
    """A table of any format, with labels in place of codes. `known` column names mark the header row."""
    table = read_coded(path, known, options or TableFormat())
    _check_unique(table, known)
    if not table.books:
        return table
    rows = list(table.rows)
    for name, book in table.books.items():
        place = table.columns.index(name)
        reading = labelled.one_reading({cells[place] for _, cells in rows}, book)
        for _, cells in rows:
            cells[place] = reading.get(cells[place], cells[place])
    return replace(table, rows=iter(rows), books={})


def read_coded(path: Path, known: Container[str], options: TableFormat) -> Table:
    """The table as it is stored: cells are codes, and any name may be repeated."""
    check_file(path, limits.TABLE_BYTES)
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            rows = formats.excel(path, options.sheet, lambda head: find_header(head, known).known > 0)
            grid = _grid(rows, known)
        case ".parquet" | ".pq":
            grid = _grid(formats.parquet(path), None)
        case suffix if suffix in labelled.SUFFIXES:
            grid = labelled.read_labelled(path, options.encoding)
        case ".jsonl" | ".ndjson":
            grid = _grid(formats.json_lines(path, options.encoding), None)
        case ".xls" | ".ods" | ".numbers" | ".json" as suffix:
            raise InputError(f"{suffix} files cannot be read; save it as .xlsx, .csv or .jsonl")
        case _:
            delimiter = options.delimiter or _delimiter(path, options.encoding, known)
            grid = _grid(formats.delimited(path, options.encoding, delimiter, strict=True), known)
            grid = replace(grid, decimals=".," if delimiter == ";" else ".")
    return _table(grid, options.decimal)


def read_tables(paths: Sequence[Path], known: Container[str], options: TableFormat) -> Table:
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

    return replace(first, rows=rows())


def table_of_frame(frame: "pd.DataFrame", known: Container[str] = (), decimal: str | None = None) -> Table:
    """The `known` names may not be repeated."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = ((number, [cell_text(cell) for cell in row]) for number, row in enumerate(values, 1))
    table = _table(_grid(chain([(0, [str(name) for name in frame.columns])], rows), None), decimal)
    _check_unique(table, known)
    return table


def _check_unique(table: Table, known: Container[str]) -> None:
    for name, count in Counter(map(as_written, table.columns)).items():
        if count > 1 and name in known:
            raise InputError(f"there are {count} columns named {name!r}; rename or drop one")


def _delimiter(path: Path, encoding: str | None, known: Container[str]) -> str:
    def fit(delimiter: str) -> tuple[int, int]:
        rows = islice(formats.delimited(path, encoding, delimiter, strict=False), HEAD_ROWS)
        return find_header([row for row in rows if any(row[1])], known)[:2]

    return max(",;\t|", key=fit)


def _grid(rows: Iterable[Row], known: Container[str] | None) -> Grid:
    """With `known` None, the first row is the header."""
    filled = (row for row in rows if any(row[1]))
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        raise InputError("the table is empty; give it a header and some rows")
    place = 0 if known is None else find_header(head, known).place
    header, body = head[place][1], chain(head[place + 1 :], filled)
    if not any(map(str.isalpha, "".join(header))):  # under items named 1, 2, 3, those may be the answers
        return Grid(header, body)
    # Files joined end to end repeat the header.
    return Grid(header, (row for row in body if row[1] != header))


def _table(grid: Grid, decimal: str | None) -> Table:
    if len(grid.header) > limits.COLUMNS:
        raise InputError(f"there are more columns than the limit of {limits.COLUMNS:,}; drop some")
    filled = (row for row in grid.rows if any(row[1]))
    head = list(islice(filled, 2))
    grid = replace(grid, rows=chain(head, filled))
    if read := reader_for(grid.header, [cells for _, cells in head]):
        grid = read(grid)
    names = _unique_names(grid.header)
    return Table(
        list(names.values()),
        _body(grid.header, grid.rows),
        decimal or grid.decimals,
        {name: grid.questions[place] for place, name in names.items() if place in grid.questions},
        {name: grid.books[place] for place, name in names.items() if place in grid.books},
        frozenset(name for place, name in names.items() if place in grid.bookkeeping),
        grid.platform,
    )


def _unique_names(header: list[str]) -> dict[int, str]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        name, number = column_name(cell), 1
        while name in places:
            number += 1
            name = f"{column_name(cell)}_({number})"
        if cell:
            places[name] = place
    return {place: name for name, place in places.items()}


def _body(header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header)
    named = [place for place, cell in enumerate(header) if cell]
    # pandas and R write the row numbers in a first column without a name.
    unnamed = [place for place, cell in enumerate(header) if not cell and place > 0]
    for line, cells in rows:
        if len(cells) != width or len(named) != width:
            cells += [""] * (width - len(cells))
            if any(cells[width:]) or any(cells[place] for place in unnamed):
                raise InputError(
                    f"line {line} has a value under no column name; name the column, or put "
                    "quotes around text that holds the delimiter"
                )
            cells = [cells[place] for place in named]
        yield line, cells
