"""The words that explain each analysis, table, column, figure and term, from `guide.toml` and `guides/`."""

import inspect
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from agentsim.analysis import Analysis
from agentsim.analysis.registry import BUILT_IN
from agentsim.util.settings import Settings, read_toml


class Guide(Settings):
    """`label` is its name in the contents, and `title` its heading, in place of the analysis's question.

    `columns` may name a column alone, or as `TABLE.COLUMN`. `*` is any other column or figure. A source is
    a citation, or the key of one that several analyses share.
    """

    label: str = ""
    title: str = ""
    is_a_check: bool = True  # one that random answers would pass stays off the scorecard
    is_slow: bool = False  # in a long report, it gets a process of its own
    about: str = ""
    sources: list[str] = Field(default_factory=list)
    figures: dict[str, str] = Field(default_factory=dict)
    tables: dict[str, str] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    terms: dict[str, str] = Field(default_factory=dict)  # beside those that all analyses share

    def citations(self) -> list[str]:
        return [_book()["sources"].get(source, source) for source in self.sources]

    def caption(self, figure: str) -> str:
        return self.figures.get(figure) or self.figures.get("*", "{name}.").replace("{name}", figure)

    def meaning(self, table: str, column: str) -> str | None:
        known = {**_book()["columns"], **self.columns}
        if own := known.get(f"{table}.{column}") or known.get(column) or known.get(f"{table}.*"):
            return str(own)
        for pattern, meaning in _book()["derived_columns"].items():
            if found := re.fullmatch(pattern, column):
                return str(meaning).format(found[1].replace("_", " "))
        return None


@cache
def _book() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("guide.toml"))


@cache
def _built_in_guide(name: str) -> Guide:
    return Guide(**read_toml(Path(__file__).with_name("guides") / f"{name}.toml"))


def guide_to(analysis: Analysis) -> Guide:
    """A plug-in explains itself in its docstring."""
    if analysis.name in BUILT_IN:
        return _built_in_guide(analysis.name)
    return Guide(about=" ".join((inspect.getdoc(analysis.function) or "").split()))


def guide_to_conditions() -> Guide:
    return Guide(**_book()["conditions"])


def terms_in(texts: Iterable[str], guide: Guide) -> list[tuple[str, str]]:
    """The technical terms that the texts use, each with its meaning."""
    text = " ".join(texts)
    return [
        (term, meaning)
        for term, meaning in (_book()["terms"] | guide.terms).items()
        if re.search(rf"(?<![\w-]){re.escape(term)}(s?\b)(?!-)", text, re.IGNORECASE if term.islower() else 0)
    ]
