"""Adherence: how well the scores follow the levels that the personas were meant to have."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.independence import without_clones
from agentsim.analysis.measures.traits import targets
from agentsim.analysis.options import Permutations
from agentsim.errors import listing
from agentsim.stats.inference import Floats, mean, p_at_least, ratio, variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 5
# Both cuts are our judgement.
_CLOSELY, _PARTLY = 0.7, 0.4
_SCALES_DRAWN = 10


@analysis(
    needs=Needs(personas=_FEWEST, scales=True, numbers=True),
    question="Do the personas follow the traits they were given?",
)
def adherence(run: Snapshot, *, permutations: Permutations = 999) -> Result:
    """The correlation of each scale's scores with the personas' attribute target_SCALE."""

    def one(part: Responses) -> Result:
        part = without_clones(part.answering())
        wanted = _wanted_levels(part)
        sittings = part.scores.mean[..., [part.scores.scales.index(name) for name in wanted]]
        levels, scores = np.column_stack(list(wanted.values())), mean(sittings, axis=1)
        table = pd.DataFrame(
            {"scale": name} | _of_scale(levels[:, column], sittings[..., column])
            for column, name in enumerate(wanted)
        )
        if not (table.personas >= _FEWEST).any():
            raise NotApplicable(f"{_FEWEST} or more personas with both a target and a score")

        rng, observed = np.random.default_rng(part.seed), _mean_r(levels, scores)
        shuffled = [_mean_r(rng.permutation(levels), scores) for _ in range(permutations)]
        overall = {
            "personas": len(levels),
            "mean_r": observed,
            "chance_95": np.nanquantile(shuffled, 0.95),
            "p": p_at_least(observed, shuffled),
        }
        tables = {"scales": table, "overall": pd.DataFrame([overall])}
        return Result(_judge(table, overall), tables, {"targets": partial(_draw, table, levels, scores)})

    return run.each(one)


def _wanted_levels(part: Responses) -> dict[str, Floats]:
    wanted = {name: levels for name, levels in targets(part).items() if variance(levels) > 0}
    if not wanted:
        raise NotApplicable(
            'personas with trait levels to follow: traits = "big-five" with a Big Five instrument, '
            "or numbers that differ in an attribute target_SCALE"
        )
    return wanted


def _correlations(levels: Floats, scores: Floats) -> Floats:
    """Of each column, over the personas that have both. Scores that never vary follow nothing: 0."""
    is_absent = np.isnan(levels + scores)
    x, y = (np.where(is_absent, np.nan, own) for own in (levels, scores))
    x, y = x - mean(x, axis=0), y - mean(y, axis=0)
    spread = np.sqrt(mean(x**2, axis=0) * mean(y**2, axis=0))
    r = np.where(spread > 1e-12, ratio(mean(x * y, axis=0), spread), 0)
    return np.where((~is_absent).sum(axis=0) >= _FEWEST, r, np.nan)


def _mean_r(levels: Floats, scores: Floats) -> float:
    return float(mean(_correlations(levels, scores)))


def _of_scale(levels: Floats, sittings: Floats) -> dict[str, Any]:
    scores = mean(sittings, axis=1)
    known = ~np.isnan(levels + scores)
    levels, scores, sittings = levels[known], scores[known], sittings[known]
    r = float(_correlations(levels, scores))
    low, high = np.nan, np.nan
    if r and not np.isnan(r):
        low, high = pearsonr(levels, scores).confidence_interval()
    return {
        "personas": len(levels),
        "r": r,
        "low": low,
        "high": high,
        "r_one_sitting": mean(_correlations(levels[:, None], sittings)),
        "target_mean": mean(levels),
        "score_mean": mean(scores),
        "target_sd": np.sqrt(variance(levels)),
        "score_sd": np.sqrt(variance(scores)),
    }


def _judge(table: pd.DataFrame, overall: dict[str, Any]) -> list[Finding | str]:
    r = overall["mean_r"]
    evidence = (
        f"The scores of {overall['personas']:,} personas correlate {r:z.2f} with their given levels on "
        f"average, where 1 is perfect and chance seldom passes {overall['chance_95']:z.2f} "
        f"({p_text(overall['p'])})."
    )
    if overall["p"] > ALPHA:
        verdict = Finding("fail", "There is no sign that they do", evidence)
    elif r >= _CLOSELY:
        verdict = Finding("pass", "Yes, closely", evidence)
    elif r >= _PARTLY:
        verdict = Finding("unclear", "Partly", evidence)
    else:
        verdict = Finding("fail", "Only weakly", evidence)
    findings: list[Finding | str] = [verdict]
    weak = table[table.r < _PARTLY].sort_values("r")
    if len(weak) and overall["p"] <= ALPHA:
        names = (f"{name} ({own:z.2f})" for name, own in zip(weak.scale, weak.r, strict=True))
        findings.append(f"They follow these traits poorly: {listing(names)}.")
    single = table.r_one_sitting.mean()
    if round(single, 2) != round(r, 2):
        findings.append(f"That is for the mean of the repeats. A single sitting correlates {single:z.2f}.")
    return findings


def _draw(table: pd.DataFrame, levels: Floats, scores: Floats) -> "Figure":
    shown = table.head(_SCALES_DRAWN)
    figure, panels = drawing.panels(len(shown), 5, size=(1.9, 2.0), sharey=True)
    for column, (axes, name, r) in enumerate(zip(panels, shown.scale, shown.r, strict=True)):
        axes.plot(levels[:2000, column], scores[:2000, column], **drawing.series(0, linestyle=""), alpha=0.7)
        axes.set(title=f"{drawing.name(name, 20)}\nr = {r:z.2f}", xlabel="Given level")
    figure.supylabel("Mean score", fontsize=9)
    return figure
