"""Weighted means and shares with linearised errors, as in R's survey package, and raking."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from agentsim.stats.inference import FEWEST_DEGREES, Floats, exact_interval, ratio

_MOST_ROUNDS, _CLOSE_ENOUGH = 1_000, 1e-10
_CELLS_AT_ONCE = 500_000
_ENOUGH_CHOICES = 10


class Margin(NamedTuple):
    """Each respondent's category, as a place in `shares`, which sum to 1."""

    categories: NDArray[np.intp]
    shares: Floats


def raked(weights: Floats, margins: Sequence[Margin]) -> Floats | None:
    """Weights that meet every margin, by iterative proportional fitting. None if there are none."""
    weights = weights / weights.sum()
    for _ in range(_MOST_ROUNDS):
        worst = 0.0
        for categories, shares in margins:
            reached = np.bincount(categories, weights, len(shares))
            worst = max(worst, np.abs(reached - shares).max())
            weights = weights * np.nan_to_num(ratio(shares, reached))[categories]
        if worst < _CLOSE_ENOUGH:
            return np.asarray(weights * len(weights))
    return None


class Estimates(NamedTuple):
    """For each column. `variance` is that of the mean, and `spread` that of the respondents' values.

    `independent` is the number of `respondents`, less clones, or that of their clusters.
    `effective` is Kish's figure, and `freedom` is his figure for the squared weights, on which a variance
    rests.
    """

    mean: Floats
    se: Floats
    variance: Floats
    spread: Floats
    respondents: NDArray[np.int64]
    independent: Floats
    effective: Floats
    freedom: Floats

    def mean_interval(self) -> tuple[Floats, Floats]:
        """A 95% interval, which with equal weights is the usual one of Student's t."""
        unbiased = self.variance * ratio(self.effective, self.effective - 1)
        degrees = np.maximum(self.freedom - 1, np.minimum(self.effective - 1, FEWEST_DEGREES))
        margin = stdtrit(degrees, 0.975) * np.sqrt(unbiased)
        return self.mean - margin, self.mean + margin

    def share_interval(self) -> tuple[Floats, Floats]:
        """Korn and Graubard's 95% interval: the exact one of an equally precise set of single answers."""
        share, effective = np.clip(self.mean, 0, 1), self.effective
        single = share * (1 - share)
        from_repeats = np.where(self.spread > 1e-12, ratio(single, self.spread), 1)
        # What repeats add is itself estimated, from one figure for each respondent.
        caution = (effective - 1) / np.maximum(effective, 1) * (1.96 / stdtrit(effective - 1, 0.975)) ** 2
        gain = np.maximum(from_repeats * np.nan_to_num(caution), 1)
        as_precise = ratio(self.spread, self.variance)
        as_precise *= (stdtrit(self.independent - 1, 0.975) / stdtrit(effective - 1, 0.975)) ** 2
        # A rare option looks precise whenever no heavy respondent happens to choose it.
        is_rare = effective * np.minimum(share, 1 - share) < _ENOUGH_CHOICES
        return exact_interval(
            share, gain * np.fmin(as_precise, np.where(is_rare, effective, self.independent))
        )


@dataclass(frozen=True)
class Survey:
    """Respondents with `weights`, which `margins` made of the weights `before`, if there are any.

    `design_effect` respondents count as one, as clones do. Errors are clustered by `clusters`, if given.
    """

    weights: Floats
    before: Floats
    margins: Sequence[Margin] = ()
    design_effect: float = 1
    clusters: NDArray[np.intp] | None = None

    def means(
        self, values: Floats, rows: NDArray[np.intp] | None = None, bases: Floats | None = None
    ) -> Estimates:
        """Of each column of `values` (respondents, columns), over those of `rows` who have a value.

        `bases`, of the same shape, says for what part of a respondent each value stands.
        """
        chosen = slice(None) if rows is None else rows
        if self.clusters is not None:
            return self._clustered(values[chosen], 1 if bases is None else bases[chosen], chosen)
        step = max(1, _CELLS_AT_ONCE // len(self.weights[chosen]))
        blocks = [(chosen, slice(start, start + step)) for start in range(0, values.shape[1], step)]
        estimates = [self._means(values[own], 1 if bases is None else bases[own], chosen) for own in blocks]
        return Estimates(*map(np.concatenate, zip(*estimates, strict=True)))

    def _clustered(self, values: Floats, bases: Floats | float, rows: NDArray[np.intp] | slice) -> Estimates:
        """Each cluster stands as one respondent, with its members' mean. Margins are given no credit."""
        assert self.clusters is not None
        weights, bases = self.weights[rows], np.where(np.isnan(values), 0.0, bases)
        counts = (np.bincount(self.clusters, self.weights) > 0).astype(float)
        places = self.clusters[rows], np.arange(len(weights))
        adding = csr_array((weights, places), shape=(len(counts), len(weights)))
        totals = adding @ bases
        means = ratio(adding @ (bases * np.nan_to_num(values)), totals)
        estimates = Survey(counts, counts, (), self.design_effect).means(means, bases=totals)
        return estimates._replace(respondents=(bases[weights > 0] > 0).sum(axis=0))

    def _means(self, values: Floats, bases: Floats | float, rows: NDArray[np.intp] | slice) -> Estimates:
        weights, filled = self.weights[rows], np.nan_to_num(values)
        bases = np.where(np.isnan(values), 0.0, bases)
        count = (weights > 0).astype(float) @ (bases > 0)
        squared = bases * bases
        total, squares, fourths = weights @ bases, weights**2 @ squared, weights**4 @ (squared * squared)
        mean = ratio(weights @ (bases * filled), total)
        gaps = filled - np.nan_to_num(mean)
        deviations = bases * gaps
        spread = ratio(weights @ (deviations * gaps), total)
        variance = ratio(self._unexplained(deviations, rows), total**2) * self.design_effect
        variance[count < 2] = np.nan
        everyone = np.count_nonzero(self.weights)
        se = np.sqrt(variance * ratio(everyone, everyone - 1))
        sizes = np.nan_to_num([count, ratio(total**2, squares), ratio(squares**2, fourths)])
        return Estimates(mean, se, variance, spread, count.astype(int), *sizes / self.design_effect)

    def _unexplained(self, deviations: Floats, rows: NDArray[np.intp] | slice) -> Floats:
        """The sum of squares of the weighted deviations, less what the margins fix.

        That is of their residuals from a regression on the margins, in which everyone outside `rows` has a
        deviation of 0. It is multiplied out, so that a small group costs little.
        """
        weights = self.weights[rows]
        squares = weights**2 @ deviations**2
        if not self.margins:
            return np.asarray(squares)
        indicators, (inverse, products, totals) = self._indicators[rows], self._moments
        slopes = inverse @ ((indicators.T * self.before[rows]) @ deviations)
        crossed = (indicators.T * weights**2) @ deviations
        squares += (slopes * (products @ slopes - 2 * crossed)).sum(axis=0)
        return np.asarray(np.maximum(squares - (totals @ slopes) ** 2 / np.count_nonzero(self.weights), 0))

    @cached_property
    def _indicators(self) -> Floats:
        columns = [np.eye(len(shares))[categories] for categories, shares in self.margins]
        return np.asarray(np.hstack(columns) * (self.weights > 0)[:, None])

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        indicators = self._indicators
        inverse = np.linalg.pinv((indicators.T * self.before) @ indicators, 1e-10, hermitian=True)
        return (
            np.asarray(inverse, dtype=float),
            (indicators.T * self.weights**2) @ indicators,
            self.weights @ indicators,
        )
