"""Stability: how far a persona's scores move when it is asked again."""

import textwrap
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.finding import labelled
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.evidence import ALPHA, with_interval
from agentsim.analysis.measures.pairing import has_no_persona, repeats_are, shared_rows
from agentsim.analysis.measures.quality.spread import MOSTLY_NOISE
from agentsim.analysis.measures.quality.steadiness import odd_sittings, steadiness
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.options import Level
from agentsim.model.scoring import normed
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import mahalanobis, robust_freedom, sd_interval, trait_variances, trimmed_shape
from agentsim.stats.inference import Floats, mean
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PERSONAS_DRAWN, _TRAITS_DRAWN, _REPEATS_TO_DRAW = 5, 5, 10
_RETEST = 0.7  # a convention
_UNEVEN, _AS_RANDOM = 0.5, 0.9  # our judgement


@analysis(needs=Needs(repeats=2, scales=True), question="Does a persona give the same scores again?")
def stability(
    run: Snapshot,
    *,
    level: Level = None,
    precision: Annotated[float, Field(gt=0, description="How closely a mean score is to be known.")] = 0.1,
) -> Result:
    """The SD of each persona's scores over repeats, and its Mahalanobis distances."""

    def together(parts: list[Responses]) -> Result:
        parts = [within_arms(part.answering()) for part in parts]
        parts = [part for part in parts if not np.isnan(trait_variances(traits(part, level)[1])).all()]
        if not parts:
            raise NotApplicable("scales that are scored in 2 or more repeats")
        pooled = [_pooled(part, parts, level) for part in parts]
        personas = pd.concat(_personas(part, level, *own) for part, own in zip(parts, pooled, strict=True))
        summary = pd.DataFrame([steadiness(part, level, precision) for part in parts])
        summary["cv"] = personas.groupby("condition", sort=False).cv.mean().to_numpy()
        is_one_of_several = len(parts) > 1
        findings: list[Finding | str] = []
        for part, row in zip(parts, summary.itertuples(), strict=True):
            verdict = _judge(row).of(row.condition, is_one_of_several)
            # Beside personas, the model's own baseline is a remark and no verdict.
            is_aside = has_no_persona(part) and not all(map(has_no_persona, parts))
            findings.append(str(verdict) if is_aside else verdict)
        odd = pd.concat([odd_sittings(part, level) for part in parts], ignore_index=True)
        findings += [
            labelled(name if is_one_of_several else None, _odd_remark(own))
            for name, own in odd.groupby("condition", sort=False)
        ]
        findings += [
            labelled(row.condition if is_one_of_several else None, _repeats_remark(row, precision))
            for row in summary[summary.trait_sd > 1e-12].itertuples()
        ]
        if (summary.repeats_are == "drawn").any():
            findings.append(
                "In a drawn repeat each item is drawn alone, so the model's probabilities and the "
                "temperature set this noise. The same model may be steadier when it writes out whole sheets."
            )
        figures: dict[str, Any] = {"trait SD": partial(_draw_summary, summary)}
        if summary.cv.notna().any():
            findings.append(
                "The scaling-law paper's CV of Mahalanobis distances is in the tables. It hardly changes "
                "with the size of the noise, so do not compare conditions by it."
            )
        if max(part.values.shape[1] for part in parts) >= _REPEATS_TO_DRAW:
            figures["densities"] = partial(
                _draw_densities, parts, [distances for distances, _ in pooled], level
            )
        return Result(findings, {"conditions": summary, "personas": personas, "odd_sittings": odd}, figures)

    return run.each_instrument(together)


def _pooled(part: Responses, parts: list[Responses], level: str | None) -> tuple[Floats, Floats]:
    """The part's distances, and its centres' shifts, within all of each persona's like conditions."""
    names, own = traits(part, level)
    blocks = [own]
    for other in parts:
        if other is not part and repeats_are(other) == repeats_are(part):
            here, there = shared_rows(part, other)
            if len(here):
                blocks.append(np.full((len(own), *traits(other, level)[1].shape[1:]), np.nan))
                blocks[-1][here] = traits(other, level)[1][there]
    scores = np.concatenate(blocks, axis=1)
    shift = np.sqrt(mean((mean(own, axis=1) - mean(scores, axis=1)) ** 2, axis=1))
    # The paper works in percentiles, so they are used for each persona that has them.
    percentiles = normed(part.instrument, names, scores, [(p.sex, p.age) for p in part.personas])[1]
    has_norms = (np.isnan(percentiles) == np.isnan(scores)).all(axis=(1, 2))
    return mahalanobis(np.where(has_norms[:, None, None], percentiles, scores))[:, : own.shape[1]], shift


def _personas(part: Responses, level: str | None, distances: Floats, shift: Floats) -> pd.DataFrame:
    scores = traits(part, level)[1]
    variances = trait_variances(scores)
    low, high = sd_interval(variances, robust_freedom(scores))
    own = {"trait_sd": np.sqrt(variances), "low": low, "high": high, "centre_shift": shift}
    return pd.DataFrame(
        {"condition": part.condition.name, "persona": [p.id for p in part.personas]}
        | own
        | trimmed_shape(distances)
    )


def _judge(row: Any) -> Finding:
    if row.trait_sd < 1e-12:
        evidence = "That shows a temperature of 0 or a cache, not a stable persona."
        return Finding("unclear", "Every repeat gave identical scores", evidence)
    differ = row.between_personas_p <= ALPHA
    if row.trait_sd > _AS_RANDOM * row.random_sd and not (differ and row.persona_share >= MOSTLY_NOISE):
        verdict = Finding("fail", "No better than at random")
    elif np.isnan(row.persona_share):
        verdict = Finding("unclear", "Better than at random, with no other persona to compare")
    elif row.persona_share < MOSTLY_NOISE:
        verdict = Finding("fail", "Hardly, since the noise exceeds the differences between personas")
    elif not differ:
        verdict = Finding("unclear", "There are too few repeats to say")
    elif row.median_sd < _UNEVEN * row.trait_sd:
        verdict = Finding("unclear", "Mostly, but a few personas move far more than the rest")
    elif row.persona_share < _RETEST:
        verdict = Finding("unclear", "Only loosely")
    else:
        verdict = Finding("pass", "Yes, closer than personas are to each other")

    if not np.isnan(row.persona_share):
        verdict = verdict.adding(
            f"Of the variance of scores, {row.persona_share:.0%} comes from the persona, where 70% is the "
            "usual mark."
        )
    between = f", and personas differ by an SD of {row.between_personas_sd:.2f}"
    if row.between_personas_p > ALPHA:
        between = ". The personas differ no more than chance allows"
    elif np.isnan(row.between_personas_sd):
        between = ""
    return verdict.adding(
        f"Over its repeats, a persona's scores have an SD of "
        f"{with_interval(row.trait_sd, row.low, row.high)}. Random answers would give "
        f"{row.random_sd:.2f}{between}."
    )


def _odd_remark(odd: pd.DataFrame) -> str:
    worst = odd.iloc[int((odd.score - odd.usual_score).abs().argmax())]
    sittings = counted(len(odd.drop_duplicates(["persona", "repeat"])), "sitting")
    return (
        f"The table odd_sittings lists {sittings} far from the persona's others. The furthest is repeat "
        f"{worst['repeat']} of {worst.persona}, with {worst.score:.2f} on {worst.scale} where "
        f"{worst.usual_score:.2f} is usual."
    )


def _repeats_remark(row: Any, precision: float) -> str:
    text = (
        f"It takes {counted(row.repeats_needed, 'repeat')} to know "
        f"a persona's mean score to within {precision:g}, 95 times in 100."
    )
    if row.between_personas_p > ALPHA:
        return f"{text} But these repeats show no difference between the personas to measure."
    if row.between_personas_sd < precision and row.repeats_to_rank > row.repeats_needed:
        rounded = float(f"{row.repeats_to_rank:.1g}")
        return f"{text} But personas differ by less than that, and ranking them takes roughly {rounded:,.0f}."
    return text


def _draw_summary(summary: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(6.5, 1.1 + 0.3 * len(summary)))
    rows = np.arange(len(summary))
    drawing.intervals(
        axes, rows, summary.trait_sd, summary.low, summary.high, label="over repeats (95% interval)"
    )
    axes.plot(summary.between_personas_sd, rows, **drawing.series(1, linestyle=""), label="between personas")
    axes.plot(summary.random_sd, rows, "|", color="black", markersize=12, label="random answers")
    drawing.rows_named(
        axes,
        [
            f"{name} (drawn)" if kind == "drawn" else name
            for name, kind in zip(summary.condition, summary.repeats_are, strict=True)
        ],
    )
    axes.set(xlabel="Root-mean-square trait SD, in scale points", ylabel="Condition", xlim=(0, None))
    drawing.legend(figure)
    return figure


def _draw_densities(parts: list[Responses], distances: list[Floats], level: str | None) -> "Figure":
    firsts = dict.fromkeys(persona.id for part in parts for persona in part.personas[:_PERSONAS_DRAWN])
    ids = list(firsts)[: _PERSONAS_DRAWN + 1]
    names = traits(parts[0], level)[0][:_TRAITS_DRAWN]
    has_distances = any(not np.isnan(own).all() for own in distances)
    titles = [drawing.name(name, 22) for name in names]
    if has_distances:
        titles.insert(0, "Mahalanobis distance")
    figure, panels = drawing.panels(len(ids) * len(titles), len(titles), size=(1.6, 1.25), sharex="col")
    for number, (part, own) in enumerate(zip(parts, distances, strict=True)):
        scores = traits(part, level)[1]
        rows = {persona.id: row for row, persona in enumerate(part.personas)}
        for line, persona in enumerate(ids):
            if persona not in rows:
                continue
            columns = list(scores[rows[persona]].T)
            if has_distances:
                columns.insert(0, own[rows[persona]])
            for axes, values in zip(panels[line * len(titles) :][: len(titles)], columns, strict=False):
                drawing.density(
                    axes, values, label=drawing.name(part.condition.name), **drawing.series(number, marker="")
                )
    for place, axes in enumerate(panels):
        axes.set_yticks([])
        if place % len(titles) == 0:
            persona = ids[place // len(titles)]
            label = textwrap.fill(drawing.name(persona, 32), 16)
            axes.set_ylabel(label, fontsize=7, gid=drawing.persona_mark(persona))
        if place >= len(panels) - len(titles):
            axes.set_xlabel(titles[place % len(titles)])
    figure.supylabel("Density over repeats, for the first personas", fontsize=9)
    drawing.legend(figure)
    return figure
