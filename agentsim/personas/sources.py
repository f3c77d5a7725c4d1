"""From a `[personas]` table to the personas."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.personas.census import census
from agentsim.personas.nemotron import nemotron
from agentsim.personas.rows import KNOWN_COLUMNS, personas_of_table
from agentsim.personas.settings import PersonaSettings
from agentsim.personas.text_files import table_of_texts
from agentsim.personas.wikidata import literary
from agentsim.personas.wikimedia import Fetched
from agentsim.util import limits
from agentsim.util.settings import within
from agentsim.util.tables import column_name, read_tables, table_of_frame

_CHARACTERS_PER_WORD = 6
_ARTICLE_WORDS = 2_000


def load_personas(
    settings: PersonaSettings, seed: int, folder: Path, fetched: Fetched | None
) -> list[Persona]:
    """The personas with their given profiles. Paths count from `folder`."""
    with within(settings.path[0] if settings.path else "personas"):
        personas = _of_source(settings, seed, folder, fetched)
        name, count = Counter(persona.id for persona in personas).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"the id {name!r} appears {count} times; give each persona its own, or choose "
                "among the rows with where"
            )
    return personas


def stand_in(words: int) -> str:
    """Text as long as a profile that does not exist yet, for estimates."""
    return f"[a profile of about {words:,} words]".ljust(_CHARACTERS_PER_WORD * words, ".")


def _of_source(settings: PersonaSettings, seed: int, folder: Path, fetched: Fetched | None) -> list[Persona]:
    match settings.source:
        case "none":
            return [Persona("none")]
        case "census":
            return census(settings, seed, folder)
        case "nemotron":
            return nemotron(settings, seed, folder)
        case "wikidata":
            if fetched is not None:
                return literary(settings, seed, fetched)
            unknown = {"name": "?", "age": 40, "sex": "female"}
            return [Persona(f"Q{n}", stand_in(_ARTICLE_WORDS), unknown) for n in range(settings.n or 0)]
        case "file":
            paths = settings.paths(folder)
            if paths[0].is_dir() and not any(paths[0].rglob("*.parquet")):
                return personas_of_table(table_of_texts(paths[0], settings.encoding), settings, seed)
            named = settings.profile or []
            known = {*KNOWN_COLUMNS, *map(column_name, [*named, settings.id or "id"])}
            return personas_of_table(read_tables(paths, known, settings), settings, seed)
        case "objects":
            if hasattr(settings.objects, "itertuples"):
                return personas_of_table(table_of_frame(settings.objects), settings, seed)
            for key in ("n", "where", "codes", "columns", "id", "profile"):
                if getattr(settings, key) is not None:
                    raise InputError(f"{key} applies to a DataFrame, not to a list; remove it")
            return _of_objects(settings.objects or [])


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
