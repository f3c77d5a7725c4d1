"""How near predictions come to people's answers, with the jackknife's replicates for intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from agentsim.analysis.measures.twins.predictors import Predictor
from agentsim.analysis.measures.twins.twinning import FEWEST
from agentsim.stats.inference import Bounded, Floats, jackknife_interval, mean, ratio

_BLOCKS = 50
_CONSTANT = 1e-12  # a variance, in units of an item's range


class Hits(NamedTuple):
    """Arrays of (groups, replicates, items). The first replicate has all of the group's people.

    A prediction that is the same for everyone has an `r` of 0. Passing over it would flatter the mean.
    """

    exact: Floats
    closeness: Floats
    r: Floats
    bias: Floats


class Scoring:
    """Scores predictors on the same `answers` (people, items), for each of some groups of the people.

    `spans` are the items' ranges, and NaN where options have no order.
    """

    def __init__(
        self, answers: Floats, spans: Floats, weights: Floats, groups: Sequence[NDArray[np.bool_]], seed: int
    ) -> None:
        self._answers, self._spans = answers, spans
        counts = np.array(groups, dtype=float) * (weights > 0) @ ~np.isnan(answers)
        self.counts: NDArray[np.int64] = counts.astype(np.int64)  # (groups, items)
        order = np.random.default_rng(seed).permutation(len(answers))
        members = [order[(group & (weights > 0))[order]] for group in groups]
        blocks = [number * _BLOCKS + np.arange(len(own)) % _BLOCKS for number, own in enumerate(members)]
        people = np.concatenate(members)
        self._adding = csr_array(
            (weights[people] / weights.mean(), (np.concatenate(blocks), people)),
            shape=(len(groups) * _BLOCKS, len(answers)),
        )
        self._is_block = np.arange(-1, _BLOCKS) < np.array([len(own) for own in members])[:, None]

    def of(self, predictor: Predictor) -> Hits:
        sums = [self._adding @ self._terms(predictor, item) for item in range(len(self._spans))]
        blocks = np.stack(sums, axis=1).reshape(len(self.counts), _BLOCKS, len(self._spans), -1)
        total = blocks.sum(axis=1, keepdims=True)
        replicates = np.concatenate([total, total - blocks], axis=1)
        counts_here = self._is_block[:, :, None] & (self.counts >= FEWEST)[:, None]
        weight = np.where(counts_here & (replicates[..., 0] > 1e-9), replicates[..., 0], np.nan)
        exact, closeness, x, y, xx, yy, xy = np.moveaxis(replicates[..., 1:], -1, 0) / weight

        varies, people_vary = xx - x * x > _CONSTANT, yy - y * y > _CONSTANT
        r = ratio(xy - x * y, np.sqrt(np.abs((xx - x * x) * (yy - y * y))))
        r = np.where(people_vary, np.where(varies, r.clip(-1, 1), 0), np.nan)
        has_order = ~np.isnan(self._spans)
        return Hits(
            exact,
            np.where(has_order, closeness, np.nan),
            np.where(has_order, r, np.nan),
            (x - y) * self._spans,
        )

    def _terms(self, predictor: Predictor, item: int) -> Floats:
        """What each person adds to each sum: (people, sums)."""
        answer, guess = self._answers[:, item], predictor.guess[..., item]
        span, centre = np.nan_to_num(self._spans[item], nan=1.0) or 1.0, np.nan_to_num(mean(answer))
        is_scored = ~np.isnan(guess) & ~np.isnan(answer)
        x = np.where(is_scored, np.nan_to_num((predictor.level[..., item] - centre) / span), 0)
        y = np.where(is_scored, (answer - centre) / span, 0)
        closeness = np.where(is_scored, (1 - np.abs(guess - answer) / span).clip(0), 0)
        terms = [is_scored, guess == answer, closeness, x, y, x * x, y * y, x * y]
        tries = np.maximum(is_scored.sum(axis=0), 1)
        return np.column_stack([term.sum(axis=0) / tries for term in terms])


def jackknifed(replicates: Floats, least: float = -1, most: float = 1) -> Bounded:
    """From the figure for everyone, followed by those with each block of people left out."""
    if np.isnan(replicates[0]):
        return Bounded()
    low, high = np.clip(jackknife_interval(replicates[0], replicates[1:]), least, most)
    return Bounded(float(replicates[0]), float(low), float(high))
