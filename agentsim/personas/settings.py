"""The `[personas]` table of a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from agentsim import limits
from agentsim.errors import InputError
from agentsim.settings import Settings
from agentsim.tables import TableFormat

_TABLE_KEYS = (*TableFormat.model_fields, "path", "codes", "columns", "where", "n")
_KEYS = {
    "file": (*_TABLE_KEYS, "id", "profile"),
    "objects": ("objects", "codes", "columns", "where", "n", "id", "profile"),
    "census": ("n", "where", "quotas"),
    "none": (),
}
_FOR_EVERY_SOURCE = ("source", "write")


class Quota(Settings):
    """A stratum of a census, and how many personas to draw from it."""

    n: int = Field(ge=1)
    where: dict[str, JsonValue]


class PersonaSettings(TableFormat):
    source: Literal["file", "objects", "census", "none"]
    path: Path | None = None
    objects: Any = Field(None, exclude=True, repr=False)
    id: str | None = None
    profile: str | list[str] | None = None
    columns: list[str] | None = None
    codes: dict[str, dict[str, str]] | None = None

    n: int | None = Field(None, ge=1, le=limits.PERSONAS)
    where: dict[str, JsonValue] | None = None
    quotas: list[Quota] | None = None

    write: Literal["skeleton"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_path_implies_a_file(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "source" not in data and "path" in data:
            return {**data, "source": "file"}
        return data

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        for key in sorted(self.model_fields_set - {*_KEYS[self.source], *_FOR_EVERY_SOURCE}):
            if getattr(self, key) is not None:
                raise InputError(f"{key} does not apply to source {self.source!r}; remove it")
        if self.source == "file" and self.path is None:
            raise InputError("source 'file' needs path; add it")
        if self.source == "census":
            in_quotas = sum(quota.n for quota in self.quotas or [])
            if not in_quotas and self.n is None:
                raise InputError("source 'census' needs n, the number of personas; add it")
            if in_quotas and self.n not in (None, in_quotas):
                raise InputError(f"the quotas add up to {in_quotas}, but n is {self.n}; remove n")
            if in_quotas > limits.PERSONAS:
                raise InputError(f"the quotas exceed the limit of {limits.PERSONAS:,} personas")
        return self

    @property
    def is_adult(self) -> bool:
        return self.source == "census"

    def identity(self) -> dict[str, Any]:
        """What may not change once answers are stored. The personas are compared one by one."""
        source = "file" if self.source == "objects" else self.source
        where = self.where if source == "census" else None
        return {"source": source, "where": where, "write": self.write}
