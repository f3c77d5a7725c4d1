"""Personas that the user brings: in files, or as Python objects."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.personas.rows import KNOWN_COLUMNS, personas_of_table
from agentsim.personas.settings import Loading
from agentsim.personas.table_settings import InFiles, Paths, RowSettings, with_details
from agentsim.personas.text_files import table_of_texts
from agentsim.util import limits
from agentsim.util.tables import column_name, read_tables, table_of_frame


class FileSettings(InFiles, RowSettings):
    source: str = "file"
    path: Paths = Field(min_length=1)

    has_users_ids = True

    def load(self, loading: Loading) -> list[Persona]:
        paths = self.paths(loading.folder)
        if _holds_texts(paths[0]):
            table = table_of_texts(paths[0], self.encoding)
        else:
            named = [*(self.profile or []), self.id or "id"]
            table = read_tables(paths, {*KNOWN_COLUMNS, *map(column_name, named)}, self)
        return personas_of_table(table, self, loading)

    def is_written_by_hand(self, folder: Path) -> bool:
        return _holds_texts(self.paths(folder)[0])

    def description(self) -> str:
        return with_details(f"A table of personas ({', '.join(self.file_names())})", where=self.where)


class ObjectSettings(RowSettings):
    source: str = "objects"
    objects: Any = Field(None, exclude=True, repr=False)

    has_users_ids = True

    def load(self, loading: Loading) -> list[Persona]:
        if hasattr(self.objects, "itertuples"):
            return personas_of_table(table_of_frame(self.objects, KNOWN_COLUMNS), self, loading)
        for key in ("n", "where", "codes", "columns", "id", "profile"):
            if getattr(self, key) is not None:
                raise InputError(f"{key} applies to a DataFrame, not to a list; remove it")
        return _of_objects(self.objects or [])

    def is_written_by_hand(self, folder: Path) -> bool:
        return not hasattr(self.objects, "itertuples")

    def description(self) -> str:
        return with_details("Personas defined in Python", where=self.where)

    def identity(self) -> dict[str, Any]:
        """A run that was begun in Python may go on from a file of the same personas."""
        return super().identity() | {"source": "file"}

    def origin(self) -> str:
        return f"{super().origin()} {id(self.objects)}"


def _holds_texts(path: Path) -> bool:
    return path.is_dir() and not any(path.rglob("*.parquet"))


def _of_objects(objects: Iterable[Any]) -> list[Persona]:
    personas = []
    for number, given in enumerate(objects, 1):
        if isinstance(given, str):
            given = Persona(number, given)
        elif isinstance(given, Mapping):
            given = Persona(**{"id": number, **given})
        if not isinstance(given, Persona):
            raise InputError(f"entry {number} is a {type(given).__name__}; give a Persona or a text")
        if not given.profile and not given.attributes:
            raise InputError(f"{given.id!r} has no profile and no attributes; give it one of them")
        personas.append(given)
    if not 1 <= len(personas) <= limits.PERSONAS:
        raise InputError(f"give 1 to {limits.PERSONAS:,} personas, not {len(personas):,}")
    return personas
