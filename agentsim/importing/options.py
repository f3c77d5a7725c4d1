"""How a table of answers is to be read."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from pydantic import Field, field_validator

from agentsim.errors import InputError
from agentsim.importing.cells import Mark, mark_of
from agentsim.util import limits
from agentsim.util.settings import AllOrNames, Names
from agentsim.util.tables import TableFormat

_RANGE = re.compile(r"(-?\d{1,9}) ?(?:-|–|to|\.\.) ?(-?\d{1,9})")


class ImportKeys(TypedDict, total=False):
    id: str
    repeat: str
    condition: str
    profile: str
    prefix: str
    missing: str | float | Sequence[str | float]
    coded: str | Sequence[str]
    recoded: bool | str | Sequence[str]
    partial: bool
    codes: Mapping[str, Mapping[str, str]]
    drop: str | Sequence[str]
    keep_identifying: bool | str | Sequence[str]
    exported: Literal["labels", "values"]
    skip_unsupported: bool
    encoding: str
    delimiter: str
    decimal: Literal[".", ","]
    sheet: str


class ImportOptions(TableFormat):
    id: str | None = None
    repeat: str | None = None
    condition: str | None = None
    profile: str | None = None
    prefix: str | None = None
    missing: Names = Field(default_factory=list)
    coded: Names = Field(default_factory=list)
    recoded: AllOrNames | None = None
    partial: bool = False
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)
    drop: Names = Field(default_factory=list)
    keep_identifying: AllOrNames = False
    exported: Literal["labels", "values"] | None = None
    skip_unsupported: bool | None = None

    @field_validator("coded")
    @classmethod
    def _are_ranges(cls, coded: list[str]) -> list[str]:
        if len({len(_numbers(text)) for text in coded}) < len(coded):
            raise InputError("two of the ranges are equally long; give one for each number of options")
        return coded

    def marks(self) -> set[Mark]:
        """The codes in `missing`."""
        return set(map(mark_of, self.missing))

    def codings(self) -> dict[int, range]:
        """The file's own codes, from the lowest option to the highest, by how many options an item has."""
        return {len(numbers): numbers for numbers in map(_numbers, self.coded)}


def _numbers(text: str) -> range:
    ends = _RANGE.fullmatch(text)
    if not ends or not 0 < abs(int(ends[1]) - int(ends[2])) < limits.OPTIONS:
        raise InputError(f"{text!r} is no range; give the first option's code and the last's, as in \"0-4\"")
    first, last = int(ends[1]), int(ends[2])
    return range(first, last + 1) if first < last else range(first, last - 1, -1)
