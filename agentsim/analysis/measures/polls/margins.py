"""A population's margins, such as its shares of women and men, and each respondent's place in them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.measures.groups import has_attribute, require_attribute
from agentsim.errors import InputError, listing
from agentsim.model.persona import sex_word
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.stats.survey import Margin
from agentsim.util.settings import within
from agentsim.util.tables import cell_text, column_name, read_table, typed_column
from agentsim.util.tables.cells import Value

_COLUMNS = {
    "attribute": ("attribute", "variable"),
    "value": ("value", "group", "category", "level"),
    "share": ("share", "count", "percent", "proportion", "target"),
}
_MOST_CATEGORIES = 500
_ROUNDED_SHARES = 0.021
_NUMBER = r"(-?\d+(?:\.\d+)?)"
# Each way to write a range, and whether a number lies in it.
_RANGES: dict[str, Callable[..., bool]] = {
    rf"{_NUMBER} ?(?:-|–|to) ?{_NUMBER}": lambda number, low, high: low <= number <= high,
    rf"{_NUMBER} to under {_NUMBER}": lambda number, low, high: low <= number < high,
    rf"{_NUMBER} ?(?:\+|(?:and|or) (?:over|older|more))": lambda number, low: number >= low,
    rf"(?:under |< ?){_NUMBER}": lambda number, high: number < high,
    _NUMBER: lambda number, same: number == same,
}


@dataclass(frozen=True)
class Target:
    """The population's share of each value of one attribute."""

    attribute: str
    values: list[str]
    shares: Floats

    @classmethod
    def of(cls, attribute: str, amounts: Mapping[str, float]) -> Self:
        """From shares, percentages or counts."""
        sizes = np.array(list(amounts.values()), dtype=float)
        if (sizes < 0).any() or not sizes.any():
            raise InputError(f"the margin of {attribute} needs shares that are not negative, and not all 0")
        if sizes.max() < 1 and abs(sizes.sum() - 1) > _ROUNDED_SHARES:
            raise InputError(f"the shares of {attribute} add up to {sizes.sum():g}; make them add up to 1")
        return cls(attribute, list(amounts), sizes / sizes.sum())

    def margin(self, part: Responses, has_answered: NDArray[np.bool_]) -> Margin:
        """Every respondent must have one of the values, and every value a respondent who has answered."""
        name = column_name(self.attribute)
        if name == "gender" and not has_attribute(part, name):
            name = "sex"  # as personas keep it
        require_attribute(part, name, "for its margin")
        if blank := [persona.id for persona in part.personas if name not in persona.attributes]:
            raise InputError(
                f"{name} is blank for {listing(blank)}, so they cannot be raked; fill it in, or drop them"
            )
        given = [persona.attributes[name] for persona in part.personas]
        fitting = {value: self._places_of(value, name) for value in dict.fromkeys(given)}
        if stray := [value for value, places in fitting.items() if not places]:
            raise InputError(
                f"the margin of {name} has no share for {listing(stray)}, but only for "
                f"{listing(self.values, 10)}; give each value a share, or 0 to leave it out"
            )
        for value, places in fitting.items():
            if len(places) > 1:
                both = " and ".join(self.values[place] for place in places)
                raise InputError(f"{name} = {value} falls under {both} in its margin; keep them apart")
        categories = np.array([fitting[value][0] for value in given], dtype=np.intp)
        is_empty = (self.shares > 0) & (
            np.bincount(categories[has_answered], minlength=len(self.values)) == 0
        )
        if is_empty.any():
            raise InputError(
                f"the margin of {name} has no personas with answers for "
                f"{listing(np.array(self.values)[is_empty])}; ask some, or join that value to another"
            )
        return Margin(categories, self.shares)

    def _places_of(self, given: Value, name: str) -> list[int]:
        values = [sex_word(value) for value in self.values] if name == "sex" else self.values
        return [place for place, value in enumerate(values) if _is_of(given, value)]


def _is_of(given: Value, value: str) -> bool:
    words = " ".join(value.casefold().split())
    if isinstance(given, int | float):
        for pattern, holds in _RANGES.items():
            if found := re.fullmatch(pattern, words):
                return holds(given, *map(float, found.groups()))
    return " ".join(cell_text(given).casefold().split()) == words


def targets_of(margins: Mapping[str, Mapping[str, float]] | Path) -> list[Target]:
    """From a mapping of attribute to value to share, or a table with those three columns."""
    if isinstance(margins, Path):
        with within(margins):
            margins = _read(margins)
    if not margins or sum(map(len, margins.values())) > _MOST_CATEGORIES:
        raise InputError(f"margins must hold from 1 to {_MOST_CATEGORIES} shares in all")
    return [Target.of(attribute, amounts) for attribute, amounts in margins.items()]


def _read(path: Path) -> dict[str, dict[str, float]]:
    table = read_table(path, {name for names in _COLUMNS.values() for name in names})
    lines, columns = table.by_column(_MOST_CATEGORIES)
    found = [next((columns[name] for name in names if name in columns), None) for names in _COLUMNS.values()]
    attributes, values, cells = found
    if attributes is None or values is None or cells is None:
        raise InputError("a table of margins needs the columns attribute, value and share (or count)")
    bare = [cell.removesuffix("%").strip() for cell in cells]
    amounts = typed_column("share", bare, table.decimals)
    margins: dict[str, dict[str, float]] = {}
    attribute = ""
    for line, named, value, cell, amount in zip(lines, attributes, values, bare, amounts, strict=True):
        attribute = column_name(named) or attribute  # merged cells name it once
        if not isinstance(amount, int | float):
            # One cell that is no number makes text of the whole column.
            amount = typed_column("share", [cell], ".")[0]
        if not attribute or not value or not isinstance(amount, int | float):
            raise InputError(f"line {line} needs an attribute, a value, and a number for its share")
        if value in margins.setdefault(attribute, {}):
            raise InputError(f"line {line} gives {attribute} = {value} a second share; remove one")
        margins[attribute][value] = amount
    if any(isinstance(amount, str) for amount in amounts):
        raise InputError("the shares have both decimal points and decimal commas; use one")
    return margins
