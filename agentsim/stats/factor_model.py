"""Confirmatory factor analysis of a table."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.errors import InputError, check_known, listing, unknown
from agentsim.stats.cfa_solver import Solution, Solver
from agentsim.stats.columns import numeric_columns
from agentsim.stats.fiml import Moments, maximise
from agentsim.stats.fit_indices import Indices
from agentsim.stats.inference import Floats, ratio
from agentsim.stats.matrices import one_thread
from agentsim.stats.observed import Missing, Observed

Likelihood = Literal["normal", "wishart"]


@dataclass(frozen=True, repr=False)
class Cfa:
    """A fit. If it did not converge, its indices are NaN and it has no estimates.

    `loadings` are standardised, by factor and item, with each factor's first item positive
    or, if `reverse` was given, with each factor pointing the way of its key. `ioq` is the
    absolute correlation of each factor with the keyed sum of its items. `improper` says what makes
    the solution inadmissible, if anything does. `n` counts the rows that were used.
    `unpaired` counts the pairs of items that nobody answered both of. Each costs a degree of freedom.
    It `is_rough` if the gaps leave chi-squared, and the indices with it, approximate.
    """

    n: int
    indices: Indices
    loadings: dict[str, dict[str, float]] = field(default_factory=dict)
    ioq: dict[str, float] = field(default_factory=dict)
    factor_correlations: Floats | None = None
    improper: tuple[str, ...] = ()
    unpaired: int = 0
    is_rough: bool = False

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
        return f"<Cfa of {self.n:,} respondents: {'roughly ' if self.is_rough else ''}{fit}>"


def cfa(
    table: pd.DataFrame,
    factors: Mapping[str, Sequence[str]],
    common_factor: bool = False,
    likelihood: Likelihood = "normal",
    reverse: Collection[str] | None = None,
    missing: Missing = "fiml",
) -> Cfa:
    """Fit correlated factors by maximum likelihood, as lavaan would.

    Args:
        table: A column for each item.
        factors: Each factor's columns. An item belongs to one factor.
        common_factor: Add an orthogonal factor with every loading fixed at 1.
        likelihood: "wishart" uses N - 1 where "normal" uses N.
        reverse: The reverse-keyed columns, for IoQ. By default, those that load negatively.
        missing: "fiml" keeps rows with gaps, by full-information maximum likelihood. "listwise" drops them.
    """
    model = FactorModel(factors, common_factor, likelihood, reverse, missing)
    return model.fit(numeric_columns(table, model.items))


class FactorModel:
    """A model that can be fitted to many sets of rows, whose columns are `items`."""

    def __init__(
        self,
        factors: Mapping[str, Sequence[str]],
        common_factor: bool = False,
        likelihood: Likelihood = "normal",
        reverse: Collection[str] | None = None,
        missing: Missing = "fiml",
    ) -> None:
        if likelihood not in ("normal", "wishart"):
            raise unknown("likelihood", likelihood, ["normal", "wishart"])
        check_known("treatment of missing answers", [missing], get_args(Missing))
        self.likelihood, self.missing = likelihood, missing
        self._whole: Moments | None = None
        self.factors, self._members = list(factors), factors
        self.items = [item for own in factors.values() for item in own]
        sizes = [len(own) for own in factors.values()]
        if not sizes or 0 in sizes or len(set(self.items)) < len(self.items):
            raise InputError(
                "each factor needs items of its own; for cross-loadings, give a model in lavaan syntax"
            )
        self.factor_of: NDArray[np.intp] = np.repeat(np.arange(len(sizes)), sizes)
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

    def within(self, values: Floats) -> Self:
        """The same model for samples of these rows, which get one round of FIML from the moments of all."""
        model = copy.copy(self)
        with one_thread():
            model._whole = Observed(values, self.items, self.missing).moments
        return model

    def fit(self, values: Floats, is_patient: bool = True) -> Cfa:
        with one_thread():
            return self.fit_to(Observed(values, self.items, self.missing, self._whole), is_patient)[0]

    def fit_to(self, observed: Observed, is_patient: bool = True) -> tuple[Cfa, Solution | None]:
        """The fit, and its parameters in units of the observed SDs."""
        df, sds = self.df - observed.unpaired, observed.sds
        if observed.unpaired:
            self._check_identified(observed.is_paired, df)
        failure = Cfa(observed.n, Indices(df, observed.n - self._lost)), None
        common = self.common_loadings(sds)
        solution = Solver(observed.correlations, self.factor_of, common).solve(is_patient)
        if solution is None:
            return failure

        def refit(expected: list[Moments], last: Solution) -> tuple[Solution, list[Moments]] | None:
            ((means, covariances),) = expected
            better = Solver(covariances / np.outer(sds, sds), self.factor_of, common).refine(last)
            return (better, [Moments(means, better.implied * np.outer(sds, sds))]) if better else None

        if not observed.has_gaps:
            chi2, srmr = observed.n * solution.discrepancy, observed.srmr(solution.implied)
        elif best := maximise([observed.answers], [observed.moments], refit, solution):
            solution, chi2 = best.fit, best.deviance - observed.deviance
            srmr = observed.srmr(solution.implied, best.implied[0].means / sds)
        else:
            return failure
        indices = Indices.of([observed], chi2, srmr, df, self._lost)
        return self._estimates(solution, observed, indices), solution

    def common_loadings(self, units: Floats) -> Floats | None:
        """They are equal in the items' own units, and so differ in any others."""
        return units.mean() / units if self.common_factor else None

    def signs(self, loadings: Floats) -> Floats:
        """For each factor, -1 if it must be turned to point the way of its key, or of its first item."""
        leading = loadings[self._firsts]
        if self._keys is not None:
            leading = np.bincount(self.factor_of, self._keys * loadings)
        return np.where(leading < 0, -1.0, 1.0)

    def directions(self, loadings: Floats) -> Floats:
        """For each item, the sign that its loading should have: by its key, or else the one that it has."""
        if self._keys is None:
            return np.where(loadings < 0, -1.0, 1.0)
        return np.asarray(self._keys * self.signs(loadings)[self.factor_of])

    def _check_identified(self, is_paired: NDArray[np.bool_], df: int) -> None:
        """Every two factors must have been seen together, and a factor's pairs must fix its loadings."""
        member = np.eye(len(self.factors), dtype=bool)[self.factor_of]
        is_identified = df >= 0 and (member.T @ is_paired @ member).all()
        for own in member.T:
            links = is_paired[own][:, own] - np.eye(own.sum())
            # Products of two loadings give each one only if this matrix has full rank.
            is_fixed = np.linalg.matrix_rank(links + np.diag(links.sum(axis=0))) == own.sum()
            is_identified &= is_fixed or is_paired[own][:, own].all()
        if not is_identified:
            pairs = [f"{self.items[a]} with {self.items[b]}" for a, b in np.argwhere(np.triu(~is_paired))]
            raise InputError(
                f"too many items were never answered together ({listing(pairs, 3)}) to identify the model; "
                "analyse each set of items apart"
            )

    def _estimates(self, solution: Solution, observed: Observed, indices: Indices) -> Cfa:
        own, sds, signs = self.factor_of, observed.sds, self.signs(solution.loadings)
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
            observed.n,
            indices,
            {name: {item: next(values) for item in own} for name, own in self._members.items()},
            dict(zip(self.factors, ioq.tolist(), strict=True)),
            solution.phi / np.outer(factor_sds * signs, factor_sds * signs),
            tuple(improper),
            observed.unpaired,
            observed.is_rough,
        )
