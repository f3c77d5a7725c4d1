"""Census skeletons: people drawn by weight, from frequency tables or from microdata.

Each stratum has its own stream of random numbers, so a larger n keeps those already drawn.
"""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from agentsim.errors import InputError, unknown
from agentsim.model.persona import Persona
from agentsim.personas.acs import Acs, is_acs
from agentsim.personas.adult import ADULT, adult_table
from agentsim.personas.frequencies import WEIGHT_COLUMNS, Frequencies, pick, weights_of
from agentsim.personas.microdata import Columns, Microdata, TableMicrodata
from agentsim.personas.rows import KNOWN_COLUMNS, attributes_of, decoded, existing, kept
from agentsim.personas.settings import Loading
from agentsim.personas.survey_weights import survey_weights
from agentsim.personas.table_settings import InFiles, Paths, TableSettings, with_details
from agentsim.personas.where import rules_of
from agentsim.util import limits
from agentsim.util.seeds import digest, uniforms
from agentsim.util.settings import Settings, within
from agentsim.util.tables import column_name, read_tables

log = logging.getLogger(__name__)

BUILT_IN = Path(__file__).parent / "us_workforce_1994"
_WEIGHT_NAMES = ("weight", "weights", "wt", "wgt", "fnlwgt", "pwgtp", "perwt", "count")
_ROW_IDS = ("id", "uuid", "serialno", "serial")


class Quota(Settings):
    """A stratum of a census, and how many personas to draw from it."""

    n: int = Field(ge=1)
    where: dict[str, JsonValue]


class CensusSettings(InFiles, TableSettings):
    source: str = "census"
    dataset: str | None = None
    tables: Paths | None = None
    quotas: list[Quota] | None = None
    weight: str | None = None
    dictionary: Path | None = None

    @model_validator(mode="after")
    def _says_whom_to_draw(self) -> Self:
        origins = [key for key in ("path", "dataset", "tables") if getattr(self, key)]
        if len(origins) > 1:
            raise InputError(f"{' and '.join(origins)} are both set; keep one")
        if self.dataset not in (None, "adult"):
            raise unknown("dataset", self.dataset, ["adult"])
        if self.weight and not (self.path or self.dataset):
            raise InputError("weight names a column of microdata; add path, or remove weight")
        in_quotas = sum(quota.n for quota in self.quotas or [])
        if not in_quotas and self.n is None:
            raise InputError("source 'census' needs n, the number of personas; add it")
        if in_quotas and self.n not in (None, in_quotas):
            raise InputError(f"the quotas add up to {in_quotas}, but n is {self.n}; remove n")
        if in_quotas > limits.PERSONAS:
            raise InputError(f"the quotas exceed the limit of {limits.PERSONAS:,} personas")
        return self

    @property
    def population(self) -> str | list[str] | None:
        """What it draws from."""
        return self.dataset or self.file_names() or [path.name for path in self.tables or []] or None

    @property
    def is_adult(self) -> bool:
        return self.population in (None, "adult", ["adult.data"], ["adult.test"])

    def load(self, loading: Loading) -> list[Persona]:
        return census(self, loading.seed, loading.folder)

    def weights_among(self, columns: Mapping[str, Collection[object]], folder: Path) -> list[str]:
        """The weight that they were drawn by is no attribute, but the data may have others beside it."""
        if self.weight == "" or self.columns is not None:
            return []
        if self.tables:
            return [name for name in columns if name in WEIGHT_COLUMNS]
        return survey_weights(columns)

    def description(self) -> str:
        origin = "from the US workforce of 1994 (UCI Adult, doi:10.24432/C5XW20)"
        if not self.is_adult:
            origin = f"({', '.join(self.population or [])})"
        quotas = self.stored().get("quotas")
        return with_details(f"Census skeletons drawn by weight {origin}", where=self.where, quotas=quotas)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"where": self.where, "path": self.population}

    def notices(self) -> list[str]:
        return ["The census describes the US workforce of 1994 (UCI Adult)."] if self.is_adult else []


class Stratum(NamedTuple):
    """`tag` begins each id. It differs between populations, so that strangers are never paired."""

    n: int
    where: dict[str, Any]
    tag: str


def census(settings: CensusSettings, seed: int, folder: Path) -> list[Persona]:
    strata = _strata(settings, seed)
    if settings.path or settings.dataset:
        drawn, decimals = _from_microdata(settings, strata, seed, folder)
    else:
        drawn, decimals = list(_from_tables(settings, strata, seed, folder)), "."
    cells = {name: [cell for part in drawn for cell in part[name]] for name in drawn[0]}
    profiles = cells.pop("profile", None)
    ids = [f"{stratum.tag}-{number}" for stratum in strata for number in range(1, stratum.n + 1)]
    attributes = attributes_of(cells, decimals)
    return [
        Persona(name, profiles[row] if profiles else None, next(attributes, {}))
        for row, name in enumerate(ids)
    ]


def _strata(settings: CensusSettings, seed: int) -> list[Stratum]:
    common = settings.where or {}
    twice = [name for quota in settings.quotas or [] for name in quota.where if name in common]
    if twice:
        raise InputError(f"{twice[0]} is set both in where and in a quota; keep one")
    sizes = [(quota.n, common | quota.where) for quota in settings.quotas or []]
    strata = [
        Stratum(n, where, "c" + digest(seed, settings.population, where).hex()[:5])
        for n, where in sizes or [(settings.n or 0, common)]
    ]
    if len({stratum.tag for stratum in strata}) < len(strata):
        raise InputError("two quotas have the same where; merge them")
    return strata


def _from_tables(
    settings: CensusSettings, strata: list[Stratum], seed: int, folder: Path
) -> Iterator[Columns]:
    paths = [folder / path.expanduser() for path in settings.tables or []] or sorted(BUILT_IN.glob("*.csv"))
    tables = Frequencies(paths, settings, settings.codes or {})
    if settings.tables:
        tables.check_covers_everyone()
    names = kept(list(tables.values), settings)
    for stratum in strata:
        numbers = uniforms(stratum.n * len(tables), "census", seed, stratum.tag)
        cells = tables.draw(stratum.where, numbers.reshape(stratum.n, -1))
        yield {name: cells[name] for name in names}


def _open(settings: CensusSettings, folder: Path) -> tuple[Microdata, str | None]:
    """The microdata, and its weight column."""
    paths = settings.paths(folder)
    named = column_name(settings.weight) if settings.weight else None
    # Known data keeps its weights, under either name, unless they are switched off.
    usual = "weight" if settings.weight is None or named in _WEIGHT_NAMES else named
    if not paths or paths[0].name in ("adult.data", "adult.test"):
        source = paths[0] if paths else ADULT.fetch()
        return TableMicrodata(lambda: adult_table(source)), usual
    if is_acs(paths):
        return Acs(paths, settings.dictionary and folder / settings.dictionary.expanduser()), usual
    known = (*KNOWN_COLUMNS, *_WEIGHT_NAMES, named or "")
    data = TableMicrodata(lambda: decoded(read_tables(paths, known, settings), settings.codes or {}))
    if settings.weight is None:
        weights = [name for name in data.columns if name in _WEIGHT_NAMES]
        if weights:
            raise InputError(
                f'set weight = "{weights[0]}" to draw by that column, or weight = "" if it is no weight'
            )
    return data, named


def _from_microdata(
    settings: CensusSettings, strata: list[Stratum], seed: int, folder: Path
) -> tuple[list[Columns], str]:
    data, weight = _open(settings, folder)
    weight = weight and existing(weight, data.columns)
    wheres = [stratum.where for stratum in strata]
    if isinstance(data, Acs) and not all("age" in map(column_name, where) for where in wheres):
        log.warning("The ACS covers children too. Only adults are drawn, unless where names an age.")
        wheres = [where if "age" in map(column_name, where) else where | {"age": "18+"} for where in wheres]
    rules = [rules_of(where, data.columns) for where in wheres]

    needed = {rule.column for own in rules for rule in own} | ({weight} if weight else set())
    weights, eligible = [], []
    for lines, cells in data.scan(sorted(needed)):
        weights.append(
            weights_of(weight, cells[weight], lines, data.decimals) if weight else np.ones(len(lines))
        )
        eligible.append(np.ones((len(strata), len(lines)), dtype=bool))
        for allowed, own in zip(eligible[-1], rules, strict=True):
            for rule in own:
                allowed &= np.array(list(map(rule.allows, cells[rule.column])))
    if not weights:
        raise InputError("there are no rows under the header; add some")

    picks: list[Sequence[int]] = []
    for stratum, own, allowed in zip(strata, rules, np.hstack(eligible), strict=True):
        with within("where"):
            for rule in own:
                rule.check_words()
        chances = np.concatenate(weights) * allowed
        if not chances.any():
            raise InputError(f"no row with a weight above 0 meets {stratum.where}; loosen that")
        picks.append(pick(chances, uniforms(stratum.n, "census", seed, stratum.tag)).tolist())
    rows, places = np.unique(np.concatenate(picks), return_inverse=True)
    is_known = isinstance(data, Acs) or settings.is_adult
    skipped = (*_ROW_IDS, weight, "weight" if is_known else None)
    cells = data.take(kept([name for name in data.columns if name not in skipped], settings), rows)
    return [{name: [column[place] for place in places] for name, column in cells.items()}], data.decimals
