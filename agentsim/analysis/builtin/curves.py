"""Population curves: traits by age, beside people's."""

import re
from functools import partial

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, Result, Snapshot, analysis
from agentsim.analysis.measures.comparison.baselines import baseline_for
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.measures.profiles.age_curves import FEWEST, Curves, draw_curves, fit_all
from agentsim.analysis.options import HumanBaseline, Level, Resamples
from agentsim.results.responses import Responses

_MOST_AGES = 0.9
_LITTLE, _EXAGGERATED = 0.5, 2  # times people's trend; our judgement


@analysis(
    needs=Needs(personas=FEWEST, ages=True, scales=True),
    question="Do traits change with age as people's do?",
    basis="expected",
)
def curves(
    run: Snapshot, *, baseline: HumanBaseline = None, level: Level = None, draws: Resamples = 200
) -> Result:
    """Trait-by-age curves, and their distance from a human baseline."""

    def together(parts: list[Responses]) -> Result:
        human = baseline_for(baseline, parts[0], level)
        fitted, left_out = fit_all(parts, human, draws)
        table = pd.concat(one.distances() for one in fitted)
        verdicts = [_judge(one).of(one.part.condition.name, len(fitted) > 1) for one in fitted]
        remarks = [*left_out, *filter(None, [*(_ages_unseen(one.part) for one in fitted), human.caveat])]
        if any(one.part.simulated and one.part.simulated.population.traits for one in fitted):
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
        return Result([*verdicts, *remarks], tables, {"curves": partial(draw_curves, fitted)})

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


def _by_trend(curves: Curves) -> Finding:
    """The distance mixes height with shape and rewards collapse, so it decides nothing."""
    slope, low, high = curves.trend
    if curves.baseline.unit == "percentile":
        return Finding(
            "unclear", "Percentiles cannot show it, since their norms by age make a trend of their own"
        )
    if np.isnan(slope):
        return Finding("unclear", "It cannot be told, since at these ages the people show no clear trend")
    evidence = (
        f"They show {with_interval(slope, low, high)} of people's change with age, where 1 is all of it."
    )
    if curves.part.simulated and curves.part.simulated.population.traits:
        return Finding(
            "unclear", "It cannot be told, since the traits were planted regardless of age", evidence
        )
    if low > 0 and _LITTLE <= slope <= _EXAGGERATED:
        return Finding("pass", "Yes, in direction and roughly in size", evidence)
    if high < 0:
        return Finding("fail", "No, they change the other way", evidence)
    if high < _LITTLE:
        return Finding("fail", "No, they show little or none of people's change", evidence)
    if low > _EXAGGERATED:
        return Finding("fail", "No, they change far more than people's do", evidence)
    if low > 0:
        return Finding("unclear", "In direction, but perhaps not in size", evidence)
    return Finding("unclear", "It cannot be told from so few personas at these ages", evidence)


def _judge(curves: Curves) -> Finding:
    row, verdict = curves.distances().iloc[-1], _by_trend(curves)
    digits = 2 if curves.baseline.unit == "raw" else 1
    text = (
        f"The curves lie {with_interval(row.distance, row.low, row.high, digits)} {row.unit} from "
        f"{curves.baseline.title}, where sampling alone gives {row.floor:.{digits}f}"
    )
    # Of shapes, random answers are as far as no trend at all, which the trend has already ruled on.
    text += "." if curves.baseline.unit == "shape" else f" and random answers {row.random:.{digits}f}."
    if not np.isnan(row.spread_ratio):
        text += f" Scores vary {row.spread_ratio:.2f} times as much as people's"
        text += (
            "."
            if np.isnan(row.noise_share)
            else f", and {row.noise_share:.0%} of their variance is noise between repeats."
        )
    return verdict.adding(text)
