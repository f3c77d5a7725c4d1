"""Confirmatory factor analysis of a table."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from agentsim.errors import InputError, check_known, listing, unknown
from agentsim.stats.cfa_solver import Solution, Solver
from agentsim.stats.fit_indices import Indices
from agentsim.stats.inference import Floats, ratio

Likelihood = Literal["normal", "wishart"]


@dataclass(frozen=True, repr=False)
class Cfa:
    """A fit. If it did not converge, its indices are NaN and it has no estimates.

    `loadings` are standardised, by factor and item, with each factor's first item positive
    or, if `reverse` was given, with each factor pointing the way of its key. `ioq` is the
    absolute correlation of each factor with the keyed sum of its items. `improper` says what makes
    the solution inadmissible, if anything does. `n` counts the complete rows that were used.
    """

    n: int
    indices: Indices
    loadings: dict[str, dict[str, float]] = field(default_factory=dict)
    ioq: dict[str, float] = field(default_factory=dict)
    factor_correlations: Floats | None = None
    improper: tuple[str, ...] = ()

    @property
    def converged(self) -> bool:
        return not math.isnan(self.indices.chi2)

    @property
    def chi2(self) -> float:
        return self.indices.chi2

    @property
    def df(self) -> int:
        return self.indices.df

    @property
    def cfi(self) -> float:
        return self.indices.cfi

    @property
    def tli(self) -> float:
        return self.indices.tli

    @property
    def rmsea(self) -> float:
        return self.indices.rmsea

    @property
    def rmsea_ci(self) -> tuple[float, float]:
        return self.indices.rmsea_ci

    @property
    def srmr(self) -> float:
        return self.indices.srmr

    def __repr__(self) -> str:
        if not self.converged:
            return f"<Cfa of {self.n:,} respondents, which did not converge>"
        fit = f"chi2 {self.chi2:.1f} on {self.df} df, CFI {self.cfi:.3f}, RMSEA {self.rmsea:.3f}"
        return f"<Cfa of {self.n:,} respondents: {fit}>"


def cfa(
    table: pd.DataFrame,
    factors: Mapping[str, Sequence[str]],
    common_factor: bool = False,
    likelihood: Likelihood = "normal",
    reverse: Collection[str] | None = None,
) -> Cfa:
    """Fit correlated factors by maximum likelihood, on the complete rows, as lavaan would.

    Args:
        table: A column for each item.
        factors: Each factor's columns. An item belongs to one factor.
        common_factor: Add an orthogonal factor with every loading fixed at 1.
        likelihood: "wishart" uses N - 1 where "normal" uses N.
        reverse: The reverse-keyed columns, for IoQ. By default, those that load negatively.
    """
    model = FactorModel(factors, common_factor, likelihood, reverse)
    return model.fit(numeric_columns(table, model.items))


def numeric_columns(table: pd.DataFrame, names: list[str]) -> Floats:
    # By place, since looking names up in pandas would take a quarter as long as a whole fit.
    places = {name: place for place, name in enumerate(table.columns.tolist())}
    check_known("column", names, places)
    wanted = [places[name] for name in names]
    own, order = (table, wanted) if len(names) == len(places) else (table.iloc[:, wanted], slice(None))
    try:
        return own.to_numpy(dtype=float, na_value=np.nan)[:, order]
    except (TypeError, ValueError):
        raise InputError("some of the items' columns hold text; give numbers") from None


def correlations_of(values: Floats, items: Sequence[str]) -> tuple[Floats, Floats, int]:
    """The correlations, SDs and number of the complete rows, if a model can be fitted to them."""
    values = values[np.isfinite(values).all(axis=1)]
    n = len(values)
    if n <= len(items):
        raise InputError(
            f"a factor model of {len(items)} items needs more than {len(items)} respondents with "
            f"every answer, and there are {n}; add respondents"
        )
    if constant := [items[place] for place in np.flatnonzero(np.ptp(values, axis=0) < 1e-12).tolist()]:
        raise InputError(f"everyone gave the same answer to {listing(constant)}; leave such items out")
    centred = values - values.mean(axis=0)
    products = centred.T @ centred
    lengths = np.sqrt(products.diagonal())
    correlations = products / np.outer(lengths, lengths)
    try:
        is_regular = np.linalg.cholesky(correlations).diagonal().min() > 1e-6
    except np.linalg.LinAlgError:
        is_regular = False
    if not is_regular:
        raise InputError(
            "some items are exact combinations of others, or copies; add respondents, or drop them"
        )
    return correlations, lengths / math.sqrt(n), n


@cache
def _threads() -> Any:
    return ThreadpoolController()


def one_thread() -> Any:
    """On matrices this small, BLAS threads cost more than they save."""
    return _threads().limit(limits=1, user_api="blas")


class FactorModel:
    """A model that can be fitted to many sets of rows, whose columns are `items`."""

    def __init__(
        self,
        factors: Mapping[str, Sequence[str]],
        common_factor: bool = False,
        likelihood: Likelihood = "normal",
        reverse: Collection[str] | None = None,
    ) -> None:
        if likelihood not in ("normal", "wishart"):
            raise unknown("likelihood", likelihood, ["normal", "wishart"])
        self.factors, self._members = list(factors), factors
        self.items = [item for own in factors.values() for item in own]
        sizes = [len(own) for own in factors.values()]
        if not sizes or 0 in sizes or len(set(self.items)) < len(self.items):
            raise InputError(
                "each factor needs items of its own; for cross-loadings, give a model in lavaan syntax"
            )
        self._factor_of: NDArray[np.intp] = np.repeat(np.arange(len(sizes)), sizes)
        self._firsts = np.cumsum([0, *sizes[:-1]])
        self.common_factor = common_factor
        self._lost = 1 if likelihood == "wishart" else 0
        self._keys = None
        if reverse is not None:
            self._keys = np.array([-1 if item in reverse else 1 for item in self.items])
        items, count = len(self.items), len(sizes)
        parameters = 2 * items - count - sizes.count(1) + count * (count + 1) // 2
        if common_factor:
            parameters += 1
        self.df = items * (items + 1) // 2 - parameters
        if items < 2:
            raise InputError("one item makes no factor model; add items")
        if self.df < 0:
            raise InputError(f"{items} items cannot identify a model of {parameters} parameters; add items")

    def fit(self, values: Floats, is_patient: bool = True) -> Cfa:
        with one_thread():
            correlations, sds, n = correlations_of(values, self.items)
            common = sds.mean() / sds if self.common_factor else None
            solution = Solver(correlations, self._factor_of, common).solve(is_patient)
            if solution is None:
                return Cfa(n, Indices(self.df, n - self._lost))
            indices = Indices.of(
                correlations, solution.implied, solution.discrepancy, self.df, n - self._lost
            )
            return self._estimates(solution, sds, n, indices)

    def _estimates(self, solution: Solution, sds: Floats, n: int, indices: Indices) -> Cfa:
        own = self._factor_of
        leading = solution.loadings[self._firsts]
        if self._keys is not None:
            leading = np.bincount(own, self._keys * solution.loadings)
        signs = np.where(leading < 0, -1, 1)
        loadings = solution.loadings * signs[own]
        variances = solution.phi.diagonal()
        factor_sds = np.sqrt(np.where(variances > 0, variances, np.nan))
        standardised = loadings * factor_sds[own] / np.sqrt(solution.implied.diagonal())

        keys = np.where(loadings < 0, -1, 1) if self._keys is None else self._keys
        sums = np.eye(len(self.factors))[own] * (keys * sds)[:, None]
        sum_sds = np.sqrt(np.einsum("if,if->f", sums, solution.implied @ sums))
        ioq = ratio(np.abs(loadings @ sums) * factor_sds, sum_sds)

        values = iter(standardised.tolist())
        improper = []
        if negative := [self.items[place] for place in np.flatnonzero(solution.residuals < 0)]:
            improper.append(f"negative residual variance of {listing(negative)}")
        if np.linalg.eigvalsh(solution.phi)[0] < 0:
            improper.append("the factors' covariance matrix is not positive definite")
        if solution.tau < 0:
            improper.append("negative variance of the common factor")
        return Cfa(
            n,
            indices,
            {name: {item: next(values) for item in own} for name, own in self._members.items()},
            dict(zip(self.factors, ioq.tolist(), strict=True)),
            solution.phi / np.outer(factor_sds * signs, factor_sds * signs),
            tuple(improper),
        )
