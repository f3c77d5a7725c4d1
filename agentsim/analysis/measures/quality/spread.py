"""The few figures that tell noise, caricature and collapse from answers like people's.

All are of single sittings, as people's are, with each scale's range as the unit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.measures.items import code_ranges
from agentsim.analysis.measures.quality.steadiness import persona_share
from agentsim.analysis.measures.traits import traits
from agentsim.model.scoring import keyed
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import sitting_sds
from agentsim.stats.inference import Floats, jackknife_interval, mean, ratio, variance
from agentsim.stats.reliability import mean_correlation, pairwise_covariance

# Of the variance of one sitting, less than this comes from the persona.
MOSTLY_NOISE, NEARLY_ALL_NOISE = 0.5, 0.25
_GROUPS, _MOST_IN_GROUPS = 20, 400
_OUTER = 1 / 8


@dataclass(frozen=True)
class Sample:
    """Keyed answers and scores from 0 to 1. Where an instrument has no scales, each item stands for one."""

    scales: list[str]
    members: list[list[int]]
    lowest: Floats
    width: Floats
    answers: Floats
    scores: Floats

    @classmethod
    def of(cls, part: Responses) -> Self:
        lowest = np.fmin.reduce(part.codes, axis=1)
        width = code_ranges(part)
        values = keyed(part.instrument, part.values)
        if key := part.instrument.key():
            scales, scores = traits(part)
            members = [key[name] for name in scales]
        else:
            scales, scores = [item.id for item in part.instrument.items], values
            members = [[place] for place in range(len(scales))]
        answers = ratio(values - lowest, width)
        lowest, width = (np.array([mean(own[places]) for places in members]) for own in (lowest, width))
        whole = cls(scales, members, lowest, width, answers, ratio(scores - lowest, width))
        return whole.take(np.flatnonzero(~np.isnan(scores).all(axis=(1, 2))))

    def take(self, rows: NDArray[np.intp]) -> Self:
        return type(self)(
            self.scales, self.members, self.lowest, self.width, self.answers[rows], self.scores[rows]
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def has_single_items(self) -> bool:
        return max(map(len, self.members)) < 2

    @cached_property
    def means(self) -> Floats:
        return np.asarray(mean(mean(self.scores, axis=1), axis=0))

    @cached_property
    def sds(self) -> Floats:
        return sitting_sds(self.scores)

    @property
    def item_sd(self) -> float:
        return float(mean(sitting_sds(self.answers)))

    @property
    def persona_share(self) -> float:
        """The part of one sitting's variance that repeats. Blank where the repeats are copies, or absent."""
        return persona_share(self.scores) if mean(variance(self.answers, axis=1)) > 1e-12 else np.nan

    @property
    def item_r(self) -> float:
        sittings = self.answers.reshape(-1, self.answers.shape[2])
        scales = [places for places in self.members if len(places) > 1]
        return float(mean([mean_correlation(sittings[:, places]) for places in scales]))

    @property
    def scale_r(self) -> float:
        """The mean size of the correlations between scales that share no item."""
        if self.has_single_items:
            return np.nan
        correlations = pairwise_covariance(self.scores.reshape(-1, len(self.scales)))[1]
        are_apart = [[set(one).isdisjoint(other) for one in self.members] for other in self.members]
        return float(mean(np.abs(correlations[np.array(are_apart)])))

    @property
    def outer(self) -> float:
        """The share of scores in the outer eighths of the range."""
        known = self.scores[~np.isnan(self.scores)]
        return float(mean(np.abs(known - 0.5) >= 0.5 - _OUTER - 1e-9))

    def figures(self) -> dict[str, float]:
        return {
            "persona_share": self.persona_share,
            "item_r": self.item_r,
            "sd": float(mean(self.sds)),
            "scale_r": self.scale_r,
        }

    def margins(self, seed: int) -> dict[str, float]:
        """Half the width of each figure's 95% interval, by a jackknife over the personas."""
        rows = np.random.default_rng(seed).permutation(len(self))[:_MOST_IN_GROUPS]
        groups = np.arange(len(rows)) % _GROUPS
        left_out = [self.take(rows[groups != group]).figures() for group in np.unique(groups)]
        shrinking = np.sqrt(len(rows) / len(self))
        return {
            name: shrinking * jackknife_interval(0, [own[name] for own in left_out])[1]
            for name in left_out[0]
        }
