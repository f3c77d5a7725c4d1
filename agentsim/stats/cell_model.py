"""Least squares on categories, with errors clustered by respondent. statsmodels does the fitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from agentsim.errors import InputError, check_known
from agentsim.stats.inference import Floats

ESTIMATES = ["estimate", "se", "low", "high", "p", "clusters"]
_MOST_LEVELS, _MOST_CELLS = 200, 2_000
_ROUNDING = 1e-9

# A level of each attribute of a term, by its place among that attribute's levels.
Cell = tuple[int, ...]
Term = tuple[str, ...]


@dataclass(frozen=True)
class Observations:
    """The rows that count. `places` holds each row's level of each attribute, as a place in `levels`."""

    outcome: Floats
    weights: Floats
    clusters: NDArray[np.intp]
    levels: dict[str, list[Any]]
    places: dict[str, NDArray[np.intp]]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        outcome: str,
        attributes: Sequence[str],
        cluster: str | None,
        weights: str | None,
    ) -> Self:
        """Without the rows that lack the outcome or a level, or whose weight is 0."""
        names = list(dict.fromkeys([attributes] if isinstance(attributes, str) else attributes))
        _check_columns(table, outcome, names, [name for name in (cluster, weights) if name is not None])
        table = table.dropna(subset=[outcome, *names])
        if weights is not None:
            given = _numbers(table, weights)
            if (given < 0).any():
                raise InputError(f"the weights in {weights!r} include negative ones; make each 0 or more")
            table = table[given > 0]
        clusters = np.arange(len(table)) if cluster is None else pd.factorize(table[cluster])[0]
        if (clusters < 0).any():
            raise InputError(f"{cluster!r} is blank in some rows; say for each whose answer it is")
        if clusters.max(initial=0) < 1:
            raise InputError(f"errors need answers to {outcome!r} from two or more clusters; add some")
        levels = {name: _levels(table, name) for name in names}
        places = {
            name: pd.Index(own, dtype=object).get_indexer(table[name].astype(object))
            for name, own in levels.items()
        }
        row_weights = np.ones(len(table)) if weights is None else _numbers(table, weights)
        return cls(_numbers(table, outcome), row_weights / row_weights.mean(), clusters, levels, places)


def _check_columns(table: pd.DataFrame, outcome: str, attributes: list[str], others: list[str]) -> None:
    if not isinstance(table, pd.DataFrame):
        raise InputError("the table must be a pandas DataFrame, with a row for each profile shown")
    if not attributes or outcome in attributes:
        raise InputError("name one or more attributes, and not the outcome among them")
    for name in (outcome, *attributes, *others):
        if not isinstance(name, str | int):
            raise InputError("give the outcome, attributes, cluster and weights as names of columns")
        check_known("column", [name], list(table.columns))
        if list(table.columns).count(name) > 1:
            raise InputError(f"several columns are named {name!r}; rename or drop one")


def _numbers(table: pd.DataFrame, name: str) -> Floats:
    numbers = pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (is_bad := ~np.isfinite(numbers)).any():
        raise InputError(
            f"{name!r} holds {str(table[name][is_bad].iloc[0])!r}, which is no number; correct it"
        )
    return numbers


def _levels(table: pd.DataFrame, name: str) -> list[Any]:
    """Those that occur: in a categorical's own order, or else sorted."""
    column = table[name]
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.remove_unused_categories().cat.categories.tolist()
    else:
        levels = sorted(column.drop_duplicates().tolist(), key=lambda level: (isinstance(level, str), level))
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"{name!r} has {len(levels):,} levels; group them into {_MOST_LEVELS} or fewer")
    return list(levels)


class CellModel:
    """The outcome as a sum of terms. A term has a coefficient for each combination of levels that occurs."""

    def __init__(self, data: Observations, terms: Sequence[Term]) -> None:
        self._clusters = data.clusters
        self._columns: dict[Term, dict[Cell, int]] = {}
        marked, count = [], 0
        for term in terms:
            sizes = [len(data.levels[name]) for name in term]
            cells, rows = np.unique(
                np.ravel_multi_index([data.places[name] for name in term], sizes), return_inverse=True
            )
            found = np.column_stack(np.unravel_index(cells, sizes)).tolist()
            self._columns[term] = {tuple(cell): count + place for place, cell in enumerate(found)}
            marked.append(count + rows)
            count += len(cells)
        if count > _MOST_CELLS:
            raise InputError(f"the model would have {count:,} cells; use fewer attributes or levels")
        self._design = np.zeros((len(data.outcome), count), dtype=bool)
        np.put_along_axis(self._design, np.column_stack(marked), True, axis=1)
        kept, self._undetermined = _independent_columns(self._design.astype(float))
        self._coefficients, self._covariance = np.zeros(count), np.zeros((count, count))
        self._coefficients[kept], self._covariance[np.ix_(kept, kept)] = _fit(data, self._design[:, kept])

    def cells(self, term: Term) -> list[Cell]:
        return list(self._columns[term])

    def contrast(self, term: Term, sides: Sequence[tuple[float, Sequence[Cell]]]) -> dict[str, float]:
        """The sum of each side's sign times the mean of its cells, with a 95% interval.

        `clusters` counts those on the thinnest side, which set the degrees of freedom.
        """
        if not all(cells for _, cells in sides):
            return dict.fromkeys(ESTIMATES, np.nan)
        factors, counts = np.zeros(len(self._coefficients)), []
        for sign, cells in sides:
            columns = [self._columns[term][cell] for cell in cells]
            factors[columns] += sign / len(cells)
            counts.append(len(np.unique(self._clusters[self._design[:, columns].any(axis=1)])))
        if np.abs(factors @ self._undetermined).max(initial=0) > np.sqrt(_ROUNDING):
            return dict.fromkeys(ESTIMATES, np.nan)
        estimate, clusters = float(factors @ self._coefficients), min(counts)
        # One cluster shows nothing of how clusters differ.
        se = float(np.sqrt(np.maximum(factors @ self._covariance @ factors, 0))) if clusters > 1 else np.nan
        margin = stdtrit(clusters - 1, 0.975) * se
        # Where everyone answers alike, the estimate and its error are both rounding.
        t = 0 if abs(estimate) < _ROUNDING else abs(estimate) / np.maximum(se, _ROUNDING)
        values = estimate, se, estimate - margin, estimate + margin, 2 * stdtr(clusters - 1, -t), clusters
        return dict(zip(ESTIMATES, values, strict=True))


def _independent_columns(design: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Columns that span the rest, and the changes of the coefficients that no data could show."""
    from scipy.linalg import qr

    products = design.T @ design
    sizes, directions = np.linalg.eigh(products)
    is_null = sizes < _ROUNDING * sizes[-1]
    return np.sort(qr(products, mode="r", pivoting=True)[1][: (~is_null).sum()]), directions[:, is_null]


def _fit(data: Observations, design: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    from statsmodels.regression.linear_model import WLS

    model = WLS(data.outcome, design.astype(float), data.weights, hasconst=True)
    if len(design) == design.shape[1]:  # a perfect fit, with nothing left to show its error
        return model.fit().params, np.full(design.shape, np.nan)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": data.clusters})
    return fit.params, fit.cov_params()
