"""How a table of answers is to be read."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from pydantic import Field

from agentsim.util.settings import Names
from agentsim.util.tables import TableFormat


class ImportKeys(TypedDict, total=False):
    id: str
    repeat: str
    condition: str
    profile: str
    prefix: str
    missing: str | float | Sequence[str | float]
    recoded: bool
    partial: bool
    codes: Mapping[str, Mapping[str, str]]
    drop: str | Sequence[str]
    keep_identifying: bool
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
    recoded: bool | None = None
    partial: bool = False
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)
    drop: Names = Field(default_factory=list)
    keep_identifying: bool = False
