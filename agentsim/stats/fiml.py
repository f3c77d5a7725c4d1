"""Full-information maximum likelihood: every answer counts, and no respondent is dropped for a gap.

The EM algorithm turns it into a series of fits to complete data. Each round finds the means and covariances
that the complete answers would be expected to have, and fits the model to those. docs/cfa-solver.md has more.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from agentsim.stats.inference import Floats, mean
from agentsim.stats.matrices import inverse_of, inverses_of, is_positive_definite

Fit = TypeVar("Fit")

_BLOCK_CELLS = 2**20
_MOST_ROUNDS = 400
_MEMORY = 8
# A fall in chi-squared that no longer matters, and the solver's own precision for each respondent.
_TOLERANCE, _TOLERANCE_EACH = 2e-5, 2e-9
# A likelihood with no maximum goes on rising at much the same rate, from one such stretch to the next.
_STRETCH, _STEADY_SHARE, _STEADY_FALL = 12, 0.6, 0.3


class Moments(NamedTuple):
    means: Floats
    covariances: Floats

    def in_units(self, origin: Floats | float, unit: Floats) -> "Moments":
        return Moments((self.means - origin) / unit, self.covariances / np.outer(unit, unit))

    def from_units(self, origin: Floats | float, unit: Floats) -> "Moments":
        return Moments(origin + self.means * unit, self.covariances * np.outer(unit, unit))


class _Block(NamedTuple):
    """Rows with equally many gaps. Row `rows[r]` lacks the items `patterns[which[r]]`."""

    rows: NDArray[np.intp]
    patterns: NDArray[np.intp]
    which: NDArray[np.intp]
    sizes: NDArray[np.intp]


class Answers:
    """Rows of answers with NaN for a gap, arranged so that each round is a few array operations."""

    def __init__(self, values: Floats) -> None:
        self.n, self._centre = len(values), mean(values, axis=0)
        centred, is_gappy = values - self._centre, np.isnan(values).any(axis=1)
        self.has_gaps = bool(is_gappy.any())
        complete, gappy = centred[~is_gappy], centred[is_gappy]
        self._complete = len(complete)
        self._sums, self._products = complete.sum(axis=0), complete.T @ complete
        self._is_given, self._gappy = ~np.isnan(gappy), np.nan_to_num(gappy)
        self._blocks = list(_blocks(~self._is_given))

    def expected(self, given: Moments) -> tuple[Moments, float] | None:
        """The complete answers' expected moments, and the deviance less a constant, if `given` is true."""
        inverted = inverse_of(given.covariances)
        if inverted is None:
            return None
        precision, log_det = inverted
        shift, items = given.means - self._centre, len(precision)
        residuals = (self._gappy - shift) * self._is_given
        pulls, doubt, deviance = residuals @ precision, np.zeros(items**2), self.n * log_det
        for rows, patterns, which, sizes in self._blocks:
            # Given the rest of a row, its gaps' covariances are the inverse of their part of the precision.
            cells = patterns[:, :, None] * items + patterns[:, None, :]
            if (parts := inverses_of(precision.take(cells))) is None:
                return None
            (covariances, log_dets), gaps = parts, (rows[:, None], patterns[which])
            residuals[gaps] = -np.einsum("rij,rj->ri", covariances[which], pulls[gaps])
            doubt += np.bincount(cells.ravel(), (covariances * sizes[:, None, None]).ravel(), items**2)
            deviance += float(sizes @ log_dets)

        crossed = np.outer(self._sums - self._complete * shift / 2, shift)
        products = residuals.T @ residuals + self._products - crossed - crossed.T
        offset = (residuals.sum(axis=0) + self._sums - self._complete * shift) / self.n
        total = products + doubt.reshape(items, items)
        expected = Moments(given.means + offset, (total + total.T) / (2 * self.n) - np.outer(offset, offset))
        return expected, float(deviance + np.vdot(precision, products))


def _blocks(is_gap: NDArray[np.bool_]) -> Iterator[_Block]:
    counts = is_gap.sum(axis=1)
    packed = np.ascontiguousarray(np.packbits(is_gap, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    for count in np.unique(counts).tolist():
        alike, most = np.flatnonzero(counts == count), max(1, _BLOCK_CELLS // count**2)
        for start in range(0, len(alike), most):
            rows = alike[start : start + most]
            _, firsts, which, sizes = np.unique(
                keys[rows], return_index=True, return_inverse=True, return_counts=True
            )
            yield _Block(rows, is_gap[rows[firsts]].nonzero()[1].reshape(-1, count), which, sizes)


class Round(NamedTuple, Generic[Fit]):
    """A fit and, for each group, the moments that it implies and those that it leads one to expect."""

    fit: Fit
    implied: list[Moments]
    expected: list[Moments]
    deviance: float
    is_settled: bool = True


# From each group's moments and the last fit, to a new fit and the moments that it implies.
Refit = Callable[[list[Moments], Fit], tuple[Fit, list[Moments]] | None]


def maximise(
    groups: Sequence[Answers], start: list[Moments], refit: Refit[Fit], fit: Fit, slack: float = 0
) -> Round[Fit] | None:
    """The round of highest likelihood, or None if there seems to be no such thing.

    If the deviance never settles, but lately fell by under `slack`, it gives the last round all the same.
    """
    units = [np.sqrt(own.covariances.diagonal()) for own in start]

    def played(moments: list[Moments], last: Fit) -> Round[Fit] | None:
        if (refitted := refit(moments, last)) is None:
            return None
        steps = [group.expected(own) for group, own in zip(groups, refitted[1], strict=True)]
        if len(done := list(filter(None, steps))) < len(steps):
            return None
        return Round(*refitted, [step[0] for step in done], sum(step[1] for step in done))

    best = played(start, fit)
    if best is None or not any(group.has_gaps for group in groups):
        return best
    tolerance = _TOLERANCE + _TOLERANCE_EACH * sum(group.n for group in groups)
    mixer, given, deviances = _Mixer(), _flat(start, units), [best.deviance]
    for _ in range(_MOST_ROUNDS):
        plain = _flat(best.expected, units)
        given, following = mixer.leap(given, plain), None
        leapt = _unflat(given, units)
        if all(is_positive_definite(own.covariances) for own in leapt):
            following = played(leapt, best.fit)
        if following is None or following.deviance > best.deviance + tolerance:
            mixer.forget()
            given, following = plain, played(best.expected, best.fit)
        if following is None:
            return None
        best = following
        deviances.append(best.deviance)
        if len(deviances) > 2 and deviances[-3] - deviances[-1] < tolerance:
            return best
        if _falls_steadily(deviances):
            break
    return best._replace(is_settled=False) if deviances[-_STRETCH - 1] - deviances[-1] < slack else None


def _falls_steadily(deviances: list[float]) -> bool:
    if len(deviances) <= 2 * _STRETCH:
        return False
    earlier, lately = -np.diff(deviances[-2 * _STRETCH - 1 :: _STRETCH])
    return bool(lately > max(_STEADY_FALL, _STEADY_SHARE * earlier))


def _flat(moments: list[Moments], units: list[Floats]) -> Floats:
    scaled = (own.in_units(0, unit) for own, unit in zip(moments, units, strict=True))
    return np.concatenate([part.ravel() for own in scaled for part in own])


def _unflat(flat: Floats, units: list[Floats]) -> list[Moments]:
    stacked = flat.reshape(len(units), -1, len(units[0]))
    return [Moments(own[0], own[1:]).from_units(0, unit) for own, unit in zip(stacked, units, strict=True)]


class _Mixer:
    """Anderson acceleration: leap to where the last few rounds are heading."""

    def __init__(self) -> None:
        self._results: list[Floats] = []
        self._changes: list[Floats] = []

    def leap(self, given: Floats, result: Floats) -> Floats:
        self._results = [*self._results[-_MEMORY:], result]
        self._changes = [*self._changes[-_MEMORY:], result - given]
        if len(self._results) == 1:
            return result
        turns = np.diff(self._changes, axis=0)
        weights = np.linalg.lstsq(turns @ turns.T, turns @ self._changes[-1], rcond=1e-12)[0]
        return np.asarray(result - weights @ np.diff(self._results, axis=0))

    def forget(self) -> None:
        del self._results[:-1], self._changes[:-1]
