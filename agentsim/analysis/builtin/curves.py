"""Population curves: traits by age, beside people's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from agentsim.analysis import Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.baselines import Baseline, baseline_for
from agentsim.analysis.measures.evidence import Draws, named, with_interval
from agentsim.analysis.measures.traits import random_sd
from agentsim.results.responses import Responses
from agentsim.stats.curves import distance, trend
from agentsim.stats.inference import Floats, bootstrap, interval, mean, ratio, variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS = {"raw": "scale points", "percentile": "percentile points", "shape": "T points"}
_AXIS = {"raw": "Mean score", "percentile": "Percentile", "shape": "T-score, centred"}
_FEWEST = 10
_MOST_AGES = 0.9
# This far along the way from real people's distance to that of random answers.
_AS_RANDOM = 0.75
_GUESSES = 20


@analysis(
    needs=Needs(personas=_FEWEST, ages=True, scales=True),
    question="Do traits change with age as people's do?",
)
def curves(
    run: Snapshot, *, baseline: str | Path | None = None, level: str | None = None, draws: Draws = 200
) -> Result:
    """Trait-by-age curves, and their distance from a human baseline."""

    def together(parts: list[Responses]) -> Result:
        human = baseline_for(baseline, parts[0], level)
        fitted, left_out = fit_all(parts, human, draws)
        table = pd.concat(one.distances() for one in fitted)
        lead = [named(one.part.condition.name, one.finding(), len(fitted) > 1) for one in fitted]
        remarks = [*left_out, *filter(None, [*(_ages_unseen(one.part) for one in fitted), human.caveat])]
        if any(one.part.condition.personas.traits for one in fitted):
            remarks.append(
                "Planted levels have people's means at every age. They set the height of the curves and "
                "flatten them, so neither is the model's own doing."
            )
        if len({tuple(one.points) for one in fitted}) > 1:
            remarks.append(
                "The conditions cover different ages, so their distances are not comparable; "
                "`scaling` uses the ages that all share."
            )
        tables = {"distances": table, "curves": pd.concat(one.table() for one in fitted)}
        return Result(lead + remarks, tables, {"curves": partial(draw_curves, fitted)}, lead)

    return run.each_instrument(together)


def _ages_unseen(part: Responses) -> str | None:
    people = [persona for persona in part.personas if persona.profile and persona.age is not None]
    seen = sum(bool(re.search(rf"(?<!\d){one.age:.0f}(?!\d)", one.profile or "")) for one in people)
    if seen >= _MOST_AGES * len(people):
        return None
    return (
        f"In {part.condition.name}, only {seen:,} of {len(people):,} profiles give the age in digits. The "
        "built-in prompts show the model nothing but the profile, so an age that it lacks "
        "flattens the curves."
    )


def _usable(part: Responses, baseline: Baseline) -> tuple[Responses, Floats, Floats]:
    """The personas within the baseline's ages that have every trait, their ages and their scores."""
    columns = [part.scores.scales.index(name) for name in baseline.traits]
    ages = np.array([persona.age for persona in part.personas], dtype=float)
    is_scored = ~np.isnan(mean(baseline.in_unit(part, part.scores.mean[..., columns]), axis=1)).any(axis=1)
    rows = np.flatnonzero(is_scored & (ages >= baseline.ages[0]) & (ages <= baseline.ages[1]))
    own = part.take(rows)
    return own, ages[rows], baseline.in_unit(own, part.scores.mean[rows][..., columns])


def fit_all(
    parts: Sequence[Responses], baseline: Baseline, draws: int, at_shared_ages: bool = False
) -> tuple[list["Curves"], list[str]]:
    """The curves of each part that has enough personas, and a sentence for each that has not."""
    usable = [_usable(part, baseline) for part in parts]
    points = [baseline.points(ages) if len(ages) >= _FEWEST else [] for _, ages, _ in usable]
    if at_shared_ages:
        points = [
            [point for point in own if all(point in other for other in points if other[1:])] for own in points
        ]
    need = (
        f"{_FEWEST} or more personas spread over the baseline's "
        f"ages{', each male or female' if baseline.unit == 'percentile' else ''}"
    )
    fitted = [Curves.of(*own, baseline, at, draws) for own, at in zip(usable, points, strict=True) if at[1:]]
    if not fitted:
        raise NotApplicable(need)
    return fitted, [
        f"{part.condition.name} has no curve: it needs {need}."
        for part, at in zip(parts, points, strict=True)
        if not at[1:]
    ]


def _guesses(part: Responses, baseline: Baseline, middle: float, rng: np.random.Generator) -> list[Floats]:
    """Populations that answer at random. Their repeats are averaged as the personas' are, up to a limit."""
    noise = rng.normal(size=(len(part.personas), _GUESSES, len(baseline.traits)))
    sittings = baseline.in_unit(part, middle + random_sd(part, baseline.traits) * noise)
    repeats = np.arange(_GUESSES if part.is_expected else min(part.values.shape[1], _GUESSES))
    return [sittings[:, (first + repeats) % _GUESSES].mean(axis=1) for first in range(_GUESSES)]


@dataclass(frozen=True)
class Curves:
    """One condition against a baseline. Distances have an entry for each trait, then the overall one.

    `trend` holds the estimate and its bounds.
    """

    part: Responses
    baseline: Baseline
    points: list[float]
    grid: Floats
    curve: Floats
    band: Floats
    distance: Floats
    resampled: Floats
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
        means, seed, at = mean(scores, axis=1), part.condition.seed, np.array(points, dtype=float)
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
        middle = (len(part.instrument.labels) + 1) / 2
        alike = np.broadcast_to(
            middle if baseline.average is None else baseline.average, (len(ages), 1, means.shape[1])
        )
        # Single sittings, since averaging repeats would hide spread that people's one answer has.
        fitted = baseline.summary(ages, means, at if baseline.bands else ages)
        if baseline.bands:
            fitted = np.column_stack([np.interp(ages, at, column) for column in fitted.T])
        spread = np.sqrt(mean(variance(scores - fitted[:, None], axis=0), axis=0))
        resampled = bootstrap(lambda rows: compared(means, rows), len(ages), draws, seed)
        slopes = np.array([trend(compared(means), target), *interval(trend(resampled, target))])
        return cls(
            part,
            baseline,
            points,
            grid,
            curve=line(slice(None)),
            band=interval(bootstrap(line, len(ages), draws, seed)),
            distance=gap(means),
            resampled=distance(resampled, target),
            floor=floor,
            identical=gap(baseline.in_unit(part, alike)[:, 0]),
            random=np.mean([gap(one) for one in _guesses(part, baseline, middle, rng)], axis=0),
            spread_ratio=ratio(spread, baseline.sd)
            if baseline.unit != "shape"
            else np.full(len(spread), np.nan),
            noise_share=np.minimum(ratio(mean(variance(scores, axis=1), axis=0), spread**2), 1),
            # Norms by age put a trend into the percentiles of people who all answer alike.
            trend=np.full(3, np.nan) if baseline.unit == "percentile" else slopes,
        )

    @property
    def bounds(self) -> Floats:
        """Resampling adds noise, which only lengthens a distance, so its draws are moved back."""
        return np.asarray(
            np.maximum(interval(self.resampled - mean(self.resampled, axis=0)) + self.distance, 0)
        )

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

    def finding(self) -> str:
        row = self.distances().iloc[-1]
        digits = 2 if self.baseline.unit == "raw" else 1
        as_random = row.high >= row.random or row.distance - row.floor > _AS_RANDOM * (row.random - row.floor)
        if row.distance > row.floor_95 and as_random:
            verdict = "No, they are little or no closer to people's than random answers are"
        elif row.distance > row.floor_95:
            verdict = "They differ from people's by more than sampling gives"
        elif row.identical <= row.floor_95:
            verdict = "It cannot be told, since with these personas even no age trend at all would pass"
        else:
            verdict = "They are as close to people's as sampling allows"
        text = (
            f"{verdict}. The curves lie "
            f"{with_interval(row.distance, row.low, row.high, digits)} "
            f"{row.unit} from {self.baseline.title}. Random answers would lie {row.random:.{digits}f} away, "
            f"as many real people {row.floor:.{digits}f} by sampling alone, and personas that were all "
            f"exactly average {row.identical:.{digits}f}."
        )
        if not np.isnan(row.trend):
            slope = with_interval(row.trend, row.trend_low, row.trend_high)
            text += (
                f" Apart from their height, they show {slope} of people's change with "
                "age, where 1 is all of it."
            )
        if not np.isnan(row.spread_ratio):
            text += f" Scores vary {row.spread_ratio:.2f} times as much as people's"
            text += (
                "."
                if np.isnan(row.noise_share)
                else f", and {row.noise_share:.0%} of their variance is noise between repeats."
            )
        return text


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
