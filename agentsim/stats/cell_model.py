"""Least squares on categories, with errors clustered by respondent. statsmodels does the fitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from agentsim.errors import InputError, check_known
from agentsim.stats.clustered import ClusteredFit
from agentsim.stats.inference import Floats, ratio

ESTIMATES = ["estimate", "se", "low", "high", "p", "df", "clusters"]
_MOST_LEVELS, _MOST_CELLS = 200, 2_000
_ROUNDING = 1e-9

# A level of each attribute of a term, by its place among that attribute's levels.
Cell = tuple[int, ...]
Term = tuple[str, ...]


@dataclass(frozen=True)
class Influence:
    """Each cluster's part in the error of an estimate. It shows how the errors of several go together."""

    clusters: NDArray[Any]
    parts: Floats


@dataclass(frozen=True)
class Observations:
    """The rows that count. `places` holds each row's level of each attribute, as a place in `levels`."""

    outcome: Floats
    weights: Floats
    clusters: NDArray[np.intp]
    cluster_names: NDArray[Any]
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
            table = table if given.all() else table[given > 0]
        clusters, named = pd.factorize(np.arange(len(table)) if cluster is None else table[cluster])
        if (clusters < 0).any():
            raise InputError(f"{cluster!r} is blank in some rows; say for each whose answer it is")
        if clusters.max(initial=0) < 1:
            raise InputError(f"errors need answers to {outcome!r} from two or more clusters; add some")
        levels, places = {}, {}
        for name in names:
            levels[name], places[name] = _levels(table, name)
        row_weights = np.ones(len(table)) if weights is None else _numbers(table, weights)
        row_weights = row_weights / row_weights.mean()
        return cls(_numbers(table, outcome), row_weights, clusters, np.asarray(named), levels, places)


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


def _levels(table: pd.DataFrame, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """Those that occur, in a categorical's own order or else sorted, and each row's place among them."""
    column = table[name].array
    if not isinstance(column, pd.Categorical):
        order = sorted(column.unique().tolist(), key=lambda level: (isinstance(level, str), level))
        column = pd.Categorical(column.astype(object), pd.Index(order, dtype=object))
    used, places = np.unique(column.codes, return_inverse=True)
    if len(used) > _MOST_LEVELS:
        raise InputError(f"{name!r} has {len(used):,} levels; group them into {_MOST_LEVELS} or fewer")
    return column.categories[used].tolist(), places


class CellModel:
    """The outcome as a sum of terms. A term has a coefficient for each combination of levels that occurs."""

    def __init__(self, data: Observations, terms: Sequence[Term]) -> None:
        self._data = data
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
        self._kept, self._undetermined = _independent_columns(self._design.astype(float))
        self._coefficients, self._fit = _fit(data, self._design[:, self._kept].astype(float))
        size, groups = len(data.outcome), len(data.cluster_names)
        self._correction = groups / (groups - 1) * ratio(size - 1, size - len(self._kept))  # Stata's

    def cells(self, term: Term) -> list[Cell]:
        return list(self._columns[term])

    def contrast(self, term: Term, sides: Sequence[tuple[float, Sequence[Cell]]]) -> dict[str, Any]:
        """The sum of each side's sign times the mean of its cells, with a 95% interval and its `influence`.

        `clusters` counts those on the thinnest side. The interval has no more degrees of freedom than they
        give, and is widened where `se` is bound to be too small.
        """
        unknown = dict.fromkeys([*ESTIMATES, "influence"], np.nan)
        if not all(cells for _, cells in sides):
            return unknown
        factors, counts = np.zeros(self._design.shape[1]), []
        for sign, cells in sides:
            columns = [self._columns[term][cell] for cell in cells]
            factors[columns] += sign / len(cells)
            members = self._data.clusters[self._design[:, columns].any(axis=1)]
            counts.append(np.count_nonzero(np.bincount(members)))
        if np.abs(factors @ self._undetermined).max(initial=0) > np.sqrt(_ROUNDING):
            return unknown
        estimate, clusters = float(factors[self._kept] @ self._coefficients), min(counts)
        if clusters < 2:  # one cluster shows nothing of how clusters differ
            return unknown | {"estimate": estimate, "clusters": clusters}
        influence, share, df = self._fit.support(factors[self._kept])
        se = np.sqrt(self._correction * influence @ influence)
        cautious, df = se / np.sqrt(np.minimum(share * self._correction, 1)), np.minimum(df, clusters - 1)
        margin = stdtrit(df, 0.975) * cautious
        # Where everyone answers alike, the estimate and its error are both rounding.
        t = 0 if abs(estimate) < _ROUNDING else abs(estimate) / np.maximum(cautious, _ROUNDING)
        values = estimate, se, estimate - margin, estimate + margin, 2 * stdtr(df, -t), df, clusters
        found: dict[str, Any] = dict(zip(ESTIMATES, values, strict=True))
        return found | {"influence": Influence(self._data.cluster_names, influence)}


def _independent_columns(design: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Columns that span the rest, and the changes of the coefficients that no data could show."""
    from scipy.linalg import qr

    products = design.T @ design
    sizes, directions = np.linalg.eigh(products)
    is_null = sizes < _ROUNDING * sizes[-1]
    return np.sort(qr(products, mode="r", pivoting=True)[1][: (~is_null).sum()]), directions[:, is_null]


def _fit(data: Observations, design: Floats) -> tuple[Floats, ClusteredFit]:
    from statsmodels.regression.linear_model import WLS

    fit = WLS(data.outcome, design, data.weights, hasconst=True).fit()
    return fit.params, ClusteredFit(design, data.weights, data.clusters, fit.normalized_cov_params, fit.resid)
