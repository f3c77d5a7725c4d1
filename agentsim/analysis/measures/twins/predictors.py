"""The twins' predictions of their people, and those of their rivals."""

from typing import NamedTuple

import numpy as np

from agentsim.analysis.measures.twins.twinning import Twinned
from agentsim.model.twin import is_ordered
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, blanks_allowed
from agentsim.stats.ridge import CrossValidation

# Twins are dealt to the wrong people until each item has had about this many of them.
_DEALT, _MOST_DEALS = 10_000, 50


class Predictor(NamedTuple):
    """Arrays of (tries, people, items), whose tries are averaged over.

    `guess` is the answer that is held to be likeliest, and `level` the mean one, which is correlated.
    """

    guess: Floats
    level: Floats

    @classmethod
    def once(cls, guess: Floats, level: Floats) -> "Predictor":
        return cls(guess[None], level[None])


def predictors(pairs: Twinned, weights: Floats) -> dict[str, Predictor]:
    """`weights` are those of all the people."""
    twins, rng = pairs.twins, np.random.default_rng(pairs.twins.seed)
    levels = np.where(np.isnan(pairs.answers), np.nan, twins.means)
    found = {"twins": Predictor.once(np.where(np.isnan(levels), np.nan, _best_guess(twins, rng)), levels)}
    if twins.is_expected or twins.values.shape[1] > 1:
        sittings = twins.sittings.values.swapaxes(0, 1)
        found["one_sitting"] = Predictor(sittings, sittings)
    commonest = [_commonest(answers, weights) for answers in pairs.people.values[:, 0].T]
    everywhere = np.broadcast_to(commonest, levels.shape)
    found["commonest"] = Predictor.once(everywhere, everywhere)
    found["shuffled"] = _shuffled(found["twins"], weights[pairs.rows], rng)
    if pairs.features.size:
        found["regression"] = _regression(pairs, weights)
    return found


def _best_guess(twins: Responses, rng: np.random.Generator) -> Floats:
    """The likeliest option, or the commonest over the repeats. The rivals guess so too.

    A tie is settled by lot. An averaged answer counts as the nearest option, and numbers as their median.
    """
    guesses = np.full(twins.means.shape, np.nan)
    for place, item in enumerate(twins.instrument.items):
        codes = np.array(twins.instrument.codes_of(item))
        if not len(codes):
            with blanks_allowed():
                guesses[:, place] = np.nanmedian(twins.values[:, :, place], axis=1)
            continue
        shares = twins.shares[:, place, : len(codes)]
        merits = np.where(np.isnan(shares), -np.abs(twins.means[:, place, None] - codes), shares)
        guesses[:, place] = codes[(merits + 1e-9 * rng.random(merits.shape)).argmax(axis=1)]
    return guesses


def _commonest(answers: Floats, weights: Floats) -> float:
    answered = ~np.isnan(answers)
    values, places = np.unique(answers[answered], return_inverse=True)
    return float(values[np.bincount(places, weights[answered]).argmax()])


def _shuffled(twins: Predictor, weights: Floats, rng: np.random.Generator) -> Predictor:
    """Each person gets the twins of others who have the item, and never their own."""
    _, people, items = twins.guess.shape
    deals = int(np.clip(_DEALT // people, 1, _MOST_DEALS))
    guess, level = np.full((2, deals, people, items), np.nan)
    for item in range(items):
        rows = np.flatnonzero(~np.isnan(twins.guess[0, :, item]) & (weights > 0))
        if len(rows) < 2:
            continue
        # By weight, from a line on which each twin has its stretch, and with the person's own cut out.
        ends, own = weights[rows].cumsum(), weights[rows]
        evenly = (np.arange(deals)[:, None] + rng.random((deals, len(rows)))) / deals
        points = evenly * (ends[-1] - own)
        points = np.where(points >= ends - own, points + own, points)
        strangers = rows[np.searchsorted(ends, points, side="right").clip(max=len(rows) - 1)]
        guess[:, rows, item] = twins.guess[0, strangers, item]
        level[:, rows, item] = twins.level[0, strangers, item]
    return Predictor(guess, level)


def _regression(pairs: Twinned, weights: Floats) -> Predictor:
    fits = CrossValidation(pairs.features, weights[pairs.taught], pairs.twins.seed)
    places = np.searchsorted(pairs.taught, pairs.rows)
    guess, level = np.full((2, *pairs.answers.shape), np.nan)
    for place, item in enumerate(pairs.people.instrument.items):
        predicted = fits.predict(pairs.people.values[pairs.taught, 0, place], is_ordered(item))
        guess[:, place], level[:, place] = predicted.guess[places], predicted.level[places]
    return Predictor.once(guess, level)
