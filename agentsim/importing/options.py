"""How a table of answers is to be read."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from agentsim.tables import TableFormat


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


Words = Annotated[list[str], BeforeValidator(_listed)]


class ImportOptions(TableFormat):
    id: str | None = None
    repeat: str | None = None
    condition: str | None = None
    profile: str | None = None
    prefix: str | None = None
    missing: Words = Field(default_factory=list)
    recoded: bool | None = None
    partial: bool = False
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)
    drop: Words = Field(default_factory=list)
    keep_identifying: bool = False
