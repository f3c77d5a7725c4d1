"""Drawing people from a chain of frequency tables.

Each table has a `weight` and some attributes. Those that earlier tables gave are its conditions,
and it gives the rest. So marginal tables are independent, and cross tables tie attributes together.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentsim.errors import InputError
from agentsim.personas.rows import decoded
from agentsim.personas.where import rules_of, span
from agentsim.util.settings import within
from agentsim.util.tables import TableFormat, read_table, typed_column

Floats = NDArray[np.float64]

WEIGHT_COLUMNS = ("weight", "count", "share", "percent", "frequency", "n")
_MOST_CELLS = 50_000_000
_MOST_ATTRIBUTES = 50  # einsum has 52 letters
_OLDEST = 120


@dataclass(frozen=True)
class _Link:
    """One table as the chances of `gives`, for each combination of `given`."""

    name: str
    given: list[str]
    gives: list[str]
    chances: Floats


class Frequencies:
    def __init__(
        self, paths: Sequence[Path], options: TableFormat, codes: Mapping[str, Mapping[str, str]]
    ) -> None:
        self.values: dict[str, list[str]] = {}
        self._links: list[_Link] = []
        for path in paths:
            with within(path.name):
                self._links.append(self._link(path, options, codes))

    def _link(self, path: Path, options: TableFormat, codes: Mapping[str, Mapping[str, str]]) -> _Link:
        table = read_table(path, (*WEIGHT_COLUMNS, "age", "sex", *self.values), options)
        table = decoded(table, {name: book for name, book in codes.items() if name in table.columns})
        lines, cells = table.by_column(1_000_000)
        weight = next((name for name in WEIGHT_COLUMNS if name in cells), None)
        if weight is None:
            raise InputError("there is no column 'weight'; give each combination a row and a weight")
        weights = weights_of(weight, cells.pop(weight), lines, table.decimals)
        if not weights.any():
            raise InputError(f"every {weight} is 0; give some rows a weight")
        given = [name for name in cells if name in self.values]
        gives = [name for name in cells if name not in self.values]
        if not gives:
            raise InputError("earlier tables give all its attributes; put it before them, or drop it")
        for name in gives:
            if total := next((c for c in cells[name] if c.lower() in ("total", "all", "sum")), None):
                raise InputError(f"the {name} {total!r} is a total, not a group; delete those rows")
            own = (value for cell in dict.fromkeys(cells[name]) for value in _spread(name, cell))
            self.values[name] = list(dict.fromkeys(own))

        axes = given + gives
        counts = np.zeros(self._shape(axes))
        places = {name: {cell: self._places(name, cell) for cell in set(cells[name])} for name in axes}
        for row, amount in enumerate(weights):
            where = [places[name][cells[name][row]] for name in axes]
            counts[np.ix_(*where)] += amount / math.prod(map(len, where[len(given) :]))
        totals = counts.sum(axis=tuple(range(len(given), len(axes))), keepdims=True)
        return _Link(path.name, given, gives, counts / np.where(totals > 0, totals, 1))

    def _shape(self, axes: Sequence[str]) -> tuple[int, ...]:
        shape = tuple(len(self.values[name]) for name in axes)
        if math.prod(shape) > _MOST_CELLS or len(self.values) > _MOST_ATTRIBUTES:
            raise InputError("the tables cross too many attributes; use microdata, or fewer of them")
        return shape

    def _places(self, name: str, cell: str) -> list[int]:
        values = self.values[name]
        if name == "age" and (years := span(cell)):
            return [p for p, age in enumerate(values) if age.isdigit() and years[0] <= int(age) <= years[1]]
        places = [place for place, value in enumerate(values) if value == cell]
        places = places or [p for p, value in enumerate(values) if value.casefold() == cell.casefold()]
        if not places:
            raise InputError(f"no earlier table has the {name} {cell!r}; spell it alike in each")
        return places

    def draw(self, where: Mapping[str, Any], uniforms: Floats) -> dict[str, list[str]]:
        """A person for each row of `uniforms` (people, tables), exactly conditioned on `where`."""
        allowed = {name: np.ones(len(values)) for name, values in self.values.items()}
        for rule in rules_of(where, self.values):
            allowed[rule.column] *= [rule.allows(value) for value in self.values[rule.column]]
            rule.check_words()
        drawn: dict[str, NDArray[np.intp]] = {}
        for step, (link, axes, weights) in enumerate(self._conditioned(allowed)):
            known = axes[: len(axes) - len(link.gives)]
            rows = weights.reshape(math.prod(self._shape(known)), -1)
            row_of = np.zeros(len(uniforms), dtype=np.intp)
            if known:
                row_of += np.ravel_multi_index([drawn[name] for name in known], self._shape(known))
            picks = np.empty_like(row_of)
            order = np.argsort(row_of)
            for people in np.split(order, np.flatnonzero(np.diff(row_of[order])) + 1):
                if not rows[row_of[people[0]]].any():
                    raise InputError("nobody meets the conditions in where; loosen them")
                picks[people] = pick(rows[row_of[people[0]]], uniforms[people, step])
            drawn |= zip(link.gives, np.unravel_index(picks, self._shape(link.gives)), strict=True)
        return {name: [self.values[name][place] for place in drawn[name]] for name in drawn}

    def _conditioned(self, allowed: dict[str, Floats]) -> list[tuple[_Link, list[str], Floats]]:
        """Each table times the chance that the later ones go on to meet the conditions."""
        number = {name: place for place, name in enumerate(self.values)}
        steps = []
        later: list[str] = []
        chance: Floats = np.array(1.0)
        for link in reversed(self._links):
            known = list(dict.fromkeys(link.given + [name for name in later if name not in link.gives]))
            axes = known + link.gives
            self._shape(axes)
            terms = [(link.chances, link.given + link.gives), (chance, later)]
            terms += [(allowed[name], [name]) for name in link.gives]
            operands: list[Any] = [
                part for array, names in terms for part in (array, [number[n] for n in names])
            ]
            weights = np.einsum(*operands, [number[name] for name in axes])
            steps.append((link, axes, weights))
            if later or not all(allowed[name].all() for name in link.gives):
                later, chance = known, weights.sum(axis=tuple(range(len(known), len(axes))))
        return steps[::-1]

    def check_covers_everyone(self) -> None:
        """A group that a later table leaves out would vanish, or have nothing to draw from."""
        number = {name: place for place, name in enumerate(self.values)}
        for step, link in enumerate(self._links):
            if not link.given:
                continue
            earlier: list[Any] = [
                part
                for before in self._links[:step]
                for part in (before.chances, [number[name] for name in before.given + before.gives])
            ]
            occurs = np.einsum(*earlier, [number[name] for name in link.given], optimize=True) > 0
            has_rows = link.chances.reshape(*occurs.shape, -1).any(axis=-1)
            for places in np.argwhere(occurs & ~has_rows):
                pairs = zip(link.given, places, strict=True)
                group = " and ".join(f"{name} {self.values[name][place]!r}" for name, place in pairs)
                raise InputError(f"{link.name} has no rows for {group}; add them")

    def __len__(self) -> int:
        return len(self._links)


def _spread(name: str, cell: str) -> list[str]:
    """A band of ages as its years, since norms and curves need years."""
    years = span(cell) if name == "age" else None
    if years is None:
        return [cell]
    if not 0 <= years[0] <= years[1] <= _OLDEST:
        raise InputError(f"the age band {cell!r} needs both ends, up to {_OLDEST}, as in '65-90'")
    return [str(year) for year in range(int(years[0]), int(years[1]) + 1)]


def weights_of(name: str, cells: Sequence[str], lines: Sequence[int], decimals: str) -> Floats:
    if all(map(str.isdecimal, cells)):
        return np.array(cells, dtype=float)
    cells = [cell.removesuffix("%").strip() for cell in cells]
    if any(re.fullmatch(r"\d+,\d\d?", cell) for cell in cells):
        decimals = ","  # a weight is no list of options
    weights = typed_column(name, cells, decimals)
    for line, cell, weight in zip(lines, cells, weights, strict=True):
        if isinstance(weight, str):
            (weight,) = typed_column(name, [cell], decimals[0])
        if not isinstance(weight, int | float) or weight < 0:
            raise InputError(f"line {line} has the {name} {cell!r}; give a number, 0 or more")
    if any(isinstance(weight, str) for weight in weights):
        raise InputError(f"the column {name!r} mixes decimal points and commas; use one of them")
    return np.array(weights, dtype=float)


def pick(weights: Floats, uniforms: Floats) -> NDArray[np.intp]:
    """For each uniform number, a place drawn in proportion to `weights`."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative / cumulative[-1], uniforms, side="right")
