"""Accuracy: how well each twin predicts its own person, beside what can be had without a model."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.measures.items import has_averaged_answers
from agentsim.analysis.measures.twins.accuracy_tables import accuracy_tables
from agentsim.analysis.measures.twins.twinning import FEWEST, Twinned, second_wave, twinned
from agentsim.analysis.measures.weights import weights_of
from agentsim.analysis.options import Groups, Human, Weight
from agentsim.errors import listing
from agentsim.util.settings import Names
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Our judgement: twins are of use if they mend a tenth of the commonest answer's misses, or if they
# account for a tenth of the variance of answers.
_USEFUL = 0.1
_USEFUL_R = _USEFUL**0.5
_SLIGHT_R = 0.1
_A_TIE = 0.01  # a smaller gap to the regression may come from how that is fitted
_NEARLY_ALWAYS, _OFTEN_WRONG = 0.98, 0.8
_NAMES = {
    "twins": "twins",
    "one_sitting": "twins, in one sitting",
    "commonest": "commonest answer",
    "shuffled": "someone else's twin",
    "regression": "regression",
    "retest": "the people, asked again",
}


@analysis(
    needs=Needs(personas=FEWEST, ratings=False),
    question="Does each twin predict its own person?",
    basis="expected",
)
def accuracy(
    run: Snapshot,
    *,
    human: Human = None,
    retest: Annotated[
        Path | None, Field(description="A run of the same people at another time; by default, their repeat.")
    ] = None,
    shown: Annotated[
        Names | None, Field(description="For twins made elsewhere: items, scales and attributes they saw.")
    ] = None,
    by: Groups = None,
    weight: Weight = None,
) -> Result:
    """Twins against their own people, beside the commonest answer, shuffled twins and a regression."""
    if human is None:
        raise NotApplicable("a run of people who each have a twin with their id, given as the option human")

    def one(part: Responses) -> Result:
        pairs = twinned(part, human, shown or ())
        people = pairs.people
        if has_averaged_answers(people):
            raise NotApplicable("people's single answers, not averaged ones")
        weights = weights_of(people, weight)
        if np.count_nonzero(weights[pairs.rows]) < FEWEST:
            raise NotApplicable(f"{FEWEST} or more people with a twin and a weight above 0")
        tables = accuracy_tables(pairs, weights, second_wave(pairs, retest), by)
        findings: list[Finding | str] = [
            _verdict(tables),
            *_details(tables, pairs),
            *_basis(tables, pairs, weight),
            *pairs.remarks,
        ]
        figures = {
            "summary": partial(_draw_summary, tables["summary"]),
            "items": partial(_draw_items, tables["items"]),
        }
        return Result(findings, tables, figures)

    return run.each(one)


def _rows(table: pd.DataFrame, key: str) -> dict[str, Any]:
    return {getattr(row, key): row for row in table.itertuples()}


def _verdict(tables: dict[str, pd.DataFrame]) -> Finding:
    summary, gains = _rows(tables["summary"], "predictor"), _rows(tables["gains"], "rival")
    twins, commonest, shuffled = summary["twins"], gains["commonest"], gains["shuffled"]
    regression, evidence = gains.get("regression"), _evidence(summary, commonest)
    needed = _USEFUL * (1 - summary["commonest"].exact)
    is_personal = twins.r_low > 0 or shuffled.exact_gain_low > 0
    is_ahead = commonest.exact_gain_low > 0
    is_useful = commonest.exact_gain >= needed or twins.r >= _USEFUL_R
    may_be_useful = commonest.exact_gain_high >= needed or twins.r_high >= _USEFUL_R

    if not is_personal and not may_be_useful and not twins.r_high >= _SLIGHT_R:
        return Finding(
            "fail", "No, a twin predicts its person no better than a stranger's twin does", evidence
        )
    if not may_be_useful:
        verb = "hardly" if commonest.exact_gain > 0 else "do not"
        return Finding("fail", f"No, the twins {verb} beat the commonest answer", evidence)
    signs = _signs(regression) if regression else set()
    if signs == {-1, 1}:
        return Finding("unclear", "The twins beat a regression on one measure, and lose on one", evidence)
    if signs == {-1}:
        return Finding("fail", "A regression on what the profile showed predicts better", evidence)
    if is_personal and twins.r_low >= _USEFUL_R and not is_ahead:
        return Finding(
            "unclear", "The twins follow their people, but do not beat the commonest answer", evidence
        )
    if not (is_personal and is_ahead and is_useful):
        return Finding("unclear", "These people are too few to tell whether the twins are of use", evidence)
    if regression is None:
        return Finding(
            "pass", "Yes, clearly better than the commonest answer and a stranger's twin", evidence
        )
    if signs == {1}:
        return Finding("pass", "Yes, and better than a regression on what the profile showed", evidence)
    return Finding("unclear", "The twins beat the commonest answer, but not a regression", evidence)


def _signs(gains: Any) -> set[int]:
    """1 if the twins are clearly ahead on either measure, and -1 if they are clearly behind on either."""
    measures = [
        (gains.exact_gain, gains.exact_gain_low, gains.exact_gain_high),
        (gains.r_gain, gains.r_gain_low, gains.r_gain_high),
    ]
    return {int(np.sign(gain)) for gain, low, high in measures if abs(gain) >= _A_TIE and low * high > 0}


def _evidence(summary: dict[str, Any], gain: Any) -> str:
    twins, regression = summary["twins"], summary.get("regression")
    points = with_interval(100 * gain.exact_gain, 100 * gain.exact_gain_low, 100 * gain.exact_gain_high, 1)
    sentences = [
        f"On the average item a twin gives its person's exact answer {twins.exact:.1%} of the time, against "
        f"{summary['commonest'].exact:.1%} for the commonest answer and {summary['shuffled'].exact:.1%} for "
        f"someone else's twin. In percentage points, the gain over the commonest answer is {points}."
    ]
    if not np.isnan(twins.r):
        correlation = with_interval(twins.r, twins.r_low, twins.r_high)
        sentences.append(f"Twins' answers correlate {correlation} with their people's.")
    if regression:
        correlates = "" if np.isnan(regression.r) else f", and correlates {regression.r:z.2f}"
        sentences.append(
            f"A regression on what the profile showed is right {regression.exact:.1%} of the "
            f"time{correlates}."
        )
    return " ".join(sentences)


def _details(tables: dict[str, pd.DataFrame], pairs: Twinned) -> list[str]:
    summary, items = _rows(tables["summary"], "predictor"), tables["items"]
    sentences = []
    if retest := summary.get("retest"):
        sentences.append(
            f"Asked twice, the people give the same answer {retest.exact:.1%} of the time. The twins reach "
            f"{summary['twins'].share_of_retest:.0%} of that, and the commonest answer alone reaches "
            f"{summary['commonest'].share_of_retest:.0%}."
        )
    if sitting := summary.get("one_sitting"):
        sentences.append(
            "Those figures are for each twin's likeliest answer. In a single sitting, a twin is right "
            f"{sitting.exact:.1%} of the time."
        )
    if "scales" in tables and len(scales := tables["scales"].dropna(subset="r")):
        rival = (
            f", and the regression's {scales.regression_r.mean():z.2f}" if "regression_r" in scales else ""
        )
        sentences.append(
            f"Over {counted(len(scales), 'scale')}, twins' scores correlate {scales.r.mean():z.2f} with "
            f"their people's on average{rival}."
        )
    if "subgroups" in tables:
        sentences += _uneven(tables["subgroups"])
    copied = items.item[(items.exact >= _NEARLY_ALWAYS) & (items.commonest_exact < _OFTEN_WRONG)]
    if len(copied) and len(pairs.rows) >= 2 * FEWEST:
        sentences.append(
            f"The twins are nearly always right on {listing(copied)}. If their profiles gave those answers "
            "away, name the items in the option shown."
        )
    return sentences


def _uneven(subgroups: pd.DataFrame) -> list[str]:
    """Only groups whose intervals lie apart are named, since the best and worst of many always differ."""
    sentences = []
    for attribute, own in subgroups.dropna(subset="r").groupby("attribute", sort=False):
        best, worst = own.iloc[int(own.r_low.argmax())], own.iloc[int(own.r_high.argmin())]
        if best.r_low > worst.r_high:
            sentences.append(
                f"By {attribute}, the twins follow their people better for {best.group} (r = {best.r:z.2f}) "
                f"than for {worst.group} (r = {worst.r:z.2f})."
            )
    return sentences


def _basis(tables: dict[str, pd.DataFrame], pairs: Twinned, weight: str | None) -> list[str]:
    weighted = f", weighted by {weight}" if weight else ""
    answered = ~np.isnan(pairs.answers)
    scored = int((answered & ~np.isnan(pairs.twins.means)).any(axis=1).sum())
    sentences = [
        f"This rests on {scored:,} people with a twin{weighted}, and {counted(len(tables['items']), 'item')}."
    ]
    if not pairs.features.size:
        sentences.append(
            "There is no regression to compare with, as nothing is known of what the profiles showed. "
            "If they showed any of the people's items or attributes, name those in the option shown."
        )
    elif len(pairs.taught) > len(pairs.rows):
        sentences.append(
            f"The regression learnt from all {len(pairs.taught):,} people, but never from the one "
            "that it was predicting."
        )
    if unanswered := int((answered & np.isnan(pairs.twins.means)).sum()):
        sentences.append(
            f"The twins have no answer to {unanswered:,} of their people's {int(answered.sum()):,}. "
            "Those are left out for every predictor."
        )
    return sentences


def _draw_summary(summary: pd.DataFrame) -> "Figure":
    measures = {"exact": "Share of exact answers", "r": "Correlation with the person's answer"}
    if summary.r.isna().all():
        del measures["r"]
    figure, panels = drawing.panels(len(measures), size=(3.6, 0.6 + 0.3 * len(summary)), sharey=True)
    for axes, (name, title) in zip(panels, measures.items(), strict=True):
        is_twins = summary.predictor.isin(["twins", "one_sitting"])
        for colour, own in enumerate((summary[is_twins], summary[~is_twins])):
            drawing.intervals(axes, own.index, own[name], own[f"{name}_low"], own[f"{name}_high"], colour)
        axes.axvline(
            summary[name][summary.predictor == "commonest"].iloc[0],
            color=drawing.GREY,
            linewidth=0.6,
            zorder=0,
        )
        axes.set(xlabel=title)
    drawing.rows_named(panels[0], [_NAMES[name] for name in summary.predictor])
    return figure


def _draw_items(items: pd.DataFrame) -> "Figure":
    comparisons = [("commonest_exact", "exact", "Commonest answer: share exact", "Twins: share exact")]
    if "regression_r" in items and items.r.notna().any():
        comparisons.append(("regression_r", "r", "Regression: correlation", "Twins: correlation"))
    figure, panels = drawing.panels(len(comparisons), size=(3.3, 3))
    for axes, (rival, twins, below, beside) in zip(panels, comparisons, strict=True):
        axes.plot(items[rival], items[twins], **drawing.series(0, linestyle="", alpha=0.7))
        ends = min(0, items[[rival, twins]].min().min() - 0.05), 1.02
        axes.plot(ends, ends, color=drawing.GREY, linewidth=0.8, zorder=0)
        axes.set(xlabel=below, ylabel=beside, xlim=ends, ylim=ends)
    return figure
