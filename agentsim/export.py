"""Writing a run's tables to files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from agentsim.errors import InputError
from agentsim.files import new_file
from agentsim.tables.cells import FORMULA_START

_FORMULA_START = f"^{FORMULA_START}"


def check_format(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} has no known format; end its name with .csv")


def write_table(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    check_format(path)
    with new_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, chunk in enumerate(_inert(chunks)):
            chunk.to_csv(file, header=number == 0, index=False, lineterminator="\n")


def _inert(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    for chunk in map(pd.DataFrame.copy, chunks):
        for name in chunk:
            column = chunk[name]
            if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
                chunk[name] = column.astype("Int64")
            elif column.dtype.kind in "OT":
                chunk[name] = column.replace(_FORMULA_START, "'", regex=True)
        yield chunk.rename(columns=lambda name: re.sub(_FORMULA_START, "'", name))
