"""The `[personas]` table of a study."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from agentsim.errors import InputError, unknown
from agentsim.util import limits
from agentsim.util.settings import ONE_OR_SEVERAL, Settings
from agentsim.util.tables import TableFormat

_ROWS = ("codes", "columns", "where", "n", "id", "profile")
_FILES = (*TableFormat.model_fields, "path")
_KEYS = {
    "file": (*_FILES, *_ROWS),
    "objects": ("objects", *_ROWS),
    "nemotron": (*_FILES, *_ROWS, "dataset"),
    "census": (
        *_FILES,
        "codes",
        "columns",
        "where",
        "n",
        "quotas",
        "dataset",
        "tables",
        "weight",
        "dictionary",
    ),
    "wikidata": ("n", "where", "contact", "as_of", "sparql_endpoint", "wikipedia_api", "requests_per_minute"),
    "none": (),
}
_FOR_EVERY_SOURCE = ("source", "traits", "write", "writer", "words", "min_words")
_FIXED_RECIPES = ("skeleton", "minimal")
_WRITTEN_RECIPES = ("enriched", "narrative")
_ENRICHED_WORDS, _LEAST_ENRICHED_WORDS = 200, 40
_LEAST_SHARE_OF_WORDS = 0.6

Paths = Annotated[list[Path], ONE_OR_SEVERAL]
Address = Annotated[str, Field(pattern=r"^https?://")]


class Quota(Settings):
    """A stratum of a census, and how many personas to draw from it."""

    n: int = Field(ge=1)
    where: dict[str, JsonValue]


class PersonaSettings(TableFormat):
    source: Literal["file", "census", "wikidata", "nemotron", "none", "objects"]
    path: Paths | None = None
    dataset: str | None = None
    objects: Any = Field(None, exclude=True, repr=False)
    id: str | None = None
    profile: Annotated[list[str], ONE_OR_SEVERAL] | None = None
    columns: list[str] | None = None
    codes: dict[str, dict[str, str]] | None = None

    n: int | None = Field(None, ge=1, le=limits.PERSONAS)
    where: dict[str, JsonValue] | None = None
    quotas: list[Quota] | None = None
    weight: str | None = None
    tables: Paths | None = None
    dictionary: Path | None = None

    contact: str | None = Field(None, exclude=True)  # personal, so kept out of the run file
    as_of: date = date(2025, 1, 1)
    sparql_endpoint: Address = "https://query.wikidata.org/sparql"
    wikipedia_api: Address = "https://en.wikipedia.org/w/api.php"
    requests_per_minute: float = Field(180, gt=0)

    traits: Literal["big-five"] | None = None
    write: str | None = None
    writer: Any = Field(None, exclude=True)  # a condition holds it resolved
    words: int = Field(2_000, ge=20, le=100_000)
    min_words: int | None = Field(None, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _a_path_implies_a_file(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "source" not in data and "path" in data:
            return {**data, "source": "file"}
        return data

    @field_validator("traits", mode="before")
    @classmethod
    def _none_is_a_word_in_toml(cls, traits: Any) -> Any:
        return None if traits == "none" else traits

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        for key in sorted(self.model_fields_set - {*_KEYS[self.source], *_FOR_EVERY_SOURCE}):
            if key == "objects" or getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(f"{key} does not apply to source {self.source!r}; remove it")
        if (
            self.write
            and not self.write.endswith(".j2")
            and self.write not in _FIXED_RECIPES + _WRITTEN_RECIPES
        ):
            raise unknown("write", self.write, _FIXED_RECIPES + _WRITTEN_RECIPES)
        if self.write and self.source == "none":
            raise InputError("source 'none' has nobody to write about; remove write")
        if self.traits and self.source == "none":
            raise InputError("source 'none' has nobody to give traits to; remove traits")
        origins = [key for key in ("path", "dataset", "tables") if getattr(self, key)]
        if len(origins) > 1:
            raise InputError(f"{' and '.join(origins)} are both set; keep one")
        if self.source in ("file", "nemotron") and not origins:
            raise InputError(f"source {self.source!r} needs path; add it")
        if self.source == "wikidata" and self.n is None:
            raise InputError("source 'wikidata' needs n, the number of characters; add it")
        if self.source == "census":
            self._check_census()
        return self

    def _check_census(self) -> None:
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

    def paths(self, folder: Path) -> list[Path]:
        return [folder / path.expanduser() for path in self.path or []]

    @property
    def population(self) -> str | list[str] | None:
        """What a census draws from. Files count by name alone, so that they may be moved."""
        return self.dataset or [path.name for path in self.path or self.tables or []] or None

    @property
    def is_adult(self) -> bool:
        return self.source == "census" and self.population in (None, "adult", ["adult.data"], ["adult.test"])

    @property
    def needs_writer(self) -> bool:
        return self.write is not None and self.write not in _FIXED_RECIPES

    @property
    def target_words(self) -> int:
        return _ENRICHED_WORDS if self.write == "enriched" else self.words

    @property
    def least_words(self) -> int:
        usual = _LEAST_ENRICHED_WORDS if self.write == "enriched" else _LEAST_SHARE_OF_WORDS * self.words
        return self.min_words or round(usual)

    def origin(self) -> str:
        """Equal for conditions that start from the same personas, whatever they write."""
        return repr((self.model_dump(exclude={"traits", "write", "words", "min_words"}), id(self.objects)))

    def identity(self) -> dict[str, Any]:
        """What may not change once answers are stored. The personas are compared one by one."""
        is_census = self.source == "census"
        return {
            "source": "file" if self.source == "objects" else self.source,
            "where": self.where if is_census else None,
            "path": self.population if is_census else None,
            "traits": self.traits,
            "write": self.write,
            "words": self.target_words if self.needs_writer else None,
        }
