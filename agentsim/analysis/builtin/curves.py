"""Population curves: traits by age, beside people's."""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, Result, Snapshot, analysis
from agentsim.analysis.measures.age_curves import FEWEST, Curves, draw_curves, fit_all
from agentsim.analysis.measures.baselines import baseline_for
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.options import HumanBaseline, Level, Resamples
from agentsim.results.responses import Responses

if TYPE_CHECKING:
    pass

_MOST_AGES = 0.9
# This far along the way from real people's distance to that of random answers.
_AS_RANDOM = 0.75


@analysis(
    needs=Needs(personas=FEWEST, ages=True, scales=True), question="Do traits change with age as people's do?"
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


def _judge(curves: Curves) -> Finding:
    row = curves.distances().iloc[-1]
    digits = 2 if curves.baseline.unit == "raw" else 1
    as_random = row.high >= row.random or row.distance - row.floor > _AS_RANDOM * (row.random - row.floor)
    if row.distance > row.floor_95 and as_random:
        verdict = Finding("fail", "No, they are little or no closer to people's than random answers are")
    elif row.distance > row.floor_95:
        verdict = Finding("fail", "They differ from people's by more than sampling gives")
    elif row.identical <= row.floor_95:
        verdict = Finding(
            "unclear", "It cannot be told, since with these personas even no age trend at all would pass"
        )
    else:
        verdict = Finding("pass", "They are as close to people's as sampling allows")
    text = (
        "The curves lie "
        f"{with_interval(row.distance, row.low, row.high, digits)} "
        f"{row.unit} from {curves.baseline.title}. Random answers would lie {row.random:.{digits}f} away, "
        f"as many real people {row.floor:.{digits}f} by sampling alone, and personas that were all "
        f"exactly average {row.identical:.{digits}f}."
    )
    if not np.isnan(row.trend):
        slope = with_interval(row.trend, row.trend_low, row.trend_high)
        text += (
            f" Apart from their height, they show {slope} of people's change with age, where 1 is all of it."
        )
    if not np.isnan(row.spread_ratio):
        text += f" Scores vary {row.spread_ratio:.2f} times as much as people's"
        text += (
            "."
            if np.isnan(row.noise_share)
            else f", and {row.noise_share:.0%} of their variance is noise between repeats."
        )
    return verdict.adding(text)
