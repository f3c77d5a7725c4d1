"""NVIDIA's Nemotron-Personas (CC BY 4.0), from local files or from Hugging Face."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import model_validator

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.personas.rows import KNOWN_COLUMNS, personas_of_table
from agentsim.personas.settings import Loading
from agentsim.personas.table_settings import InFiles, RowSettings, with_details
from agentsim.util.hub import snapshot
from agentsim.util.tables import Table, read_tables
from agentsim.util.tables.grid import Row

# The default profile has those of these that the data has.
_PROFILE = (
    *("persona", "age", "sex", "marital_status", "education_level", "occupation"),
    *("cultural_background", "professional_persona", "skills_and_expertise"),
    *("hobbies_and_interests", "career_goals_and_ambitions"),
)
_CODED = ("marital_status", "education_level", "occupation", "bachelors_field")


class NemotronSettings(InFiles, RowSettings):
    source: str = "nemotron"
    dataset: str | None = None

    is_invented = True

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.path and self.dataset:
            raise InputError("path and dataset are both set; keep one")
        if not self.path and not self.dataset:
            raise InputError("source 'nemotron' needs path; add it")
        return self

    def load(self, loading: Loading) -> list[Persona]:
        paths = self.paths(loading.folder)
        if self.dataset:
            shards = "data/train-*.parquet"
            paths = sorted(snapshot(self.dataset, [shards], _has_every_shard, "dataset").glob(shards))
        table = read_tables(paths, KNOWN_COLUMNS, self)
        profile = self.profile or [name for name in _PROFILE if name in table.columns]
        return personas_of_table(_in_words(table), self.unchecked(profile=profile), loading)

    def description(self) -> str:
        origin = self.dataset or ", ".join(self.file_names())
        return with_details(f"NVIDIA's synthetic Nemotron-Personas (CC BY 4.0) ({origin})", where=self.where)

    def notices(self) -> list[str]:
        return ["Nemotron-Personas are synthetic, by NVIDIA, under CC BY 4.0: credit them when you publish."]


def _has_every_shard(folder: Path) -> bool:
    """Shards are named like train-00000-of-00002."""
    shards = list(folder.glob("data/train-*.parquet"))
    total = shards[0].stem.rpartition("-of-")[2] if shards else ""
    return bool(shards) and (not total.isdigit() or int(total) == len(shards))


def _in_words(table: Table) -> Table:
    lists = [place for place, name in enumerate(table.columns) if name.endswith("_list")]
    coded = [place for place, name in enumerate(table.columns) if name in _CODED]

    def rows() -> Iterator[Row]:
        for line, cells in table.rows:
            for place in lists:
                cells[place] = _listed(cells[place])
            for place in coded:
                cells[place] = cells[place].replace("_", " ")
            yield line, cells

    return replace(table, rows=rows())


def _listed(cell: str) -> str:
    """The list columns hold Python literals, not JSON."""
    try:
        entries = ast.literal_eval(cell)
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return cell
    return ", ".join(map(str, entries)) if isinstance(entries, list) else cell
