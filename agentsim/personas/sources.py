"""From a `[personas]` table to the personas."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from agentsim import limits
from agentsim.errors import InputError
from agentsim.personas.census import census
from agentsim.personas.persona import Persona
from agentsim.personas.rows import KNOWN_COLUMNS, personas_of_table
from agentsim.personas.settings import PersonaSettings
from agentsim.settings import within
from agentsim.tables import read_table, table_of_frame


def load_personas(settings: PersonaSettings, seed: int, folder: Path) -> list[Persona]:
    """The personas with their given profiles. Paths count from `folder`."""
    with within(settings.path or "personas"):
        personas = _of_source(settings, seed, folder)
        name, count = Counter(persona.id for persona in personas).most_common(1)[0]
        if count > 1:
            raise InputError(f"the id {name!r} appears {count} times; give each persona its own")
    return personas


def _of_source(settings: PersonaSettings, seed: int, folder: Path) -> list[Persona]:
    match settings.source:
        case "none":
            return [Persona("none")]
        case "census":
            return census(settings, seed)
        case "file":
            assert settings.path
            table = read_table(folder / settings.path.expanduser(), KNOWN_COLUMNS, settings)
            return personas_of_table(table, settings, seed)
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
            raise InputError(
                f"entry {number} is a {type(given).__name__}; give a Persona or a text"
            )
        if not given.profile and not given.attributes:
            raise InputError(f"{given.id!r} has no profile and no attributes; give it one of them")
        personas.append(given)
    if not 1 <= len(personas) <= limits.PERSONAS:
        raise InputError(f"give 1 to {limits.PERSONAS:,} personas, not {len(personas):,}")
    return personas
