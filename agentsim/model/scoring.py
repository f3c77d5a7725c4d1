"""Scale scores from answers. Wording is not needed, only the key."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from agentsim.model.instrument import Instrument

Floats = NDArray[np.float64]

# Johnson's cubic from T to percentile, lowest power first, with the bounds that five-factor-e uses.
_JOHNSON_CUBIC = (210.335958661391, -16.7379362643389, 0.405936512733332, -0.00270624341822222)
_JOHNSON_BOUNDS = (32, 73)


@dataclass(frozen=True, repr=False)
class Scores:
    """Arrays of shape (personas, repeats, scales). NaN marks what cannot be scored."""

    scales: list[str]
    mean: Floats
    n_items: NDArray[np.int64]
    centred: Floats
    t: Floats
    percentile: Floats

    def __repr__(self) -> str:
        return "<Scores of {:,} personas, {:,} repeats and {:,} scales>".format(*self.mean.shape)


def keyed(instrument: Instrument, values: Floats) -> Floats:
    """Answers, with items on the last axis, after reverse keying."""
    reverse = np.array([item.reverse for item in instrument.items])
    return np.where(reverse, 2 * midpoints(instrument) - values, values)


def midpoints(instrument: Instrument) -> Floats:
    """For each item, halfway between its lowest code and its highest."""
    codes = [instrument.codes_of(item) or item.bounds or (0, 0) for item in instrument.items]
    return np.array([(min(own) + max(own)) / 2 for own in codes])


def score(
    instrument: Instrument, values: Floats, groups: Sequence[tuple[str | None, float | None]]
) -> Scores:
    """Score `values` (personas, repeats, items). `groups` holds each persona's sex and age."""
    key = instrument.key()
    members = np.zeros((len(instrument.items), len(key)))
    for column, places in enumerate(key.values()):
        members[places, column] = 1
    mean, n_items = _means(keyed(instrument, values), members)

    centred = np.full_like(mean, np.nan)
    if instrument.centre:
        centred = mean - _means(values, members.any(axis=1, keepdims=True).astype(float))[0]

    return Scores(list(key), mean, n_items, centred, *normed(instrument, list(key), mean, groups))


def normed(
    instrument: Instrument, scales: list[str], mean: Floats, groups: Sequence[tuple[str | None, float | None]]
) -> tuple[Floats, Floats]:
    """T-scores and percentiles of mean scores (personas, any, scales)."""
    norm_mean, norm_sd = _norms(instrument, scales, groups)
    key = instrument.key()
    # Norms are of sums, so a scale with gaps is prorated.
    sums = mean * [len(key[name]) for name in scales]
    t = 50 + 10 * (sums - norm_mean[:, None]) / norm_sd[:, None]
    return t, _percentile(instrument, t)


def _means(values: Floats, members: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """Means of the answered items of each column of `members`, if two thirds are answered."""
    answered = (~np.isnan(values) @ members).astype(np.int64)
    enough = 3 * answered >= 2 * members.sum(axis=0)
    return np.nan_to_num(values) @ members / np.where(enough, answered, np.nan), answered


def _norms(
    instrument: Instrument, scales: list[str], groups: Sequence[tuple[str | None, float | None]]
) -> tuple[Floats, Floats]:
    table = np.full((len(groups), len(scales), 2), np.nan)
    sexes = np.array([sex for sex, _ in groups], dtype=object)
    years = np.floor(np.array([age for _, age in groups], dtype=float))
    for norm in instrument.norms:
        inside = (sexes == norm.sex) & (years >= norm.ages[0]) & (years <= norm.ages[1])
        table[inside] = [norm.sums.get(name, (np.nan, np.nan)) for name in scales]
    return table[..., 0], table[..., 1]


def _percentile(instrument: Instrument, t: Floats) -> Floats:
    if instrument.percentiles == "johnson":
        low, high = _JOHNSON_BOUNDS
        cubic = np.polynomial.polynomial.polyval(t, _JOHNSON_CUBIC)
        return np.where(t < low, 1.0, np.where(t > high, 99.0, cubic))
    percentile = np.full_like(t, np.nan)
    known, cdf = ~np.isnan(t), NormalDist(50, 10).cdf
    percentile[known] = [100 * cdf(value) for value in t[known]]
    return percentile
