"""Reliability and the quality of answers. None of it needs people's data."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from agentsim.analysis import Finding, Needs, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.evidence import ALPHA, with_interval
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.independence import cautious_design_effect, talk_groups, talk_remarks
from agentsim.analysis.measures.quality.faults import LOCKSTEP, REDUNDANT_ITEMS
from agentsim.analysis.measures.traits import acquiescence
from agentsim.analysis.options import Groups
from agentsim.errors import listing
from agentsim.model.answers import Missing
from agentsim.model.scoring import keyed
from agentsim.results.responses import REASONS, Responses
from agentsim.stats import reliability as kernel
from agentsim.stats.inference import Floats, mean, mean_interval, q_values, ratio
from agentsim.stats.matrices import one_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 5
_ADEQUATE, _REDUNDANT = 0.7, 0.95  # conventions for alpha
_ONE_TENDENCY = 0.75


@analysis(
    needs=Needs(numbers=True), question="Do the items of a scale agree with each other?", allows_for_talk=True
)
def reliability(run: Snapshot, *, by: Groups = None) -> Result:
    """Alpha, omega, agreement between repeats, sources of variance, response styles and missing answers."""

    def one(whole: Responses) -> Result:
        part = within_arms(whole.answering())
        values = keyed(part.instrument, part.values)
        tables = _missing(whole, by)
        if ratings := whole.ratings():
            tables = {"styles": pd.DataFrame([_styles(ratings.answering())])} | tables
        if not part.instrument.key() or len(part.personas) < _FEWEST:
            untested = Finding("unclear", "Not tested", f"That needs scales, and {_FEWEST} or more personas.")
            return Result([untested, *_style_findings(tables)], tables)
        if (talks := talk_groups(part)) is not None and not talks.any():
            untested = Finding("unclear", "Not tested", "All the personas talked in one group.")
            return Result([untested, *_style_findings(tables)], tables)
        with one_thread():
            scales, items = _consistency(part, values)
        split = [
            {"scale": name, **kernel.variance_split(values[..., own])}
            for name, own in part.instrument.key().items()
            if len(own) > 1
        ]
        if part.is_expected:  # these have no noise, so what is left is the persona's own view of an item
            split = [row | {"persona_by_item": row["noise"], "noise": 0.0} for row in split]
        tables = {"scales": scales, "items": items, "variance": pd.DataFrame(split)} | tables
        figures = {"scales": partial(_draw, scales, tables["variance"])} if split else {}
        return Result(
            [*_judge(tables, part), *_style_findings(tables), *talk_remarks([part])], tables, figures
        )

    return run.each(one)


def _consistency(part: Responses, values: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of single sittings, like people's. Averaging repeats first would inflate it."""
    sittings = values.reshape(-1, values.shape[2])
    answered = (~np.isnan(values)).any(axis=1).astype(float)
    together = answered.T @ answered / cautious_design_effect(part)
    covariance, correlations = kernel.pairwise_covariance(sittings)
    key, agreement = part.instrument.key(), kernel.intraclass(part.scores.mean)
    scales, totals = [], np.full(values.shape[2], np.nan)
    for scale, repeat_icc in zip(part.instrument.all_scales(), agreement, strict=True):
        own = key[scale.name]
        block = np.ix_(own, own)
        alpha, n = kernel.alpha(covariance[block]), round(together[block].mean())
        low, high = (kernel.alpha_bound(alpha, n, len(own), share) for share in (0.975, 0.025))
        scales.append(
            {
                "scale": scale.name,
                "level": scale.level,
                "items": len(own),
                "alpha": alpha,
                "low": low,
                "high": high,
            }
            | {"chance_95": 1 - ratio(1, 1 - kernel.alpha_bound(0, n, len(own), 0.95))}
            | {"omega": kernel.omega(correlations[block]), "repeat_icc": repeat_icc}
            | {"r_within": mean(correlations[block][np.triu_indices(len(own), 1)])}
            | {"r_with_others": mean(np.abs(np.delete(correlations[own], own, axis=1)))}
        )
        for place, total in zip(own, kernel.item_total(covariance[block]), strict=True):
            if part.instrument.items[place].scale == scale.name:
                totals[place] = total
    items = pd.DataFrame(
        [(i.id, i.scale, i.reverse) for i in part.instrument.items], columns=["item", "scale", "reverse"]
    )
    spread = {
        "mean": mean(part.values, axis=(0, 1)),
        "sd": np.sqrt(covariance.diagonal()),
        "item_total": totals,
    }
    freedom = together.diagonal() - 2
    t = totals * np.sqrt(ratio(freedom, np.maximum(1 - totals**2, 1e-12)))
    return pd.DataFrame(scales), items.assign(**spread, q_against=q_values(stdtr(freedom, t)))


def _styles(part: Responses) -> dict[str, Any]:
    values, instrument = part.values, part.instrument
    options = np.array([len(instrument.labels_of(item)) for item in instrument.items])
    answered = (part.missing == 0).sum(axis=2)
    is_flat = np.fmax.reduce(values, axis=2) == np.fmin.reduce(values, axis=2)
    agreeing, low, high = mean_interval(acquiescence(part), cautious_design_effect(part))

    counts = (values[..., None] == part.codes).sum(axis=1).astype(float)
    each, pooled = counts.sum(axis=-1), counts.sum(axis=0)
    across = (
        (pooled**2).sum(axis=-1) - (counts**2).sum(axis=(0, 2)),
        pooled.sum(axis=-1) ** 2 - (each**2).sum(axis=0),
    )
    return {
        "straight_lining": mean(is_flat[answered > 1]),
        "straight_lining_chance": mean(float(options.min()) ** (1.0 - answered[answered > 1])),
        "acquiescence": float(agreeing),
        "acquiescence_low": float(low),
        "acquiescence_high": float(high),
        "same_in_repeats": ratio((counts * (counts - 1)).sum(), (each * (each - 1)).sum()),
        "same_across_personas": ratio(across[0].sum(), across[1].sum()),
    }


def _missing(part: Responses, by: list[str] | None) -> dict[str, pd.DataFrame]:
    """Of the items that were put to each persona."""
    asked = ~np.isin(part.missing, [REASONS.index(Missing.NOT_ASKED), REASONS.index(Missing.NOT_SHOWN)])
    gaps = asked & (part.missing > 0)

    def table(names: dict[str, Any], missing: Any, total: Any) -> pd.DataFrame:
        own = pd.DataFrame(names | {"missing": missing, "asked": total, "share": ratio(missing, total)})
        return own.sort_values("share", ascending=False, kind="stable")

    of_persona = gaps.sum(axis=(1, 2)), asked.sum(axis=(1, 2))
    members = list(groups(part.personas, by, 1, assigned=part.condition.assigned_names))
    reasons = np.bincount(part.missing[gaps], minlength=len(REASONS))
    tables = {
        "missing_by_reason": table({"reason": REASONS}, reasons, asked.sum()),
        "missing_by_item": table(
            {"item": [i.id for i in part.instrument.items]}, gaps.sum(axis=(0, 1)), asked.sum(axis=(0, 1))
        ),
        "missing_by_persona": table({"persona": [p.id for p in part.personas]}, *of_persona),
    }
    by_group = table(
        {"attribute": [name for name, _, _ in members], "group": [group for _, group, _ in members]},
        *([own[inside].sum() for _, _, inside in members] for own in of_persona),
    )
    tables = {name: own[own.missing > 0] for name, own in tables.items()}
    return tables | {"missing_by_group": by_group if gaps.any() else by_group.head(0)}


def _verdict(main: pd.DataFrame, personas: int) -> Finding:
    is_above_chance = main.alpha > main.chance_95
    good = int((is_above_chance & (main.alpha >= _ADEQUATE)).sum())
    typical, within, across = main.alpha.median(), main.r_within.mean(), main.r_with_others.mean()
    evidence = (
        f"The median Cronbach's alpha is {typical:z.2f}, and items of one scale correlate {within:z.2f}. "
        f"Alpha reaches the usual 0.70 beyond chance on {good} of {len(main)} scales. With {personas:,} "
        f"respondents, unrelated items can reach {main.chance_95.median():.2f}."
    )
    if good and (within > REDUNDANT_ITEMS or (typical > _REDUNDANT and within > LOCKSTEP)):
        meaning = "A scale's items look like one answer repeated."
        return Finding("fail", "Too well: the agreement is too high to be people's", f"{evidence} {meaning}")
    if not good and typical >= _ADEQUATE:
        return Finding("unclear", "There are too few respondents to say", evidence)
    if not good:
        return Finding(
            "fail", "Weakly" if is_above_chance.mean() > 0.5 else "Hardly more than by chance", evidence
        )
    answer = "They do" if good == len(main) else "Partly"
    if across > _ONE_TENDENCY * within:
        evidence += f" Items of different scales correlate {across:.2f}, whatever the sign."
        return Finding("unclear", f"{answer}, though perhaps as one general tendency", evidence)
    return Finding("pass" if good == len(main) else "unclear", answer, evidence)


def _judge(tables: dict[str, pd.DataFrame], part: Responses) -> list[Finding | str]:
    scales, items = tables["scales"], tables["items"]
    main = scales[scales.level == scales.level.iloc[0]].dropna(subset="alpha")
    if main.empty:
        return [Finding("unclear", "Alpha cannot be computed", "No scale has two items whose answers vary.")]
    findings: list[Finding | str] = [_verdict(main, len(part.personas))]
    if len(against := items[items.q_against <= ALPHA].sort_values("item_total")["item"]):
        findings.append(
            f"{len(against)} of {len(items)} items run against their scale, beyond chance: "
            f"{listing(against, 8)}. Check their keys."
        )
    split = tables["variance"].set_index("scale").loc[main.scale].mean()
    own_view = f"{_share(split.persona_by_item)} from a persona's own view of an item"
    source = "the persona"
    if part.is_expected:
        rest = f"and {own_view}"
    elif part.values.shape[1] == 1:
        source = "the respondent at this one sitting"
        rest = f"and {_share(split.noise)} is the rest, which it takes repeats to split"
    else:
        rest = f"{own_view}, and {_share(split.noise)} is noise between repeats"
    findings.append(
        f"Within a scale, {_share(split.persona)} of the variance of answers comes from {source}, "
        f"{_share(split['item'])} from the item, {rest}."
    )
    return findings


def _share(value: float) -> str:
    return "under 1%" if value < 0.01 else f"{value:.0%}"


def _style_findings(tables: dict[str, pd.DataFrame]) -> list[str]:
    findings = _habits(tables["styles"].iloc[0]) if "styles" in tables else []
    reasons, by_group = tables["missing_by_reason"], tables["missing_by_group"]
    if len(reasons):
        text = f"The share of missing answers is {reasons.share.sum():.1%}, mostly {reasons.reason.iloc[0]}."
        if len(by_group):
            worst = by_group.iloc[0]
            text += f" It is highest, at {worst.share:.1%}, for {worst.attribute} = {worst.group}."
        findings.append(text)
    return findings or ["Nothing that was asked is missing."]


def _habits(style: "pd.Series[Any]") -> list[str]:
    findings = []
    if not np.isnan(style.same_in_repeats + style.same_across_personas):
        findings.append(
            f"Two repeats of a persona pick the same option {style.same_in_repeats:.0%} of "
            "the time, and two different "
            f"personas {style.same_across_personas:.0%}."
        )
    if style.straight_lining > 0:
        findings.append(
            f"{style.straight_lining:.1%} of sittings give every item the same answer, "
            f"against {style.straight_lining_chance:.1%} at random."
        )
    if not np.isnan(style.acquiescence):
        shift = with_interval(style.acquiescence, style.acquiescence_low, style.acquiescence_high)
        findings.append(
            f"Acquiescence, the pull toward agreeing with opposite items alike, is {shift} "
            "scale points; 0 is none."
        )
    return findings


def _draw(scales: pd.DataFrame, split: pd.DataFrame) -> "Figure":
    main = scales[scales.level == scales.level.iloc[0]].merge(split, on="scale")
    figure, (left, right) = drawing.panels(2, size=(4, 1.3 + 0.2 * len(main)), sharey=True)
    rows = np.arange(len(main))
    drawing.intervals(left, rows, main.alpha, main.low, main.high, label="alpha (95% interval)")
    left.plot(main.omega, rows, **drawing.series(1, linestyle="", fillstyle="none"), label="omega")
    left.plot(main.chance_95, rows, "|", color="black", markersize=9, label="alpha by chance (95%)")
    left.set(
        xlabel="Reliability of one sitting", ylabel="Scale", xlim=(max(-1, min(0, left.get_xlim()[0])), 1)
    )
    left.locator_params(axis="x", nbins=5)
    start = np.zeros(len(main))
    for source, colour in zip(
        ("persona", "item", "persona_by_item", "noise"), (*drawing.COLOURS[2:5], "#CCCCCC"), strict=True
    ):
        if main[source].notna().any():
            right.barh(rows, main[source].fillna(0), left=start, color=colour, label=drawing.name(source))
            start += main[source].fillna(0).to_numpy()
    right.set(xlabel="Share of the variance of answers", xlim=(0, 1))
    drawing.rows_named(left, list(main.scale))
    drawing.legend(figure)
    return figure
