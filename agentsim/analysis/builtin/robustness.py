"""Robustness: what changes when the same personas are asked in another way."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.changes.positions import positions_of
from agentsim.analysis.measures.changes.shifts import shifts_between
from agentsim.analysis.measures.evidence import ALPHA, joined_with_and, p_text, row_to_quote, with_interval
from agentsim.analysis.measures.independence import talk_remarks
from agentsim.analysis.measures.pairing import kept_profiles
from agentsim.analysis.measures.quality.faults import NARROW, WIDE
from agentsim.analysis.options import Level
from agentsim.errors import listing, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 5
_CONDITIONS_NAMED = 7
_SMALL_SHIFT, _MEDIUM_SHIFT = 0.2, 0.5  # Cohen's, in SDs of the reference's scores
# These are our judgement.
_OF_A_RERUN, _FIRM_RANKING, _SLIGHT_EXCESS = 0.8, 0.5, 0.02


@analysis(
    needs=Needs(personas=_FEWEST),
    question="Do the results survive a change of prompt, order or model?",
    basis="expected",
    allows_for_talk=True,
)
def robustness(
    run: Snapshot,
    *,
    reference: Annotated[
        str | None, Field(description="The condition that the others are set against.")
    ] = None,
    level: Level = None,
) -> Result:
    """Changes in each scale's mean, ranking and spread from one condition to another, and position bias."""
    names = list(dict.fromkeys(part.condition.name for part in run.parts))
    if reference and reference not in names:
        raise unknown("reference", reference, names)

    def together(parts: list[Responses]) -> Result:
        parts = [part.answering() for part in parts]
        base = next((part for part in parts if part.condition.name == reference), None)
        base = base or max(parts, key=lambda one: _comparisons(one, parts))
        shifts = {
            part.condition.name: shifts_between(base, part, level)
            for part in parts
            if part is not base and base.instrument.key() and len(kept_profiles(base, part)) >= _FEWEST
        }
        positions = positions_of(parts)
        if not shifts and not positions:
            raise NotApplicable(f"two conditions on the same {_FEWEST} or more personas, or shuffled options")

        judged = [p.condition.name for p in parts if p is not base or p.condition.name in positions]
        findings: list[Finding | str] = [
            _judge(shifts.get(name), positions.get(name), base).of(name, len(parts) > 1) for name in judged
        ]
        tables, figures = {}, {}
        if shifts:
            tables["shifts"] = pd.concat(shifts.values())
            figures["shifts"] = partial(_draw_shifts, tables["shifts"])
        if positions:
            tables["positions"] = pd.concat(positions.values())
            figures["positions"] = partial(_draw_positions, tables["positions"])
        else:
            findings.append(
                "Position bias is not tested: that takes shuffled options, "
                "or the same condition fixed and reversed."
            )
        return Result([*findings, *talk_remarks(parts)], tables, figures)

    return run.each_instrument(together)


def _comparisons(base: Responses, parts: list[Responses]) -> tuple[int, int]:
    """How many conditions have the base's personas with the same profiles, and how many with any."""
    paired = [kept for part in parts if len(kept := kept_profiles(base, part)) >= _FEWEST]
    return sum(map(all, paired)), len(paired)


def _judge(shifts: pd.DataFrame | None, positions: pd.DataFrame | None, base: Responses) -> Finding:
    """One finding for a condition, from whichever of the two tests it has."""
    if shifts is None and positions is None:
        need = f"scales, and {_FEWEST} personas in common with {base.condition.name}"
        return Finding("unclear", "Not tested", f"That needs {need}.")
    if positions is None:
        assert shifts is not None
        return _judge_shifts(shifts)
    of_places = _judge_positions(positions)
    if shifts is None:
        return of_places
    of_shifts = _judge_shifts(shifts)
    if of_places.outcome == "fail" and of_shifts.outcome != "fail":
        return of_places.adding(of_shifts.evidence)
    return of_shifts.adding(str(of_places))


def _judge_shifts(shifts: pd.DataFrame) -> Finding:
    is_moved = shifts["shift"].abs() > _SMALL_SHIFT * shifts.score_sd + 1e-9
    is_reranked = shifts.spearman < _OF_A_RERUN * shifts.spearman_of_a_rerun
    is_respread = (shifts.sd_ratio < NARROW) | (shifts.sd_ratio > WIDE)
    changed = {
        "means": is_moved & (shifts.q <= ALPHA),
        "rankings": is_reranked & (shifts.q_ranks <= ALPHA),
        "spreads": is_respread & (shifts.q_spread <= ALPHA),
    }
    evidence = _shift_evidence(shifts, changed)
    if not shifts.same_profiles.all():
        return Finding(
            "unclear", "Not tested, since other profiles are meant to change the answers", evidence
        )
    if kinds := [kind for kind, scales in changed.items() if scales.any()]:
        return Finding("fail", f"No, the {joined_with_and(kinds)} change", evidence)
    if not shifts.spearman_of_a_rerun.mean() >= _FIRM_RANKING:
        return Finding(
            "unclear", "It cannot be told, since the reference has no firm ranking to keep", evidence
        )
    may_be_large = shifts[["low", "high"]].abs().max(axis=1) > _MEDIUM_SHIFT * shifts.score_sd
    if (may_be_large | is_reranked | is_respread).any():
        return Finding(
            "unclear", "No change is proved, but these personas are too few to rule one out", evidence
        )
    return Finding("pass", "Yes, the means, rankings and spreads hold", evidence)


def _shift_evidence(shifts: pd.DataFrame, changed: dict[str, Any]) -> str:
    row = row_to_quote(shifts, shifts["shift"].abs(), changed["means"])
    text = (
        f"Against {row.reference}, the mean moves most on {row.scale}, by "
        f"{with_interval(row['shift'], row.low, row.high)}, where scores have an SD of {row.score_sd:.2f}."
    )
    moved = shifts[changed["means"]]
    if len(moved) > 1:
        text += f" It moves on {len(moved)} of {len(shifts)} scales: {listing(moved.scale)}."
    if (moved["shift"] - moved.from_acquiescence).abs().sum(skipna=False) < moved["shift"].abs().sum() / 2:
        text += " A change in the pull toward agreeing would alone give most of that."
    row = row_to_quote(shifts, -shifts.spearman, changed["rankings"])
    if not np.isnan(row.spearman):
        text += f" The personas' rankings agree least on {row.scale}, at {row.spearman:z.2f}"
        rerun = row.spearman_of_a_rerun
        text += "." if np.isnan(rerun) else f", where a mere rerun would give about {rerun:.2f}."
    if changed["spreads"].any():
        row = row_to_quote(shifts, (shifts.sd_ratio - 1).abs(), changed["spreads"])
        text += f" The SD of {row.scale} is {row.sd_ratio:.2f} times what it was."
    return text


def _judge_positions(table: pd.DataFrame) -> Finding:
    if not ((table.q <= ALPHA) & (table.excess.abs() > _SLIGHT_EXCESS)).any():
        row = table.iloc[0]
        pull = with_interval(row.pull, row.pull_low, row.pull_high)
        evidence = f"The mean pull toward later places is {pull} options; 0 is none."
        return Finding("pass", "No clear position bias shows", evidence)
    row = table.sort_values("excess").iloc[-1]
    return Finding(
        "fail",
        "There is position bias",
        f"The option in place {row.position} of {len(table)} draws {row.share:.0%} of the answers, where "
        f"answering by meaning would give {row.by_meaning:.0%} ({p_text(table.q.min())} after correction).",
    )


def _draw_shifts(shifts: pd.DataFrame) -> "Figure":
    scales, series = list(shifts.scale.unique()), list(shifts.groupby("condition", sort=False))
    figure, (left, right) = drawing.panels(
        2, size=(4.2, 1.5 + len(scales) * (0.12 + 0.07 * min(len(series), 10))), sharey=True
    )
    left.use_sticky_edges = False
    noise = shifts.groupby("scale", sort=False).repeat_sd.mean().fillna(0).to_numpy()
    left.barh(
        range(len(scales)),
        2 * noise,
        left=-noise,
        height=0.85,
        color="#E8E8E8",
        label="SD of one persona's repeats",
    )
    for number, (name, own) in enumerate(series):
        rows = np.arange(len(own)) + drawing.offset(number, len(series))
        look, label = number, drawing.name(name, 76)
        if len(series) > _CONDITIONS_NAMED:
            look, label = 0, "another condition"
        drawing.intervals(left, rows, own["shift"], own.low, own.high, look, label=label)
        right.plot(own.spearman, rows, **drawing.series(look, linestyle=""))
        right.plot(own.spearman_of_a_rerun, rows, "|", color="black", label="agreement of a mere rerun")
    left.axvline(0, color="black", linewidth=0.8)
    left.set(xlabel="Shift from the reference, in scale points (95% interval)", ylabel="Scale")
    right.set(xlabel="Spearman correlation with the reference", xlim=(-1.05, 1.05))
    drawing.rows_named(left, scales)
    drawing.legend(figure, 3)
    return figure


def _draw_positions(table: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(6.5, 3.2))
    for number, (name, own) in enumerate(table.groupby("condition", sort=False)):
        style = drawing.series(number)
        axes.fill_between(
            own.position, 100 * own.low, 100 * own.high, color=style["color"], alpha=0.15, linewidth=0
        )
        axes.plot(own.position, 100 * own.excess, **style, label=drawing.name(name, 110))
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(
        xlabel="Place in the list of options",
        ylabel="Excess share of answers\n(percentage points, 95% band)",
        xticks=table.position.unique(),
    )
    drawing.legend(figure, 2)
    return figure
