"""Measurement invariance: do the items measure their scales alike in personas and people, or in subgroups?"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.structure.factor_groups import Sides, by_attribute, with_people
from agentsim.analysis.measures.structure.factors import (
    GOOD_CFI,
    GOOD_RMSEA,
    WEAK_LOADING,
    Planned,
    gap_remarks,
    instrument_model,
    is_hopeless,
    median_loading,
    sparse_remarks,
)
from agentsim.analysis.options import CommonFactor, FactorLevel, Human
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.invariance_steps import LEAST_GAP, MOST_GROUPS, Invariance, invariance_of
from agentsim.stats.observed import Missing
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_FALL = 0.01  # in CFI, by the convention of Cheung and Rensvold (2002)
# These are our judgement.
_FEWEST_TO_PASS = 100
_LOPSIDED = 4
_CHANCE_LOADING = 0.25  # about what unrelated items give in a small group


@analysis(
    needs=Needs(personas=10, scales=True, numbers=True),
    question="Do the items measure the same thing in each group?",
)
def invariance(
    run: Snapshot,
    *,
    human: Human = None,
    by: Annotated[
        str | None, Field(description="The attribute that makes the groups, in place of human.")
    ] = None,
    level: FactorLevel = None,
    common_factor: CommonFactor = None,
    missing: Annotated[Missing, Field(description='Or "listwise", which drops anyone with a gap.')] = "fiml",
) -> Result:
    """Configural, metric and scalar models of personas and people, or of subgroups, with the odd items."""
    if human is None and by is None:
        raise NotApplicable("groups to compare: a run of people as the option human, or an attribute as by")

    def one(part: Responses) -> Result:
        sides = _sides(part.answering(), human, by, level, missing)
        planned = instrument_model(sides.part, level, common_factor, missing=missing, groups=sides.groups)
        groups = {name: values[:, planned.places] for name, values in sides.groups.items()}
        hopeless = [name for name, values in groups.items() if is_hopeless(planned.model, values)]
        try:
            fit = invariance_of(planned.model, groups, hopeless)
        except InputError as error:
            raise NotApplicable(f"other data: {error}") from None

        tables = _tables(fit)
        findings: list[Finding | str] = [_judge(fit, tables["groups"], hopeless, sides.constant(planned))]
        findings += [*_item_remarks(fit), *_remarks(fit, planned, hopeless), *sides.remarks, *planned.remarks]
        findings += gap_remarks(np.vstack(list(groups.values())), missing)
        return Result(findings, tables, {"items": partial(_draw, fit.items)} if len(fit.items) else {})

    return run.each(one)


def _sides(part: Responses, human: Path | None, by: str | None, level: str | None, missing: Missing) -> Sides:
    if by is None:
        assert human
        return with_people(part, human)
    sides = by_attribute(part, by, level, missing)
    if human:  # a report gives its people to every analysis
        sides.remarks.append(f"The groups are those of {by}, so the people in {human.name} are not used.")
    return sides


def _tables(fit: Invariance) -> dict[str, pd.DataFrame]:
    groups = [
        {"group": name}
        | {
            column: getattr(own, column)
            for column in ("n", "converged", "chi2", "df", "cfi", "rmsea", "srmr")
        }
        | {"median_loading": median_loading(own), "improper": "; ".join(own.improper)}
        for name, own in fit.groups.items()
    ]
    tables = {"steps": fit.steps, "groups": pd.DataFrame(groups)}
    if len(fit.items):
        tables["items"] = _broken(fit).drop(columns="breaks")
    if len(fit.means):
        tables["means"] = fit.means
    return tables


def _broken(fit: Invariance) -> pd.DataFrame:
    if fit.items.empty:
        return pd.DataFrame(columns=["item", "factor", "parameter", "one_of_a_pair"])
    return fit.items[fit.items.breaks].sort_values("gap", ascending=False, ignore_index=True)


def _judge(fit: Invariance, groups: pd.DataFrame, hopeless: list[str], constant: list[str]) -> Finding:
    """`constant` are the items that vary in some groups and not in others."""
    sizes = (f"{row.group} ({row.n:,})" for row in groups.itertuples())
    whom = f"The groups are: {listing(sizes, MOST_GROUPS)}."
    if unfit := _judge_groups(groups, hopeless):
        return unfit.adding(whom)
    _, metric, scalar = (row for _, row in fit.steps.iterrows())
    broken = _broken(fit)
    kinds, names = set(broken.parameter), list(dict.fromkeys(broken["item"]))
    evidence = f"{_steps_text(fit.steps)} {whom}"
    if names:
        evidence = (
            f"The groups differ on {counted(len(names), 'item')}, by up to {broken.gap.max():.2f} SD: "
            f"{listing(names, 8)}. {evidence}"
        )

    if "loading" in kinds or _is_worse(metric):
        return Finding("fail", "No, the loadings differ, so the scores are not in the same units", evidence)
    if "intercept" in kinds or _is_worse(scalar):
        return Finding(
            "fail", "No, the intercepts differ, so mean scores do not compare as they are", evidence
        )
    if constant:
        evidence = f"Not every group varies on {listing(constant, 8)}. On the other items, {evidence}"
        return Finding("fail", "No, some items are constant in a group", evidence)
    if fit.steps.chi2.isna().any():
        evidence += " That often happens when the groups differ greatly, so do not compare their means."
        return Finding("unclear", "It cannot be told, because a model did not converge", evidence)
    if not fit.steps.delta_df.sum() or fit.items.empty:
        return Finding("unclear", "It cannot be told, because the items are too few to test", evidence)
    if groups.n.min() < _FEWEST_TO_PASS or fit.steps.delta_cfi.min() < -_LARGEST_FALL:
        return Finding(
            "unclear", "No difference shows, but the groups are too small to rule one out", evidence
        )
    evidence += f" A fall in CFI of up to {_LARGEST_FALL} is usually accepted, and no single item stands out."
    return Finding(
        "pass", "Yes, the loadings and intercepts are alike, so mean scores can be compared", evidence
    )


def _judge_groups(groups: pd.DataFrame, hopeless: list[str]) -> Finding | None:
    """Where a group has no factors, any loadings fit it, and the later steps would pass for nothing."""
    is_weak = groups.group.isin(hopeless) | (groups.converged & ~(groups.median_loading >= WEAK_LOADING))
    if is_weak.any():
        weak = listing(groups.group[is_weak], MOST_GROUPS)
        evidence = f"The items of a scale are at most weakly related in: {weak}."
        # A group that is just under the mark is no different from one that is just over it.
        weakest = groups.median_loading[is_weak].mask(groups.group.isin(hopeless)).fillna(0).min()
        if groups.median_loading[~is_weak].max() >= max(weakest, _CHANCE_LOADING) + LEAST_GAP:
            return Finding("fail", "No, not every group shows the factors", evidence)
        return Finding("unclear", "It cannot be told, because the factors are too weak", evidence)
    if not groups.converged.all():
        evidence = f"The model has no fit in: {listing(groups.group[~groups.converged], MOST_GROUPS)}."
        return Finding("unclear", "It cannot be told, because a model did not converge", evidence)
    return None


def _is_worse(step: "pd.Series[Any]") -> bool:
    return bool(step.delta_cfi < -_LARGEST_FALL and step.p <= ALPHA)


def _steps_text(steps: pd.DataFrame) -> str:
    configural, metric, scalar = (row for _, row in steps.iterrows())

    def after(step: "pd.Series[Any]") -> str:
        if np.isnan(step.chi2):
            return "has no fit"
        return f"has {step.cfi:.3f}" if np.isnan(step.p) else f"has {step.cfi:.3f} ({p_text(step.p)})"

    return (
        f"CFI is {configural.cfi:.3f} with each group fitted freely. The model with equal loadings "
        f"{after(metric)}, and that with equal intercepts too {after(scalar)}."
    )


def _item_remarks(fit: Invariance) -> list[str]:
    broken, remarks = _broken(fit), []
    if len(loadings := broken[broken.parameter == "loading"]):
        named = (f"{row.item} (weakest in {row.lowest}, by {row.gap:.2f})" for row in loadings.itertuples())
        remarks.append(f"These items follow their scale less closely in one group: {listing(named, 8)}.")
    if len(intercepts := broken[broken.parameter == "intercept"]):
        named = (
            f"{row.item} (highest in {row.highest}, by {row.gap:.2f} SD)" for row in intercepts.itertuples()
        )
        remarks.append(
            f"At the same level of the trait, one group answers these items higher: {listing(named, 8)}."
        )
    if len(lost := broken.factor[broken.one_of_a_pair.astype(bool)].unique()):
        remarks.append(
            "These scales have no two items that work alike, so their means cannot be compared: "
            f"{listing(lost, 8)}."
        )
    if len(broken) and not fit.partial:
        remarks.append(
            "A model with those items free to differ gave no fit. So there may be more such items, and the "
            "factors' means are not compared."
        )
    if len(broken) and fit.partial and fit.partial.df < fit.steps.df.iloc[-1]:
        remarks.append(
            f"With those items free to differ, CFI is {fit.partial.cfi:.3f}, and the table of means compares "
            "the factors on the rest. That supposes that most of a scale's items are sound."
        )
    return remarks


def _remarks(fit: Invariance, planned: Planned, hopeless: list[str]) -> list[str]:
    remarks, sizes = [], [own.n for own in fit.groups.values()]
    if improper := [name for name, own in fit.groups.items() if own.improper]:
        remarks.append(
            f"The solution is improper in: {listing(improper, MOST_GROUPS)}. Read its estimates with care."
        )
    if len(fit.items) and fit.steps.cfi[0] < GOOD_CFI and fit.steps.rmsea[0] > GOOD_RMSEA:
        remarks.append(
            "Even with nothing held equal the fit is short of the usual marks, so the groups are compared "
            "under a rough model."
        )
    if planned.model.common_factor and fit.steps.chi2.isna().any() and not hopeless:
        remarks.append("The model has a common factor. It may converge without: set common_factor = false.")
    if max(sizes) > _LOPSIDED * min(sizes) and len(fit.items):
        remarks.append(
            "The groups are of very unequal size, which keeps every change in CFI small. The tests of single "
            "items are not affected."
        )
    return remarks + sparse_remarks(fit.groups.values())


def _draw(items: pd.DataFrame) -> "Figure":
    factors = list(items.factor.unique())
    figure, panels = drawing.panels(2, size=(3.6, 1.1 + 0.24 * len(factors)), sharex=True, sharey=True)
    for axes, parameter in zip(panels, ("loading", "intercept"), strict=True):
        own = items[items.parameter == parameter]
        kinds = (("no clear difference", own[~own.breaks]), ("breaks invariance", own[own.breaks]))
        for number, (label, some) in enumerate(kinds):
            if len(some):
                style = drawing.series(number, linestyle="")
                axes.plot(some.gap, some.factor.map(factors.index), **style, alpha=0.75, label=label)
        widest = own[own.breaks].sort_values("gap").groupby("factor").tail(1)
        for item, factor, gap in zip(widest["item"], widest.factor, widest.gap, strict=True):
            place = (gap, factors.index(factor))
            axes.annotate(drawing.name(item, 14), place, (5, 0), textcoords="offset points", va="center")
        axes.axvline(LEAST_GAP, color=drawing.GREY, linewidth=0.8)
        axes.set(xlabel=f"Gap between the groups' {parameter}s (SDs)")
    panels[0].set_xlim(0, 1.2 * max(items.gap.max(), LEAST_GAP))
    drawing.rows_named(panels[0], factors)
    drawing.legend(figure)
    return figure
