"""The formats that stream. A limit of a format is an error, and text is never a formula."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from agentsim.errors import InputError, listing
from agentsim.results.export.codebook import Codebook
from agentsim.results.export.labelled import write_spss, write_stata
from agentsim.util.files import new_file
from agentsim.util.tables.cells import FORMULA_START
from agentsim.util.text import cell

Chunks = Iterator[pd.DataFrame]

_FORMULA = re.compile(FORMULA_START)
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
# XML cannot hold these, so Excel has an escape of its own, which must itself be escaped in text.
_EXCEL_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",
}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} has no known format; end its name with {listing(_WRITERS, 10)}")


def write_table(chunks: Iterable[pd.DataFrame], path: Path, codebook: Codebook | None = None) -> None:
    """The file appears only once it is whole."""
    check_format(path)
    with new_file(path) as draft:
        _WRITERS[path.suffix.lower()](map(_typed, chunks), draft, codebook or Codebook())


def _typed(chunk: pd.DataFrame) -> pd.DataFrame:
    """Columns of mixed or unknown type as text, so that every chunk has the same types."""
    return chunk.astype(dict.fromkeys(_text_columns(chunk), "string"))


def _whole_numbers(chunk: pd.DataFrame) -> pd.DataFrame:
    """4 and not 4.0, in formats that have no types."""
    floats = (name for name in chunk if chunk[name].dtype.kind == "f")
    whole = [
        name
        for name in floats
        if (own := chunk[name].dropna()).eq(own.round()).all() and own.abs().lt(2**53).all()
    ]
    return chunk.astype(dict.fromkeys(whole, "Int64"))


def _text_columns(chunk: pd.DataFrame) -> list[str]:
    return [name for name in chunk.columns if chunk[name].dtype.kind in "OT"]


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _write_delimited(chunks: Chunks, path: Path, codebook: Codebook, delimiter: str) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            if number == 0:
                header = chunk[:0].rename(columns=_guarded)
                file.write(header.to_csv(index=False, sep=delimiter, lineterminator="\n").encode())
            for name in _text_columns(chunk):
                formulas = filter(_FORMULA.match, chunk[name].dropna().unique())
                if guarded := {text: _guarded(text) for text in formulas}:
                    chunk[name] = chunk[name].replace(guarded)
            file.write(_delimited_rows(chunk, delimiter))


def _delimited_rows(chunk: pd.DataFrame, delimiter: str) -> Any:
    """Arrow can quote all text or none, and refuses the latter where some text needs quotes."""
    import pyarrow
    from pyarrow import csv

    table = pyarrow.Table.from_pandas(chunk, preserve_index=False)

    def written(quoting: str) -> Any:
        sink = pyarrow.BufferOutputStream()
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        csv.write_csv(table, sink, options)
        return sink.getvalue()

    try:
        return written("none")
    except pyarrow.ArrowInvalid:
        return written("needed")


def _write_json_lines(chunks: Chunks, path: Path, codebook: Codebook) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in map(_whole_numbers, chunks):
            if len(chunk):
                file.write(chunk.to_json(orient="records", lines=True, double_precision=15))


def _write_parquet(chunks: Chunks, path: Path, codebook: Codebook) -> None:
    import pyarrow
    import pyarrow.parquet

    first = pyarrow.Table.from_pandas(next(chunks), preserve_index=False)
    schema = first.schema.with_metadata({"title": codebook.title})
    with pyarrow.parquet.ParquetWriter(path, schema) as file:
        file.write_table(first)
        for chunk in chunks:
            file.write_table(pyarrow.Table.from_pandas(chunk, schema, preserve_index=False))


def _write_excel(chunks: Chunks, path: Path, codebook: Codebook) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    # Writing is slow, so the limits are checked on the whole table first.
    held, rows = [], 0
    for chunk in chunks:
        held.append(chunk)
        rows += len(chunk)
        if rows > _EXCEL_ROWS or chunk.shape[1] > _EXCEL_COLUMNS:
            raise InputError(
                f"Excel holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns, and this is "
                "more; try --wide, .csv or .parquet"
            )
        for name in _text_columns(chunk):
            chunk[name] = chunk[name].replace(
                {t: _for_excel(t) for t in chunk[name].dropna().unique() if _EXCEL_ESCAPED.search(t)}
            )
            if (chunk[name].dropna().str.len() > _EXCEL_CHARACTERS).any():
                raise InputError(
                    f"an Excel cell holds {_EXCEL_CHARACTERS:,} characters, and a {name} has "
                    "more; use .csv or .parquet"
                )

    book = Workbook(write_only=True)
    book.properties.title = codebook.title
    sheet = book.create_sheet("data")

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str) or not value.startswith(("=", "#")):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    sheet.append([as_cell(_for_excel(str(name))) for name in held[0]])
    for chunk in held:
        for row in chunk.astype(object).where(chunk.notna(), None).itertuples(index=False, name=None):
            sheet.append(list(map(as_cell, row)))
    book.save(path)


def _for_excel(text: str) -> str:
    return _EXCEL_ESCAPED.sub(lambda char: f"_x{ord(char[0]):04X}_", text)


def _write_latex(chunks: Chunks, path: Path, codebook: Codebook) -> None:
    """A tabular for the booktabs package."""
    table, escapes = pd.concat(chunks), str.maketrans(_LATEX)

    def line(values: Iterable[object]) -> str:
        return " & ".join(cell(value, 10**9).translate(escapes) for value in values) + r" \\"

    columns = "".join("r" if kind.kind in "iuf" else "l" for kind in table.dtypes)
    head = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table), r"\midrule"]
    rows = map(line, table.itertuples(index=False))
    path.write_text("\n".join([*head, *rows, r"\bottomrule", r"\end{tabular}", ""]), encoding="utf-8")


_WRITERS: dict[str, Callable[[Chunks, Path, Codebook], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".sav": write_spss,
    ".dta": write_stata,
    ".tex": _write_latex,
}
