"""Each trait's curve by age, and its distance from people's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from agentsim.analysis import drawing
from agentsim.analysis.measures.comparison.baselines import Baseline
from agentsim.analysis.measures.traits import random_sd
from agentsim.analysis.snapshot import NotApplicable
from agentsim.model.scoring import midpoints
from agentsim.results.responses import Responses
from agentsim.stats.curves import distance, trend
from agentsim.stats.dispersion import sitting_sds
from agentsim.stats.inference import Floats, bootstrap, interval, mean, ratio, variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS = {"raw": "scale points", "percentile": "percentile points", "shape": "T points"}
_AXIS = {"raw": "Mean score", "percentile": "Percentile", "shape": "T-score, centred"}
FEWEST = 10
_GUESSES = 20


def _scores(part: Responses, baseline: Baseline) -> Floats:
    columns = [part.scores.scales.index(name) for name in baseline.traits]
    return baseline.in_unit(part, part.scores.mean[..., columns], part.sittings.scores.mean[..., columns])


def _usable(part: Responses, baseline: Baseline) -> tuple[Responses, Floats, Floats]:
    """The personas within the baseline's ages that have every trait, their ages and their scores."""
    ages = np.array([persona.age for persona in part.personas], dtype=float)
    is_scored = ~np.isnan(mean(_scores(part, baseline), axis=1)).any(axis=1)
    rows = np.flatnonzero(is_scored & (ages >= baseline.ages[0]) & (ages <= baseline.ages[1]))
    own = part.take(rows)
    return own, ages[rows], _scores(own, baseline)


def fit_all(
    parts: Sequence[Responses], baseline: Baseline, draws: int, at_shared_ages: bool = False
) -> tuple[list["Curves"], list[str]]:
    """The curves of each part that has enough personas, and a sentence for each that has not."""
    usable = [_usable(baseline.comparable(part), baseline) for part in parts]
    points = [baseline.points(ages) if len(ages) >= FEWEST else [] for _, ages, _ in usable]
    if at_shared_ages:
        of_curves = [own for own in points if len(own) > 1]
        points = [[point for point in own if all(point in other for other in of_curves)] for own in points]
    need = f"{FEWEST} or more personas spread over the baseline's ages"
    if baseline.unit == "percentile":
        need += ", each male or female"
    fitted = [
        Curves.of(*own, baseline, at, draws) for own, at in zip(usable, points, strict=True) if len(at) > 1
    ]
    if not fitted:
        raise NotApplicable(need)
    return fitted, [
        f"{part.condition.name} has no curve: it needs {need}."
        for part, at in zip(parts, points, strict=True)
        if len(at) < 2
    ]


def _guesses(part: Responses, baseline: Baseline, middle: Floats, rng: np.random.Generator) -> list[Floats]:
    """Populations that answer at random. Their repeats are averaged as the personas' are, up to a limit."""
    noise = rng.normal(size=(len(part.personas), _GUESSES, len(baseline.traits)))
    sittings = baseline.in_unit(part, middle + random_sd(part, baseline.traits) * noise)
    repeats = np.arange(_GUESSES if part.is_expected else min(part.values.shape[1], _GUESSES))
    return [sittings[:, (first + repeats) % _GUESSES].mean(axis=1) for first in range(_GUESSES)]


@dataclass(frozen=True)
class Curves:
    """One condition against a baseline. Distances have an entry for each trait, then the overall one.

    `trend` holds the estimate and its bounds. `error` holds draws of the distance that sampling alone gives.
    """

    part: Responses
    baseline: Baseline
    points: list[float]
    grid: Floats
    curve: Floats
    band: Floats
    distance: Floats
    resampled: Floats
    error: Floats
    floor: Floats
    identical: Floats
    random: Floats
    spread_ratio: Floats
    noise_share: Floats
    trend: Floats

    @classmethod
    def of(
        cls,
        part: Responses,
        ages: Floats,
        scores: Floats,
        baseline: Baseline,
        points: list[float],
        draws: int,
    ) -> Self:
        means, seed, at = mean(scores, axis=1), part.seed, np.array(points, dtype=float)
        grid = at if baseline.bands else np.linspace(ages.min(), ages.max(), 25)
        target, rng = baseline.level(baseline.curve(at)), np.random.default_rng(seed)

        def compared(own: Floats, rows: Any = slice(None)) -> Floats:
            return baseline.level(baseline.summary(ages[rows], own[rows], at))

        def gap(own: Floats) -> Floats:
            return distance(compared(own), target)

        def line(rows: Any) -> Floats:
            return baseline.level(baseline.summary(ages[rows], means[rows], grid))

        # People of these very ages. A small baseline's own noise adds to theirs.
        expected, noise = baseline.curve(ages), baseline.sd * np.sqrt(1 + len(ages) / baseline.size)
        floor = np.array([gap(expected + noise * rng.normal(size=means.shape)) for _ in range(draws)])
        middle = np.array(
            [midpoints(part.instrument)[part.instrument.key()[name]].mean() for name in baseline.traits]
        )
        alike = np.broadcast_to(
            middle if baseline.average is None else baseline.average, (len(ages), 1, means.shape[1])
        )
        # Single sittings, since averaging repeats would hide spread that people's one answer has.
        fitted = baseline.summary(ages, means, at if baseline.bands else ages)
        if baseline.bands:
            fitted = np.column_stack([np.interp(ages, at, column) for column in fitted.T])
        sittings = _scores(part.sittings, baseline)
        spread = sitting_sds(sittings - fitted[:, None])
        resampled = bootstrap(lambda rows: compared(means, rows), len(ages), draws, seed)
        slopes = np.array(trend(means, expected, baseline.errors(ages)))
        theirs = baseline.errors(at)
        errors = resampled - compared(means) + theirs[np.arange(draws) % len(theirs)]
        return cls(
            part,
            baseline,
            points,
            grid,
            curve=line(slice(None)),
            band=interval(bootstrap(line, len(ages), draws, seed)),
            distance=gap(means),
            resampled=distance(resampled, target),
            error=distance(errors, np.zeros_like(target)),
            floor=floor,
            identical=gap(baseline.in_unit(part, alike)[:, 0]),
            random=np.mean([gap(one) for one in _guesses(part, baseline, middle, rng)], axis=0),
            spread_ratio=ratio(spread, baseline.sd)
            if baseline.unit != "shape"
            else np.full(len(spread), np.nan),
            noise_share=np.minimum(ratio(mean(variance(sittings, axis=1), axis=0), spread**2), 1),
            # Norms by age put a trend into the percentiles of people who all answer alike.
            trend=np.full(3, np.nan) if baseline.unit == "percentile" else slopes,
        )

    @property
    def bounds(self) -> Floats:
        """Noise only lengthens a distance, so the lower bound takes off all that it may have added."""
        high = interval(self.resampled - mean(self.resampled, axis=0))[1] + self.distance
        return np.array([np.maximum(self.distance - interval(self.error)[1], 0), high])

    def distances(self) -> pd.DataFrame:
        only_overall = [np.nan] * len(self.baseline.traits)
        slope, least, most = ([*only_overall, value] for value in self.trend)
        return pd.DataFrame(
            {
                "condition": self.part.condition.name,
                "trait": [*self.baseline.traits, "overall"],
                "distance": self.distance,
                "low": self.bounds[0],
                "high": self.bounds[1],
                "floor": self.floor.mean(axis=0),
                "floor_95": np.quantile(self.floor, 0.95, axis=0),
                "identical": self.identical,
                "random": self.random,
                "spread_ratio": [*self.spread_ratio, mean(self.spread_ratio)],
                "noise_share": [*self.noise_share, mean(self.noise_share)],
                "trend": slope,
                "trend_low": least,
                "trend_high": most,
                "personas": len(self.part.personas),
                "unit": UNITS[self.baseline.unit],
                "ages": ", ".join(map(self.baseline.point_name, self.points)),
            }
        )

    def table(self) -> pd.DataFrame:
        cells = pd.MultiIndex.from_product(
            [[self.part.condition.name], self.grid.tolist(), self.baseline.traits]
        )
        values = {"value": self.curve, "low": self.band[0], "high": self.band[1], "people": self.people}
        return cells.to_frame(index=False, name=["condition", "age", "trait"]).assign(
            **{n: v.ravel() for n, v in values.items()}
        )

    @property
    def people(self) -> Floats:
        return self.baseline.level(self.baseline.curve(self.grid))


def draw_curves(fitted: Sequence[Curves]) -> "Figure":
    baseline = fitted[0].baseline
    figure, panels = drawing.panels(len(baseline.traits), size=(3, 2.3), sharex=True, sharey=True)
    widest = max(fitted, key=lambda one: np.ptp(one.grid))
    for column, (axes, trait) in enumerate(zip(panels, baseline.traits, strict=True)):
        axes.plot(widest.grid, widest.people[:, column], color="black", linewidth=2.2, label=baseline.title)
        for number, one in enumerate(fitted):
            style = drawing.series(number, markevery=None if baseline.bands else 4)
            axes.fill_between(one.grid, *one.band[..., column], color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(
                one.grid,
                one.curve[:, column],
                **style,
                label=f"{drawing.name(one.part.condition.name)} (95% band)",
            )
        if baseline.bands:
            points = sorted({point for one in fitted for point in one.points})
            axes.set_xticks(points, map(baseline.point_name, points), fontsize=7)
        axes.set(title=drawing.name(trait), xlabel="Age", ylabel=_AXIS[baseline.unit])
        axes.tick_params(labelleft=True)
    drawing.legend(figure, 3)
    return figure
