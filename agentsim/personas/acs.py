"""American Community Survey PUMS person files, with their codes in words.

Codes follow the Census Bureau's 2023 one-year data dictionary.
"""

import csv
import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from agentsim.errors import InputError
from agentsim.personas.microdata import Columns
from agentsim.util import limits
from agentsim.util.files import check_file, read_text

Words = Callable[[int], str]


def _from(firsts: dict[int, str]) -> Words:
    """Words for ranges of codes, each given by its first code."""
    starts = sorted(firsts)
    return lambda code: firsts[starts[bisect_right(starts, code) - 1]] if code >= starts[0] else ""


def _each(*words: str) -> Words:
    return _from(dict(enumerate([*words, ""], 1)))


_EDUCATION = {
    1: "no schooling past kindergarten",
    4: "1st to 4th grade",
    8: "5th or 6th grade",
    10: "7th or 8th grade",
    12: "9th grade",
    13: "10th grade",
    14: "11th grade",
    15: "12th grade without a diploma",
    16: "high school diploma",
    17: "GED",
    18: "some college",
    20: "associate degree",
    21: "bachelor's degree",
    22: "master's degree",
    23: "professional degree",
    24: "doctorate",
}
_RACES = {
    1: "White",
    2: "Black",
    3: "American Indian or Alaska Native",
    6: "Asian",
    7: "Native Hawaiian or Pacific Islander",
    8: "other",
    9: "two or more races",
}
_EMPLOYMENT = {1: "employed", 3: "unemployed", 4: "in the armed forces", 6: "not in the labour force"}
_EMPLOYERS = (
    "a private company",
    "a non-profit",
    "a local government",
    "a state government",
    "the federal government",
    "self-employed",
    "own incorporated business",
    "unpaid family work",
)
# The major groups of the 2018 occupation codes. A data dictionary gives the occupations themselves.
_OCCUPATIONS = {
    10: "management",
    500: "business or finance",
    1000: "computing or mathematics",
    1300: "architecture or engineering",
    1600: "science",
    2000: "community or social service",
    2100: "law",
    2200: "education",
    2600: "arts, sport or media",
    3000: "health care",
    3600: "health care support",
    3700: "protective service",
    4000: "food service",
    4200: "cleaning or grounds work",
    4300: "personal care",
    4700: "sales",
    5000: "office work",
    6000: "farming, fishing or forestry",
    6200: "construction or extraction",
    7000: "installation or repair",
    7700: "production",
    9000: "transport or material moving",
    9800: "military",
    9900: "",
}
_ATTRIBUTES: dict[str, tuple[str, Words]] = {
    "age": ("AGEP", str),
    "sex": ("SEX", _each("male", "female")),
    "education": ("SCHL", _from(_EDUCATION)),
    "marital_status": ("MAR", _each("married", "widowed", "divorced", "separated", "never married")),
    "employment": ("ESR", _from(_EMPLOYMENT)),
    "occupation": ("OCCP", _from(_OCCUPATIONS)),
    "employer": ("COW", _each(*_EMPLOYERS)),
    "hours_per_week": ("WKHP", str),
    "yearly_income_in_dollars": ("PINCP", str),
    "race": ("RAC1P", _from(_RACES)),
    "ethnicity": ("HISP", _from({1: "not Hispanic", 2: "Hispanic"})),
    "citizenship": (
        "CIT",
        _from({1: "US citizen by birth", 4: "naturalised US citizen", 5: "not a US citizen"}),
    ),
    "region": ("REGION", _from({1: "Northeast", 2: "Midwest", 3: "South", 4: "West", 9: "Puerto Rico"})),
    "weight": ("PWGTP", str),
}
_FROM_THE_DICTIONARY = {"OCCP": "occupation", "INDP": "industry", "STATE": "state", "ST": "state"}
_BLOCK_BYTES = 4 * 2**20


def _parts(paths: Sequence[Path]) -> Iterator[IO[bytes]]:
    """Each CSV file, including those inside the Bureau's zip files."""
    for path in paths:
        check_file(path, limits.TABLE_BYTES)
        with ExitStack() as stack:
            if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = sorted(name for name in archive.namelist() if name.lower().endswith(".csv"))
                yield from (stack.enter_context(archive.open(name)) for name in names)
            else:
                yield stack.enter_context(path.open("rb"))


def _header(part: IO[bytes]) -> list[str]:
    line = part.readline(100_000).decode("utf-8-sig", errors="replace")
    return [name.strip('" \r\n').upper() for name in line.split(",")]


def is_acs(paths: Sequence[Path]) -> bool:
    return {"PWGTP", "AGEP"} <= set(next(map(_header, _parts(paths)), []))


class Acs:
    decimals = "."

    def __init__(self, paths: Sequence[Path], dictionary: Path | None) -> None:
        self._paths = paths
        self._present = next(map(_header, _parts(paths)))
        known = _ATTRIBUTES | (_labels(dictionary, self._present) if dictionary else {})
        self._attributes = {name: pair for name, pair in known.items() if pair[0] in self._present}
        self.columns = list(self._attributes)

    def scan(self, names: Sequence[str]) -> Iterator[tuple[Sequence[int], Columns]]:
        line = 2
        for batch in self._batches(names):
            yield range(line, line + len(batch)), self._in_words(names, batch)
            line += len(batch)

    def take(self, names: Sequence[str], rows: NDArray[np.intp]) -> Columns:
        taken: dict[str, list[str]] = {name: [] for name in names}
        start = 0
        for batch in self._batches(names):
            first, last = np.searchsorted(rows, [start, start + len(batch)])
            for name, cells in self._in_words(names, batch.take(rows[first:last] - start)).items():
                taken[name] += cells
            start += len(batch)
        return dict(taken)

    def _batches(self, names: Sequence[str]) -> Iterator[Any]:
        import pyarrow
        from pyarrow import csv as arrow_csv

        wanted = {self._attributes[name][0] for name in names} | ({"ADJINC"} & set(self._present))
        as_text = arrow_csv.ConvertOptions(
            include_columns=sorted(wanted), column_types=dict.fromkeys(wanted, pyarrow.string())
        )
        for part in _parts(self._paths):
            options = arrow_csv.ReadOptions(column_names=_header(part), block_size=_BLOCK_BYTES)
            try:
                yield from arrow_csv.open_csv(part, options, convert_options=as_text)
            except pyarrow.ArrowException as error:
                raise InputError(f"this is not a whole PUMS person file ({str(error)[:120]})") from None

    def _in_words(self, names: Sequence[str], batch: Any) -> Columns:
        columns: Columns = {}
        for name in names:
            variable, words = self._attributes[name]
            coded = batch[variable].dictionary_encode()
            distinct = [_decode(variable, words, code) for code in coded.dictionary.to_pylist()]
            cells = [distinct[place] for place in coded.indices.to_numpy().tolist()]
            if variable == "PINCP" and "ADJINC" in self._present:
                factors = batch["ADJINC"].to_pylist()
                cells = [
                    cell and str(round(int(cell) * int(f) / 1e6))
                    for cell, f in zip(cells, factors, strict=True)
                ]
            columns[name] = cells
        return columns


def _decode(variable: str, words: Words, code: str) -> str:
    if not code.strip("b "):  # not applicable
        return ""
    try:
        return words(int(float(code)))
    except ValueError:
        raise InputError(f"{variable} holds {code!r}, which is no PUMS code; use the Bureau's file") from None


def _labels_in(text: str) -> dict[str, dict[int, str]]:
    labels: dict[str, dict[int, str]] = {}
    for row in csv.reader(text.splitlines()):
        if len(row) == 7 and row[0] == "VAL" and row[1] in _FROM_THE_DICTIONARY and row[4].isdigit():
            # Labels look like "MGR-Chief Executives" and "Alabama/AL".
            group, dash, rest = row[6].partition("-")
            label = rest if dash and len(group) == 3 and group.isupper() else row[6]
            labels.setdefault(row[1], {})[int(row[4])] = label.split("/")[0] if row[1][:2] == "ST" else label
    return labels


def _labels(dictionary: Path, present: list[str]) -> dict[str, tuple[str, Words]]:
    labels = _labels_in(read_text(dictionary, limits.SETTINGS_BYTES))
    if not labels:
        raise InputError(f"{dictionary} is not a PUMS data dictionary; use the Bureau's CSV form of it")

    def lookup(book: dict[int, str]) -> Words:
        return lambda code: book.get(code, "")

    return {_FROM_THE_DICTIONARY[v]: (v, lookup(book)) for v, book in labels.items() if v in present}
