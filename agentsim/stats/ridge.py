"""Cross-validated ridge regression: each person's answer, predicted by a fit to other people's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from agentsim.stats.inference import Floats

FOLDS = 5
_MOST_COMPONENTS = 150
_MOST_CLASSES = 101
_PENALTIES = np.logspace(-4, 3, 22)  # for each person in the fit
# Generalised cross-validation overfits small samples unless a degree of freedom costs more than 1.
_COST_OF_FREEDOM = 1.4


class Predicted(NamedTuple):
    """The likeliest answer, and the mean one. Both are NaN where the person gave none."""

    guess: Floats
    level: Floats


class _Fit(NamedTuple):
    """`error` is the SD of the errors to be expected on other people."""

    centre: Floats
    intercepts: Floats
    slopes: Floats
    error: float

    def departures(self, features: Floats) -> Floats:
        return np.asarray(features @ self.slopes - self.centre @ self.slopes)


class CrossValidation:
    """`features` is (people, features), on like scales and without gaps."""

    def __init__(self, features: Floats, weights: Floats, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._features = _condensed(features)
        self._weights = weights * weights.sum() / (weights**2).sum()  # they add up to the effective size
        self._folds = [np.sort(rows) for rows in np.array_split(rng.permutation(len(features)), FOLDS)]
        self._noise = rng.standard_normal(len(features))
        rooted = np.column_stack([np.ones(len(features)), self._features]) * np.sqrt(self._weights)[:, None]
        self._designs = [rooted[rows] for rows in self._folds]
        self._grams = [design.T @ design for design in self._designs]

    def predict(self, answers: Floats, is_ordered: bool) -> Predicted:
        answered = ~np.isnan(answers)
        weights = self._weights * answered
        classes = np.unique(answers[answered])
        # Of two options the higher is as good as a level, so only more of them need a column each.
        by_class = not is_ordered and len(classes) > 2
        usual = np.average(np.nan_to_num(answers), weights=weights)
        targets = (answers[:, None] == classes) * 1.0 if by_class else np.nan_to_num(answers - usual)[:, None]

        grams = [self._gram(fold, answered[rows]) for fold, rows in enumerate(self._folds)]
        rooted = targets * np.sqrt(weights)[:, None]
        crosses = [design.T @ rooted[rows] for design, rows in zip(self._designs, self._folds, strict=True)]
        guess, level = np.full((2, len(answers)), np.nan)
        for fold, rows in enumerate(self._folds):
            training = weights.copy()
            training[rows] = 0
            if not training.any():
                guess[rows], level[rows] = classes[0], usual
                continue
            squares = float(training @ (targets**2).sum(axis=1))
            fit = _fitted(sum(grams) - grams[fold], sum(crosses) - crosses[fold], squares)
            departures = fit.departures(self._features)
            if by_class:
                guess[rows] = classes[(fit.intercepts + departures[rows]).argmax(axis=1)]
                continue
            # A fold's own intercept is high where its people's answers are low, and would bias r downward.
            level[rows] = usual + departures[:, 0][rows]
            fitted = usual + fit.intercepts[0] + departures[:, 0]
            guess[rows] = self._likeliest(fitted, fit.error, answers, training, rows)
        return Predicted(np.where(answered, guess, np.nan), np.where(answered, level, np.nan))

    def _gram(self, fold: int, answered: NDArray[np.bool_]) -> Floats:
        """Most items have few gaps, and taking those away is then much less work."""
        if answered.mean() < 0.5:
            present = self._designs[fold][answered]
            return np.asarray(present.T @ present)
        absent = self._designs[fold][~answered]
        return np.asarray(self._grams[fold] - absent.T @ absent)

    def _likeliest(
        self, fitted: Floats, error: float, answers: Floats, training: Floats, rows: NDArray[np.intp]
    ) -> Floats:
        """As in an ordered probit: fit plus noise is cut where it gives the training answers' shares.

        Rounding the fit instead would never guess an end of the scale, even where most people are there.
        """
        used = training > 0
        classes, places = np.unique(answers[used], return_inverse=True)
        if len(classes) in (1, 2) or len(classes) > _MOST_CLASSES:
            return np.asarray(classes[np.searchsorted((classes[1:] + classes[:-1]) / 2, fitted[rows])])
        weights = training[used]
        noisy = np.concatenate([fitted[used] + sign * error * self._noise[used] for sign in (1, -1)])
        order = np.argsort(noisy)
        halves = np.tile(weights / 2, 2)[order]
        cuts = np.interp(
            np.bincount(places, weights).cumsum()[:-1], halves.cumsum() - halves / 2, noisy[order]
        )
        below = ndtr((cuts - fitted[rows, None]) / max(error, 1e-9))
        return np.asarray(classes[np.diff(below, prepend=0, append=1).argmax(axis=1)])


def _condensed(features: Floats) -> Floats:
    """Very many features are cut to their principal components, which ridge regression favours anyway."""
    centred = features - features.mean(axis=0)
    if centred.shape[1] <= _MOST_COMPONENTS:
        return np.asarray(centred)
    if len(centred) < centred.shape[1]:
        left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        return np.asarray((left * sizes)[:, :_MOST_COMPONENTS])
    return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_MOST_COMPONENTS:])


def _fitted(gram: Floats, cross: Floats, squares: float) -> _Fit:
    """From weighted sums of products with a column of ones first. Generalised cross-validation tunes it."""
    count = gram[0, 0]
    centre, intercepts = gram[0, 1:] / count, cross[0] / count
    sizes, axes = np.linalg.eigh(gram[1:, 1:] - count * np.outer(centre, centre))
    sizes = sizes.clip(0)
    along = axes.T @ (cross[1:] - count * np.outer(centre, intercepts))

    penalties = count * _PENALTIES[:, None]
    explained = (sizes + 2 * penalties) / (sizes + penalties) ** 2 @ (along**2).sum(axis=1)
    residual = (squares - count * intercepts @ intercepts - explained).clip(0) / count
    spare = 1 - _COST_OF_FREEDOM * (sizes / (sizes + penalties)).sum(axis=1) / count
    errors = np.where(spare > 0, residual / np.maximum(spare, 1e-9) ** 2, np.inf)
    best = int(errors.argmin())
    slopes = axes @ (along / (sizes + penalties[best])[:, None])
    return _Fit(centre, intercepts, slopes, float(np.sqrt(min(errors[best], residual[-1]))))
