"""How a table of answers is to be read."""

from pydantic import Field

from agentsim.util.settings import Names
from agentsim.util.tables import TableFormat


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
