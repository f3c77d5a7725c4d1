"""Means that allow for gaps, 95% intervals, permutation p-values and false discovery rates."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, stdtr, stdtrit

Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]

Z_95 = 1.959963984540054  # half a normal 95% interval, in standard errors
# Differences this small are rounding, so the two values count as tied.
_TIE = 1e-9
# Of freedom, however few the heavy weights are. Intervals on fewer would be far wider than they need be.
FEWEST_DEGREES = 5


class Bounded(NamedTuple):
    """An estimate and its 95% interval. Whatever is not known is NaN."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def named(self, name: str) -> dict[str, float]:
        """As three columns of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def p_at_least(observed: ArrayLike, null: ArrayLike) -> Any:
    """One-sided p, (1 + as large or larger) / (1 + draws), with the draws on the first axis."""
    observed, null = np.asarray(observed, dtype=float), np.asarray(null, dtype=float)
    p = (1 + (null >= observed - _TIE).sum(axis=0)) / (1 + (~np.isnan(null)).sum(axis=0))
    return np.where(np.isnan(observed), np.nan, p)[()]


def q_values(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's adjusted p-values. NaN is no test.

    scipy has these too, but importing `scipy.stats` would nearly double the time of a small analysis.
    """
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: (~np.isnan(p)).sum()]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(p.shape, np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


@contextmanager
def blanks_allowed() -> Iterator[None]:
    """For sums over data with gaps, where nothing to sum rightly gives NaN."""
    with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
        warnings.filterwarnings("ignore", "Mean of empty|Degrees of freedom|All-NaN")
        yield


def mean(values: ArrayLike, axis: int | tuple[int, ...] | None = None) -> Any:
    values = np.asarray(values, dtype=float)
    if values.size and not np.isnan(values).any():  # several times as fast, and called very often
        return values.mean(axis=axis)
    with blanks_allowed():
        return np.nanmean(values, axis=axis)


def variance(values: ArrayLike, axis: int | None = None) -> Any:
    """With divisor n - 1, over what is not missing."""
    with blanks_allowed():
        return np.nanvar(np.asarray(values, dtype=float), axis=axis, ddof=1)


def ratio(above: ArrayLike, below: ArrayLike) -> Any:
    """NaN where `below` is not positive."""
    below = np.asarray(below, dtype=float)
    return (np.asarray(above) / np.where(below > 0, below, np.nan))[()]


def effective_size(weights: Floats) -> float:
    """Kish's figure: how many equal weights would be as precise as these."""
    return float(ratio(weights.sum() ** 2, (weights**2).sum()))


def interval(draws: ArrayLike) -> Any:
    """The central 95% of draws on the first axis."""
    with blanks_allowed():
        return np.nanpercentile(np.asarray(draws, dtype=float), [2.5, 97.5], axis=0)


def bootstrap(statistic: Callable[[Rows], Any], n: int, draws: int, seed: int) -> Floats:
    """The statistic of each of `draws` resamples of `n` rows."""
    rng = np.random.default_rng(seed)
    return np.array([statistic(rng.integers(n, size=n)) for _ in range(draws)], dtype=float)


def mean_interval(values: ArrayLike, design_effect: float = 1) -> tuple[Any, Any, Any]:
    """The mean over the first axis, and its 95% t interval. `design_effect` rows count as one."""
    values = np.asarray(values, dtype=float)
    count, centre = (~np.isnan(values)).sum(axis=0) / design_effect, mean(values, axis=0)
    margin = stdtrit(count - 1, 0.975) * np.sqrt(ratio(variance(values, axis=0), count))
    return centre, centre - margin, centre + margin


def against_zero(values: Floats, design_effect: float = 1) -> dict[str, Any]:
    """The mean over the first axis, its interval, and a two-sided t-test."""
    centre, low, high = mean_interval(values, design_effect)
    count = (~np.isnan(values)).sum(axis=0) / design_effect
    error = np.sqrt(ratio(variance(values, axis=0), count))
    p = np.where(np.abs(centre) < 1e-12, 1, 2 * stdtr(count - 1, -np.abs(centre) / np.maximum(error, 1e-300)))
    return {"shift": centre, "low": low, "high": high, "p": p}


def exact_interval(share: ArrayLike, count: ArrayLike) -> tuple[Any, Any]:
    """Clopper and Pearson's 95% interval of a share of `count`, which need not be whole."""
    share, count = np.asarray(share, dtype=float), np.asarray(count, dtype=float)
    yes, no = share * count, (1 - share) * count
    low = np.where(share <= 0, 0, betaincinv(yes, no + 1, 0.025))
    return low[()], np.where(share >= 1, 1, betaincinv(yes + 1, no, 0.975))[()]


def jackknife_interval(estimate: float, left_out: ArrayLike) -> tuple[float, float]:
    """A 95% interval from the estimates with each group of rows left out in turn."""
    count = int((~np.isnan(np.asarray(left_out, dtype=float))).sum())
    margin = stdtrit(count - 1, 0.975) * np.sqrt(variance(left_out) * (count - 1) ** 2 / max(count, 1))
    return float(estimate - margin), float(estimate + margin)
