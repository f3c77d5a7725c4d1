"""People's shares, predicted by ridge regressions that are weighed and judged on held-out items.

Arrays run over the options of all items, end to end. The regressions work on the square roots of shares.
There rare and common options err about alike, and a fit is one linear solve, so nesting the
cross-validation is cheap and exact.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from agentsim.stats.inference import Floats

Places = NDArray[np.intp]

FOLDS = 10
_PENALTIES = (0.25, 1.0, 4.0)


@dataclass(frozen=True)
class Options:
    """Where each item's options lie in an array whose last axis has them all."""

    sizes: Places

    @cached_property
    def item(self) -> Places:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def sums(self, values: Any) -> Floats:
        return np.asarray(np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=-1, dtype=float))

    def split(self, values: Floats) -> list[Floats]:
        return np.split(values, np.cumsum(self.sizes)[:-1])

    def normalised(self, values: Any) -> Floats:
        return np.asarray(values / self.sums(values)[..., self.item])

    def among(self, shares: Floats, known: Floats) -> Floats:
        """As shares of the options whose `known` share is not NaN, and 0 on the others."""
        return self.normalised((shares + 1e-12) * ~np.isnan(known))

    def distances(self, shares: Floats, known: Floats) -> Floats:
        """Each item's total variation distance."""
        return self.sums(np.abs(self.among(shares, known) - np.nan_to_num(known))) / 2


@dataclass(frozen=True)
class Rule:
    """A first `guess` at the shares, and the `features` (options, any) from which it is corrected."""

    guess: Floats
    features: Floats | None = None


def predict(
    options: Options,
    known: Floats,
    weights: Floats,
    folds: Places,
    rules: Mapping[str, Rule],
    blends: Mapping[str, Sequence[str]],
) -> dict[str, Floats]:
    """The shares that each blend of `rules` predicts. None has seen the known shares of its own fold.

    `weights` and `folds` are the items'. Folds count from 0, and are -1 for the items not to learn from.
    """
    is_known = folds >= 0
    rows = is_known[options.item]
    lesson = _Lesson(Options(options.sizes[is_known]), known[rows], weights[is_known], folds[is_known])
    tried = {name: _tried(rule, options, rows, lesson) for name, rule in rules.items()}

    predictions = {}
    for blend, names in blends.items():
        shares = np.array([own for name in names for own, _ in tried[name]])
        errors = np.array([own for name in names for _, own in tried[name]])
        votes = np.array([_votes(errors[:, fold], lesson.weights) for fold in range(errors.shape[1])])
        predictions[blend] = (votes[folds[options.item]].T * shares).sum(axis=0)
    return predictions


def dealt(batteries: Sequence[object]) -> Places:
    """A fold for each item. Batteries stay whole, and the largest go first, each to the emptiest fold."""
    members: dict[object, list[int]] = {}
    for place, battery in enumerate(batteries):
        members.setdefault(battery, []).append(place)
    folds, sizes = np.zeros(len(batteries), np.intp), np.zeros(FOLDS)
    for own in sorted(members.values(), key=len, reverse=True):
        folds[own] = emptiest = sizes.argmin()
        sizes[emptiest] += len(own)
    return folds


@dataclass(frozen=True)
class _Lesson:
    """Just the items to learn from."""

    options: Options
    known: Floats
    weights: Floats
    folds: Places

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1


def _tried(
    rule: Rule, options: Options, rows: NDArray[np.bool_], lesson: _Lesson
) -> list[tuple[Floats, Floats]]:
    """For each penalty, every option's prediction, and the errors (folds + 1, known items).

    Row f of the errors comes from fits that saw neither fold f nor the item, and is NaN on fold f itself.
    In the last row only the item's own fold was held out.
    """
    folds = lesson.folds[lesson.options.item]
    is_own_fold = np.arange(lesson.count + 1)[:, None] == lesson.folds

    def errors(shares: Floats) -> Floats:
        return np.where(is_own_fold, np.nan, lesson.options.distances(shares, lesson.known))

    if rule.features is None:
        return [(rule.guess, errors(rule.guess[rows]))]

    features, start = rule.features[:, rule.features[rows].any(axis=0)], np.sqrt(rule.guess)
    if features.shape[1] > rows.sum():  # the same fits, in no more dimensions than there are known options
        features = features @ np.linalg.qr(features[rows].T)[0]
    blocks = [features[rows][folds == fold] for fold in range(lesson.count)]
    weights = lesson.weights[lesson.options.item] * ~np.isnan(lesson.known)
    gaps = np.nan_to_num(np.sqrt(lesson.known) - start[rows])
    grams = [block.T @ (block * weights[folds == fold, None]) for fold, block in enumerate(blocks)]
    moments = [block.T @ (weights * gaps)[folds == fold] for fold, block in enumerate(blocks)]

    found = []
    for penalty in _PENALTIES:
        gram, moment = sum(grams) + penalty * np.eye(features.shape[1]), np.sum(moments, axis=0)
        shifts = np.zeros((lesson.count + 1, len(folds)))
        for one, other in combinations_with_replacement(range(lesson.count), 2):
            out = {one, other}
            fit = _solved(gram - sum(grams[f] for f in out), moment - sum(moments[f] for f in out))
            shifts[one, folds == other] = blocks[other] @ fit
            shifts[other, folds == one] = blocks[one] @ fit
        shifts[-1] = shifts[folds, np.arange(len(folds))]
        shift = features @ _solved(gram, moment)
        shift[rows] = shifts[-1]
        found.append((_shares(options, start + shift), errors(_shares(lesson.options, start[rows] + shifts))))
    return found


def _solved(gram: Floats, moment: Floats) -> Floats:
    return np.asarray(cho_solve(cho_factor(gram, check_finite=False), moment, check_finite=False))


def _shares(options: Options, roots: Floats) -> Floats:
    return options.normalised(np.maximum(roots, 1e-3) ** 2)


def _votes(errors: Floats, weights: Floats) -> Floats:
    """A weight for each rule, which falls by a factor of e for each usual item's error in its total.

    Few items cannot tell the rules apart, so they are averaged. Many items pick one.
    """
    totals = np.nansum(errors * weights, axis=1)
    usual = totals.min() / weights[~np.isnan(errors[0])].sum()
    votes = np.exp((totals.min() - totals) / (usual + 1e-9))
    return np.asarray(votes / votes.sum())
