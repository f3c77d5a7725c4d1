"""Each file format as numbered rows of text. Finding the header is the caller's job."""

import csv
import gzip
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from agentsim.errors import InputError, listing, unknown
from agentsim.util import limits
from agentsim.util.tables.cells import cell_text
from agentsim.util.tables.grid import Row

# Excel writes control characters, and an underscore that would begin one, by their numbers.
_EXCEL_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
# In a number's format, a per cent sign in quotes or behind a backslash is only a unit.
_PERCENTAGE = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            for line in iter(lambda: file.readline(8 * limits.TEXT_CHARACTERS), ""):
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise InputError(
            f"the file is not {encoding or 'UTF-8'} text; save it as UTF-8, or set encoding "
            '("cp1252" for Excel\'s plain CSV, "utf-16" for its Unicode text)'
        ) from None
    except (gzip.BadGzipFile, EOFError):
        raise InputError("the file is not whole gzip data; save it again") from None
    except LookupError:
        raise InputError(f'unknown encoding {encoding!r}; try "cp1252" or "utf-16"') from None


def delimited(path: Path, encoding: str | None, delimiter: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    reader = csv.reader(_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() if cell.isascii() else cell_text(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"line {line} has a cell of over {limits.TEXT_CHARACTERS:,} characters; "
                "shorten it, or close its quotation mark"
            ) from None
        raise InputError(
            f"line {line} has a stray or unclosed quotation mark; put the whole cell in quotes, "
            "and double each quote inside it"
        ) from None


def excel(path: Path, sheet: str | None, is_table: Callable[[list[Row]], bool]) -> Iterator[Row]:
    """The rows of the named sheet, or of the only visible one that holds a table."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise InputError("the file is not an Excel workbook; save it as .xlsx or CSV") from None

    def rows(name: str, last: int | None = None) -> Iterator[Row]:
        book[name].reset_dimensions()  # some programs write a wrong size, which would cut the sheet
        for number, cells in enumerate(book[name].iter_rows(max_row=last), 1):
            yield number, [_excel_text(cell.value, cell.number_format) for cell in cells]

    try:
        if sheet is None:
            visible = [page.title for page in book.worksheets if page.sheet_state == "visible"]
            heads = {name: list(rows(name, 50)) for name in visible}
            filled = [name for name in visible if any(any(cells) for _, cells in heads[name])]
            names = [name for name in filled if is_table(heads[name])] or filled or visible
            if len(names) > 1:
                raise InputError(f'several sheets hold data ({listing(names)}); set sheet = "NAME"')
            sheet = names[0]
        elif sheet not in book.sheetnames:
            raise unknown("sheet", sheet, book.sheetnames)
        yield from rows(sheet)
    finally:
        book.close()


def _excel_text(value: object, number_format: str | None) -> str:
    # Excel keeps 50% as 0.5.
    if number_format and _PERCENTAGE.match(number_format) and isinstance(value, int | float):
        return f"{cell_text(round(100.0 * value, 10))}%"
    text = cell_text(value)
    if "_x" in text:
        text = _EXCEL_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)
    # Excel keeps the id 007 as the number 7, shown with the format 000.
    if number_format and set(number_format) == {"0"} and text.isdigit():
        return text.zfill(len(number_format))
    return text


def parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
            yield 0, names
            number = 0
            for batch in file.iter_batches(batch_size=4096, columns=names):
                for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    number += 1
                    yield number, [cell_text(value) for value in values]
    except pyarrow.ArrowInvalid:
        raise InputError("the file is not Parquet, or is cut short; save it again") from None


def json_lines(path: Path, encoding: str | None) -> Iterator[Row]:
    def records() -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(_lines(path, encoding), 1):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise InputError(f"line {number} is not a JSON object; write one on each line")
                yield number, record

    names = list(dict.fromkeys(key for _, record in records() for key in record))
    yield 0, names
    for number, record in records():
        yield number, [cell_text(record.get(name)) for name in names]
