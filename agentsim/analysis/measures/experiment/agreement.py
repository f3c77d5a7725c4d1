"""The personas' effects beside people's: do they go together, point the same way, and have the same size?"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.experiment.estimates import EFFECT, adjusted, gaps
from agentsim.stats.cell_model import Influence
from agentsim.stats.inference import Z_95, Bounded, Floats, blanks_allowed, ratio

FEWEST_FOR_R = 4
_DRAWS = 2_000
_FIGURES = ["estimate", "se", "low", "high", "q", "n"]


@dataclass(frozen=True)
class Agreement:
    """Sizes are in SDs of the people's answers, so that outcomes with different ranges can be pooled.

    `observed_r` is of the estimates as they are. `r`, `exaggeration` and `error` are net of both samples'
    noise, and their intervals are about these effects, not about other experiments. `wrong_signs` counts
    among the `clear` effects of the people: from those surely reversed to those that may be.
    """

    table: pd.DataFrame
    count: int
    observed_r: float
    r: Bounded
    clear: int
    wrong_signs: Bounded
    exaggeration: Bounded
    error: Bounded

    @classmethod
    def of(cls, personas: pd.DataFrame, people: pd.DataFrame, seed: int) -> Self | None:
        """None if no effect has an interval in both."""
        if personas.empty or people.empty:
            return None
        ours = personas.merge(people[EFFECT], on=EFFECT)
        theirs = ours[EFFECT].merge(people, on=EFFECT)
        for own in (ours, theirs):
            own["q"] = adjusted(own.p.to_numpy(), own)
        table = ours.assign(**{f"people_{name}": theirs[name] for name in _FIGURES}, **gaps(ours, theirs))
        counts = ours.low.notna() & theirs.low.notna() & (theirs.sd > 0) & ~ours.mirrors
        if not counts.any():
            return None
        ours, theirs = ours[counts], theirs[counts]
        rng, unit = np.random.default_rng(seed), theirs.sd.to_numpy()
        x, y = _Noisy.of(ours, unit, rng), _Noisy.of(theirs, unit, rng)
        observed_r, r = _correlation(x, y)
        clear = theirs.q < ALPHA
        return cls(
            table.assign(unit=pd.Series(unit, ours.index)),
            len(ours),
            observed_r,
            r,
            int(clear.sum()),
            _wrong_signs(ours[clear], np.sign(theirs.estimate[clear].to_numpy())),
            _size_ratio(x.squares(), y.squares()),
            _size_ratio(x.less(y).squares(), y.squares()),
        )

    def summary(self) -> pd.DataFrame:
        rows = [
            ("correlation", *Bounded(self.observed_r), self.count),
            ("correlation net of noise", *self.r, self.count),
            ("wrong signs", *self.wrong_signs, self.clear),
            ("exaggeration", *self.exaggeration, self.count),
            ("relative error", *self.error, self.count),
        ]
        table = pd.DataFrame(rows, columns=["measure", "value", "low", "high", "effects"])
        return table.replace(np.inf, np.nan)


class _Noisy(NamedTuple):
    """Row 0 of `values` has the estimates, and each other row has them with a row of `added` noise.

    `errors` are draws of the noise that they have already. `added` is the same, as wide as their intervals.
    """

    values: Floats
    errors: Floats
    added: Floats

    @classmethod
    def of(cls, effects: pd.DataFrame, unit: Floats, rng: np.random.Generator) -> "_Noisy":
        normal = _related_normals(effects.influence.tolist(), rng)
        own = normal * effects.se.to_numpy() / unit
        widened = normal * (effects.high - effects.estimate).to_numpy() / Z_95 / unit
        estimates = effects.estimate.to_numpy() / unit
        return cls(np.vstack([estimates, estimates + widened]), own, widened)

    def centred(self) -> "_Noisy":
        return _Noisy(*(own - own.mean(axis=1, keepdims=True) for own in self))

    def less(self, other: "_Noisy") -> "_Noisy":
        return _Noisy(*(one - two for one, two in zip(self, other, strict=True)))

    def squares(self) -> Floats:
        """Each row's sum of squares, less what its noise adds to that."""
        sums = (self.values**2).sum(axis=1) - (self.errors**2).sum(axis=1).mean()
        sums[1:] -= (self.added**2).sum(axis=1).mean()
        return np.asarray(sums)


def _related_normals(influences: list[Influence], rng: np.random.Generator) -> Floats:
    """Standard normal draws, correlated as the errors of effects are that share respondents."""
    parts = np.zeros((max(own.clusters.max() for own in influences) + 1, len(influences)))
    for place, own in enumerate(influences):
        parts[own.clusters, place] = own.parts
    parts = np.nan_to_num(ratio(parts, np.linalg.norm(parts, axis=0)))
    correlations = parts.T @ parts
    np.fill_diagonal(correlations, 1)
    return rng.multivariate_normal(np.zeros(len(influences)), correlations, _DRAWS, method="eigh")


def _ends(lows: Floats, highs: Floats) -> tuple[float, float]:
    low = np.quantile(lows[1:], ALPHA / 2, method="lower")
    return float(low), float(np.quantile(highs[1:], 1 - ALPHA / 2, method="higher"))


def _size_ratio(above: Floats, below: Floats) -> Bounded:
    """Where the people's effects may be nothing, the ratio has no upper end."""
    with blanks_allowed():
        ratios = np.sqrt(np.maximum(above, 0) / np.maximum(below, 0))
    return Bounded(
        ratios[0], *_ends(np.where(np.isnan(ratios), 0, ratios), np.where(below > 0, ratios, np.inf))
    )


def _correlation(x: _Noisy, y: _Noisy) -> tuple[float, Bounded]:
    if x.values.shape[1] < FEWEST_FOR_R:
        return np.nan, Bounded(np.nan)
    x, y = x.centred(), y.centred()
    products = (x.values * y.values).sum(axis=1)
    with blanks_allowed():
        observed = products[0] / np.sqrt((x.values[0] ** 2).sum() * (y.values[0] ** 2).sum())
        r = np.clip(products / np.sqrt(x.squares()) / np.sqrt(y.squares()), -1, 1)
    # Effects that may all be alike may have any correlation.
    return observed, Bounded(r[0], *_ends(np.nan_to_num(r, nan=-1), np.nan_to_num(r, nan=1)))


def _wrong_signs(ours: pd.DataFrame, signs: Floats) -> Bounded:
    is_reversed = ours.estimate * signs < 0
    may_be = np.minimum(ours.low * signs, ours.high * signs) < 0
    return Bounded(int(is_reversed.sum()), int((is_reversed & (ours.q < ALPHA)).sum()), int(may_be.sum()))
