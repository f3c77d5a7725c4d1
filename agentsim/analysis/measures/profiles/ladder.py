"""The ladder of profile detail: each condition's measures, and their change from one to another."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.measures.independence import design_effect
from agentsim.analysis.measures.pairing import RICHER, differences, has_no_persona, profile_words, shared_rows
from agentsim.analysis.measures.profiles.age_curves import Curves, fit_all
from agentsim.analysis.measures.quality.distinctness import MOST_CLUSTERED, distinctness, scores_by_id
from agentsim.analysis.measures.quality.faults import faults_of
from agentsim.analysis.measures.quality.people import people_for
from agentsim.analysis.measures.quality.spread import Sample
from agentsim.analysis.measures.quality.steadiness import between_sd, persona_share, steadiness
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import NotApplicable
from agentsim.results.responses import Responses
from agentsim.stats.clustering import REFITTING, Clustering
from agentsim.stats.dispersion import trait_variances
from agentsim.stats.inference import (
    Bounded,
    Floats,
    interval,
    jackknife_interval,
    mean,
    mean_interval,
    ratio,
    variance,
)

_GROUPS = 20


@dataclass(frozen=True)
class Rung:
    """A condition. It keeps what is slow to work out, since it is an end of several steps."""

    part: Responses
    level: str | None
    curves: Curves | None

    @cached_property
    def words(self) -> float:
        return profile_words(self.part)

    @cached_property
    def scores(self) -> Floats:
        return traits(self.part, self.level)[1]

    @cached_property
    def clustering(self) -> Clustering | None:
        scores = scores_by_id(self.part, self.level, MOST_CLUSTERED)
        return Clustering.of(np.array(list(scores.values())), 1) if len(scores) > 1 else None

    @cached_property
    def faults(self) -> set[str]:
        found = faults_of(
            Sample.of(self.part), people_for(self.part), self.part.seed, design_effect(self.part)
        )
        return {fault.verdict for fault in found if fault.is_firm}

    def take(self, rows: NDArray[np.intp]) -> "Rung":
        """Some of the personas. The curves stay those of all."""
        if np.array_equal(rows, np.arange(len(self.part.personas))):
            return self
        return Rung(self.part.take(rows), self.level, self.curves)

    def row(self, parts: list[Responses]) -> dict[str, Any]:
        """Its measures. `parts` are all the conditions, among which may be one with no persona."""
        part, steady = self.part, steadiness(self.part, self.level)
        row = {"condition": part.condition.name, "personas": len(part.personas), "words": round(self.words)}
        row |= (
            Bounded(steady["trait_sd"], steady["low"], steady["high"]).named("trait_sd")
            | Bounded(*np.clip(_jackknifed(persona_share, self.scores), 0, 1)).named("persona_share")
            | Bounded().named("ari")
            | Bounded().named("distance")
        )
        if self.clustering:
            distinct = distinctness(part, self.clustering)
            row |= Bounded(distinct["ari"], distinct["low"], distinct["high"]).named("ari")
        row |= {name: steady[name] for name in ("between_personas_sd", "random_sd")}
        row |= {"distance_floor": np.nan, "distance_random": np.nan}
        if curves := self.curves:
            row |= Bounded(curves.distance[-1], *curves.bounds[:, -1]).named("distance") | {
                "distance_floor": curves.floor[:, -1].mean(),
                "distance_random": curves.random[-1],
            }
        row |= Bounded().named("from_no_persona")
        simulated = part.simulated
        if simulated is None:
            return row | {"wrote_and_answered": False}
        model = simulated.model.name
        bare = [
            one
            for one in parts
            if has_no_persona(one) and one.simulated and one.simulated.model.name == model
        ]
        if bare and row["words"]:
            nearest = min(bare, key=lambda other: len(differences(part, other)))
            row |= Bounded(*_from_baseline(self.scores, traits(nearest, self.level)[1])).named(
                "from_no_persona"
            )
        return row | {"wrote_and_answered": simulated.writer is not None and simulated.writer.name == model}


@dataclass(frozen=True)
class Step:
    """Two rungs, cut to as many personas each. `confounds` are what differs besides the profiles."""

    before: Rung
    after: Rung
    confounds: list[str]
    adds_detail: bool
    is_whole: bool

    @classmethod
    def between(cls, poor: Rung, rich: Rung) -> Self:
        here, there = shared_rows(poor.part, rich.part)
        confounds = differences(poor.part, rich.part)
        fewer = min(len(poor.part.personas), len(rich.part.personas))
        if len(here) < max(2, fewer / 2):
            confounds.append("the population")
            # The Rand index and the distance depend on the size of the group. Strangers are paired
            # by their place, which turns each paired interval into that of two independent samples.
            here, there = _sampled_rows(poor.part, fewer), _sampled_rows(rich.part, fewer)
        before, after = poor.take(here), rich.take(there)
        is_whole = before is poor and after is rich
        return cls(before, after, confounds, rich.words >= RICHER * poor.words, is_whole)

    def row(self, draws: int) -> dict[str, Any]:
        """The change in each measure."""
        scores = self.before.scores, self.after.scores
        noise_before, noise_after = (np.sqrt(trait_variances(own)) for own in scores)
        row: dict[str, Any] = {
            "poorer": self.before.part.condition.name,
            "richer": self.after.part.condition.name,
            "personas": len(scores[0]),
        }
        return (
            row
            | Bounded(*mean_interval(noise_after - noise_before)).named("trait_sd")
            | _jackknifed(_share_gain, *scores).named("persona_share")
            | self._ari_gain().named("ari")
            | self._distance_change(draws).named("distance")
            | _jackknifed_ratio(_spread_ratio, *scores).named("spread_ratio")
            | _jackknifed_ratio(_sd_ratio, *scores).named("sd_ratio")
        )

    def _ari_gain(self) -> Bounded:
        one, other = self.before.clustering, self.after.clustering
        if not one or not other:
            return Bounded()
        without_one, without_other = one.left_out(), other.left_out()
        if len(without_one) != len(without_other):
            return Bounded()
        gain = other.ari - one.ari
        return Bounded(gain, *jackknife_interval(gain, REFITTING * (without_other - without_one)))

    def _distance_change(self, draws: int) -> Bounded:
        first, second = self.before.curves, self.after.curves
        if not first or not second:
            return Bounded()
        # A step that is judged uses all the ages that its own ends share, whatever other rungs lack.
        if not self.confounds or not self.is_whole:
            parts = [self.before.part, self.after.part]
            with suppress(NotApplicable, ValueError):  # too few of the personas are left
                first, second = fit_all(parts, first.baseline, draws, at_shared_ages=True)[0]
        change = (second.distance - first.distance)[-1]
        resampled = (second.resampled - first.resampled)[:, -1]
        low, high = change + interval(resampled - mean(resampled))
        return Bounded(change, low, high)


def _sampled_rows(part: Responses, count: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(part.seed).permutation(len(part.personas))[:count])


def _share_gain(before: Floats, after: Floats) -> float:
    return persona_share(after) - persona_share(before)


def _spread_ratio(before: Floats, after: Floats) -> float:
    return float(ratio(between_sd(after), between_sd(before)))


def _sd_ratio(before: Floats, after: Floats) -> float:
    """Of single sittings, so it needs no repeats."""
    return float(np.sqrt(ratio(mean(variance(after, axis=0)), mean(variance(before, axis=0)))))


def _jackknifed(statistic: Callable[..., float], *scores: Floats) -> Bounded:
    """The statistic of some arrays of as many personas, and its 95% interval."""
    groups, value = np.arange(len(scores[0])) % _GROUPS, statistic(*scores)
    left_out = [statistic(*(own[groups != group] for own in scores)) for group in np.unique(groups)]
    return Bounded(value, *jackknife_interval(value, left_out))


def _jackknifed_ratio(statistic: Callable[..., float], *scores: Floats) -> Bounded:
    """With few personas the interval would reach under 0, where no ratio of SDs lies."""
    value, low, high = _jackknifed(statistic, *scores)
    return Bounded(value, float(np.maximum(low, 0)), high)


def _from_baseline(own: Floats, base: Floats) -> list[float]:
    """The root-mean-square gap to the no-persona scores, less what noise alone would put there."""
    noise = sum(np.nan_to_num(ratio(variance(s, axis=1), (~np.isnan(s)).sum(axis=1))) for s in (own, base))
    squares = mean((mean(own, axis=1) - mean(base, axis=1)) ** 2 - noise, axis=1)
    return [float(np.sqrt(np.maximum(value, 0))) for value in mean_interval(squares)]
