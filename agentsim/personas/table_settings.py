"""The keys of the sources that read tables."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import JsonValue

from agentsim.personas.settings import Count, PersonaSettings
from agentsim.personas.survey_weights import named_or_found
from agentsim.util.settings import ONE_OR_SEVERAL, Names
from agentsim.util.tables import TableFormat, column_name

Paths = Annotated[list[Path], ONE_OR_SEVERAL]


class TableSettings(PersonaSettings):
    """Which rows and columns of a table count."""

    columns: list[str] | None = None
    codes: dict[str, dict[str, str]] | None = None
    n: Count | None = None
    where: dict[str, JsonValue] | None = None

    def kept_columns(self) -> bool | list[str]:
        if self.keep_identifying is True:
            return True
        return [*(self.keep_identifying or []), *(self.columns or [])]


class RowSettings(TableSettings):
    """Each row is a persona."""

    id: str | None = None
    profile: Annotated[list[str], ONE_OR_SEVERAL] | None = None
    weight: Names | None = None

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.weight is not None:
            identity["weight"] = sorted(map(column_name, self.weight))
        return identity

    def weights_among(self, columns: Mapping[str, Collection[object]], folder: Path) -> list[str]:
        if self.weight is None and self.is_written_by_hand(folder):
            return []  # a character's weight is that of its body
        return named_or_found(self.weight, columns)

    def id_column(self) -> str:
        return column_name(self.id or "id")


class InFiles(TableFormat):
    path: Paths | None = None

    def paths(self, folder: Path) -> list[Path]:
        return [folder / path.expanduser() for path in self.path or []]

    def place(self) -> object:
        return self.path[0] if self.path else "personas"

    def file_names(self) -> list[str]:
        """Files count by name alone, so that they may be moved."""
        return [path.name for path in self.path or []]


def with_details(description: str, **details: object) -> str:
    """As in `Census skeletons; where: {"age": "60+"}`."""
    parts = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in details.items() if value]
    return "; ".join([description, *parts])
