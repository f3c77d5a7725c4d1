"""Calibrating one condition: the predictions, their held-out errors, and the tables of both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.calibration.option_features import WITHOUT_ORDER, WITHOUT_PERSONAS, rules_for
from agentsim.analysis.measures.calibration.questions import (
    Question,
    Topline,
    options_of,
    raw_shares,
    real_options,
)
from agentsim.stats import share_errors
from agentsim.stats.calibration import dealt, predict
from agentsim.stats.inference import Floats, exact_interval

# These are our judgement.
FEWEST_ITEMS = 5  # to learn anything from
FEWEST_PEOPLE = 20  # on an item that is learnt from
MANY_PEOPLE = 200  # from here on, a prediction would add nothing to an item's own people
_FEWEST_ALIKE = 3  # known items of a shape, for what was learnt about its options' places to be trusted
_WIDER = 1.25  # for the intervals of other shapes
_USUAL_WORTH = 15  # an item counts half where its people's sampling error equals a usual prediction's
_RARE = 0.05


class Calibration:
    """`batteries` has the questions to learn from, each with the name of those it is held out with."""

    def __init__(
        self,
        questions: Sequence[Question],
        toplines: Mapping[Question, Topline],
        batteries: Mapping[Question, object],
    ) -> None:
        self.options, self.raw = options_of(questions), raw_shares(questions)
        own = [toplines.get(one) or Topline(np.full(len(one.codes), np.nan), 0) for one in questions]
        self.known = np.concatenate([topline.shares for topline in own])
        self.people = np.array([topline.people for topline in own], dtype=float)
        self.is_learnt = np.array([question in batteries for question in questions])
        self.batteries = [batteries[question] for question in questions if question in batteries]
        self.questions = _with_rare_ends_missing(questions, {one: toplines[one] for one in batteries})

    def _others_alike(self, keys: Sequence[object]) -> NDArray[np.intp]:
        counts = Counter(key for key, is_learnt in zip(keys, self.is_learnt, strict=True) if is_learnt)
        return np.asarray(np.array([counts[key] for key in keys]) - self.is_learnt)

    @cached_property
    def is_unlike(self) -> NDArray[np.bool_]:
        """For each item, whether few known ones have as many options, ordered or not as its own are."""
        return self._others_alike([question.shape for question in self.questions]) < _FEWEST_ALIKE

    @cached_property
    def _blends(self) -> dict[str, Floats]:
        folds = np.full(len(self.questions), -1)
        folds[self.is_learnt] = dealt(self.batteries)
        weights = 1 / (1 + _USUAL_WORTH / np.maximum(self.people, 1))
        rules = rules_for(self.questions)
        blends = {"all": tuple(rules), "no_model": WITHOUT_PERSONAS, "orderless": WITHOUT_ORDER}
        return predict(self.options, self.known, weights, folds, rules, blends)

    @cached_property
    def predictions(self) -> dict[str, Floats]:
        """By each predictor. None has seen the people of the item, or of its battery."""
        # What holds for the places of four options holds in part for seven, and not for an unordered list.
        has_kin = self._others_alike([one.item.is_scored for one in self.questions]) >= _FEWEST_ALIKE
        orderless = (self.is_unlike * np.where(has_kin, 0.5, 1))[self.options.item]
        return {
            "raw": self.raw,
            "calibrated": (1 - orderless) * self._blends["all"] + orderless * self._blends["orderless"],
            "no_model": self._blends["no_model"],
            "uniform": self.options.normalised(np.ones(len(self.raw))),
        }

    @cached_property
    def _is_checked(self) -> NDArray[np.bool_]:
        """For each option, whether its error is measured."""
        return np.asarray(self.is_learnt[self.options.item] & ~np.isnan(self.known))

    def _checked(self, shares: Floats) -> Floats:
        comparable = np.where(self.is_learnt[self.options.item], self.known, 0)
        return self.options.among(shares, comparable)[self._is_checked]

    def distances(self, predictor: str) -> Floats:
        """For each item that is learnt from."""
        gaps = np.abs(self._checked(self.predictions[predictor]) - self.known[self._is_checked])
        return self._by_learnt_item(gaps / 2)

    def _by_learnt_item(self, values: Floats) -> Floats:
        sums = np.bincount(self.options.item[self._is_checked], values, len(self.questions))
        return np.asarray(sums[self.is_learnt])

    def worth(self, predictor: str) -> float:
        people = self.people[self.options.item][self._is_checked]
        return share_errors.worth(
            self._checked(self.predictions[predictor]), self.known[self._is_checked], people
        )

    @property
    def floor(self) -> float:
        """The distance that a perfect prediction would still show, from the people's own sampling."""
        people = self.people[self.options.item][self._is_checked]
        distances = share_errors.sampling_distances(self.known[self._is_checked], people)
        return float(self._by_learnt_item(distances).mean())

    def _margin(self, shares: Floats, among: NDArray[np.bool_]) -> float:
        """From the errors on some of the options. NaN where too few items have them."""
        gaps = share_errors.angles(self._checked(shares)) - share_errors.angles(self.known[self._is_checked])
        items = len(np.unique(self.options.item[self._is_checked & among]))
        return share_errors.margin(gaps[among[self._is_checked]], items) if items >= FEWEST_ITEMS else np.nan

    def _margins(self) -> Floats:
        predicted, is_real = self.predictions["calibrated"], real_options(self.questions)
        usual = self._margin(predicted, is_real)
        wider = _WIDER * max(usual, self._margin(self._blends["orderless"], is_real))
        margins = np.where(self.is_unlike[self.options.item], wider, usual)
        # Few people refuse, and many may not know, so a missing option is judged by those of its own label.
        labels = np.array([label.casefold() for one in self.questions for label in one.labels], dtype=object)
        for label in set(labels[~is_real & self._is_checked]):
            alike = ~is_real & (labels == label)
            if not np.isnan(own := self._margin(predicted, alike)):
                margins[alike] = own
        return margins

    @cached_property
    def sources(self) -> NDArray[np.str_]:
        """For each item, what its `calibrated` shares rest on."""
        return np.select([self.people == 0, self.people < MANY_PEOPLE], ["predicted", "combined"], "held out")

    @cached_property
    def estimates(self) -> tuple[Floats, Floats, Floats]:
        """The calibrated shares and their intervals. A few people are added to the prediction's worth."""
        predicted = self.predictions["calibrated"]
        low, high = share_errors.interval_around(predicted, self._margins())
        is_combined = (self.sources == "combined")[self.options.item]
        people = np.where(is_combined, self.people[self.options.item], 0)
        # The people say nothing of an option that they were not offered.
        is_unoffered = np.isnan(self.known)
        offered = 1 - self.options.sums(predicted * is_unoffered)[self.options.item]
        sample = np.where(is_unoffered, predicted, self.known * offered)
        weight = max(self.worth("calibrated"), 1)
        shares = (weight * predicted + people * sample) / (weight + people)
        combined_low, combined_high = exact_interval(shares, weight + people)
        is_combined &= ~is_unoffered
        return shares, np.where(is_combined, combined_low, low), np.where(is_combined, combined_high, high)


def _with_rare_ends_missing(
    questions: Sequence[Question], toplines: Mapping[Question, Topline]
) -> list[Question]:
    """A last option that people hardly choose on any item stands off the scale, whatever it is called."""

    def end(question: Question) -> tuple[int, str] | None:
        return (question.real, question.labels[-1]) if 2 < question.real == len(question.codes) else None

    lasts: dict[object, list[float]] = {}
    for question, topline in toplines.items():
        if end(question):
            lasts.setdefault(end(question), []).append(topline.shares[-1])
    rare = {key for key, own in lasts.items() if len(own) >= FEWEST_ITEMS and np.quantile(own, 0.9) < _RARE}
    return [replace(one, real=one.real - 1) if end(one) in rare else one for one in questions]


def tables_of(calibration: Calibration, margin: float) -> dict[str, pd.DataFrame]:
    """`margin` is the precision that is wanted of each share."""
    return {
        "errors": _errors(calibration),
        "summary": _summary(calibration),
        "shares": _shares(calibration),
        "items": _items(calibration, margin),
    }


def _errors(calibration: Calibration) -> pd.DataFrame:
    rows = []
    for name in calibration.predictions:
        distances = share_errors.mean_over_batteries(calibration.distances(name), calibration.batteries)
        rows.append((name, *np.clip(distances, 0, 1), calibration.worth(name)))
    return pd.DataFrame(rows, columns=["predictor", "distance", "low", "high", "worth"])


def _summary(calibration: Calibration) -> pd.DataFrame:
    distances = calibration.distances("calibrated")
    gains = calibration.distances("no_model") - distances
    gain, low, high = share_errors.mean_over_batteries(gains, calibration.batteries)
    row = {
        "known_items": len(distances),
        "batteries": len(set(calibration.batteries)),
        "other_items": len(calibration.questions) - len(distances),
        "gain": gain,
        "gain_low": low,
        "gain_high": high,
        "bound_90": share_errors.bound(distances, 0.9),
        "floor": calibration.floor,
    }
    return pd.DataFrame([row])


def _shares(calibration: Calibration) -> pd.DataFrame:
    names = [
        (question.instrument, question.id, code, label)
        for question in calibration.questions
        for code, label in zip(question.codes, question.labels, strict=True)
    ]
    shares, low, high = calibration.estimates
    return pd.DataFrame(names, columns=["instrument", "item", "option", "label"]).assign(
        raw=calibration.raw,
        calibrated=shares,
        low=low,
        high=high,
        known=calibration.known,
        predicted=calibration.predictions["calibrated"],
        source=calibration.sources[calibration.options.item],
    )


def _items(calibration: Calibration, margin: float) -> pd.DataFrame:
    people, (_, low, high) = calibration.people, calibration.estimates
    wanted = np.array(
        [own.max() for own in calibration.options.split(share_errors.people_for(margin, low, high))]
    )
    table = pd.DataFrame(
        {
            "instrument": [question.instrument for question in calibration.questions],
            "item": [question.id for question in calibration.questions],
            "source": calibration.sources,
            "personas": [question.answering for question in calibration.questions],
            "people": np.where(np.isinf(people), np.nan, people),
            "people_needed": np.ceil(np.maximum(wanted - people - calibration.worth("calibrated"), 0)),
            "unlike": calibration.is_unlike,
        }
    )
    for name in ("raw", "calibrated", "no_model"):
        table.loc[calibration.is_learnt, name] = calibration.distances(name)
    return table
