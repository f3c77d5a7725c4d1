"""SPSS and Stata, with variable and value labels. Their writers need the whole table in memory."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from agentsim.errors import InputError, listing
from agentsim.results.export.codebook import Codebook
from agentsim.util.tables.labelled import SPSS_NAME_LENGTH, STATA_NAME_LENGTH, valid_names

log = logging.getLogger(__name__)

_SPSS_TEXT_BYTES = 32_767
_STATA_COLUMNS = 32_767


def _renamed(columns: list[str], longest: int) -> dict[str, str]:
    names = valid_names(columns, longest)
    if changed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        log.warning("To suit the format, some columns are renamed: %s.", listing(changed))
    return names


def _fitted(labels: dict[Any, str], most_bytes: int) -> dict[Any, Any]:
    long = [key for key, label in labels.items() if len(label.encode()) > most_bytes]
    if long:
        log.warning(
            "The format allows labels of %d bytes, so those of %s end in '...'.", most_bytes, listing(long)
        )
    return labels | {
        key: labels[key].encode()[: most_bytes - 3].decode(errors="ignore") + "..." for key in long
    }


def _prepared(
    chunks: Iterator[pd.DataFrame], codebook: Codebook, longest: int
) -> tuple[pd.DataFrame, Codebook]:
    table = pd.concat(chunks, ignore_index=True)
    names = _renamed(list(map(str, table)), longest)
    for name in table:
        is_text = table[name].dtype.kind in "OT"
        table[name] = table[name].fillna("").astype(object) if is_text else table[name].astype(float)
    variables = {new: codebook.variables.get(old, old) for old, new in names.items()}
    values = {names[old]: own for old, own in codebook.values.items() if old in names and own}
    return table.rename(columns=names), Codebook(codebook.title, variables, values)


def write_spss(chunks: Iterator[pd.DataFrame], path: Path, codebook: Codebook) -> None:
    import pyreadstat

    table, codebook = _prepared(chunks, codebook, SPSS_NAME_LENGTH)
    for name in table:
        if table[name].dtype.kind == "O" and any(
            len(text.encode()) > _SPSS_TEXT_BYTES for text in table[name].unique()
        ):
            raise InputError(
                f"SPSS holds texts of {_SPSS_TEXT_BYTES:,} bytes, and a {name} is longer; use "
                ".dta or .parquet"
            )
    pyreadstat.write_sav(
        table,
        str(path),
        file_label=codebook.title[:64],
        column_labels=_fitted(codebook.variables, 255),
        variable_value_labels={name: _fitted(own, 120) for name, own in codebook.values.items()},
        row_compress=True,
    )


def write_stata(chunks: Iterator[pd.DataFrame], path: Path, codebook: Codebook) -> None:
    table, codebook = _prepared(chunks, codebook, STATA_NAME_LENGTH)
    if table.shape[1] > _STATA_COLUMNS:
        raise InputError(f"Stata holds {_STATA_COLUMNS:,} columns, and this is more; export it long")
    value_labels: Any = codebook.values
    table.to_stata(
        path,
        write_index=False,
        version=118,
        data_label=codebook.title[:80],
        variable_labels=_fitted(codebook.variables, 80),
        value_labels=value_labels,
    )
