"""The scores of a persona or of groups."""

import textwrap
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.independence import design_effect, talk_groups, talk_remarks
from agentsim.analysis.measures.items import code_ranges
from agentsim.analysis.measures.traits import from_acquiescence
from agentsim.analysis.snapshot import AfterTalk
from agentsim.errors import InputError, unknown
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, mean_interval
from agentsim.stats.survey import Survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SERIES_DRAWN = 7
_CLOSE, _LOOSE = 0.05, 0.125  # half an interval, as a share of the range; our judgement


@analysis(needs=Needs(scales=True), question="How closely are the mean scores known?", allows_for_talk=True)
def profile(
    run: Snapshot,
    *,
    persona: Annotated[str | None, Field(description="The id of one persona.")] = None,
    by: Annotated[str | None, Field(description="An attribute that makes groups.")] = None,
) -> Result:
    """Mean scores on every scale: of each condition, of one persona, or by an attribute."""
    if persona and by:
        raise InputError("profile: give persona or by, not both")
    ids = dict.fromkeys(one.id for part in run.parts for one in part.personas)
    if persona and persona not in ids:
        raise unknown("persona", persona, ids)

    def together(parts: list[Responses]) -> Result:
        tables = [_scores(own, group) for part in parts for group, own in _groups(part, persona, by)]
        if not tables:
            raise NotApplicable("answers from those personas")
        table, instrument = pd.concat(tables), parts[0].instrument
        if len(tables) == len(parts):
            table["series"] = table.condition
        else:
            table["series"] = table.group if len(parts) == 1 else table.condition + ", " + table.group
        measure = "centred" if instrument.centre else "mean"
        figures: dict[str, Any] = {}
        for level, own in table.groupby("level", sort=False):
            is_circle = instrument.centre and str(level).startswith("value") and own.scale.nunique() > 4
            figures[str(level)] = partial(_draw_circle if is_circle else _draw_scores, own, measure)
        first = table[table.level == table.level.iloc[0]].dropna(subset=measure)
        findings: list[Finding | str] = []
        for part in parts:
            own = first[first.condition == part.condition.name]
            if len(own):
                verdict, remarks = _judge(own, part, measure)
                findings += [verdict.of(part.condition.name, len(parts) > 1), *remarks]
        findings += talk_remarks(parts)
        return Result(findings, {"scores": table.drop(columns="series")}, figures)

    return run.each_instrument(together)


def _groups(part: Responses, persona: str | None, by: str | None) -> list[tuple[str, Responses]]:
    if persona:
        return [(persona, part.take([row])) for row, one in enumerate(part.personas) if one.id == persona]
    if by and any(one.attributes for one in part.personas):
        return [
            (group, part.take(np.flatnonzero(members)))
            for _, group, members in groups(part.personas, [by], 1)
        ]
    return [("all", part)]


def _scores(part: Responses, group: str) -> pd.DataFrame:
    """Intervals are of `centred` if there is one: over personas, or over one persona's repeats."""
    scores = part.scores

    def units(values: Any) -> Any:
        return values[0] if len(values) == 1 else mean(values, axis=1)

    low, high = _interval(part, units(scores.centred if part.instrument.centre else scores.mean))
    columns = {
        "condition": part.condition.name,
        "group": group,
        "scale": scores.scales,
        "level": [scale.level for scale in part.instrument.all_scales()],
        "personas": (~np.isnan(scores.mean)).any(axis=1).sum(axis=0),
        "mean": mean(units(scores.mean), axis=0),
    }
    if part.instrument.centre:
        columns["centred"] = mean(units(scores.centred), axis=0)
    columns |= {"low": low, "high": high, "from_acquiescence": from_acquiescence(part, scores.scales)}
    if part.instrument.norms:
        columns |= {"t": mean(units(scores.t), axis=0), "percentile": mean(units(scores.percentile), axis=0)}
    return pd.DataFrame(columns)


def _interval(part: Responses, values: Floats) -> tuple[Floats, Floats]:
    groups, weights = talk_groups(part), np.ones(len(values))
    if groups is None or len(part.personas) == 1:
        return mean_interval(values, design_effect(part))[1:]
    return Survey(weights, weights, (), design_effect(part), groups).means(values).mean_interval()


def _judge(table: pd.DataFrame, part: Responses, measure: str) -> tuple[Finding, list[str]]:
    """The finding for one condition, and a sentence for each of its groups if it has several."""
    margin = ((table.high - table.low) / 2).max()
    of_range = margin / mean(code_ranges(part))
    evidence = f"The widest 95% interval reaches {margin:.2f} to either side, for personas like these."
    if np.isnan(margin):
        is_a_group = isinstance(part, AfterTalk) and table.personas.max() > 1
        finding = Finding("unclear", f"One {'group' if is_a_group else 'sitting'} gives no interval")
    elif of_range <= _CLOSE:
        finding = Finding("pass", "Closely", evidence)
    elif of_range <= _LOOSE:
        finding = Finding("unclear", "Roughly", evidence)
    else:
        finding = Finding("fail", "Too loosely to report", evidence)
    if table.series.nunique() == 1:
        return finding.adding(_described("The", table, measure)), []
    by_group = table.groupby("series", sort=False)
    return finding, [_described(f"In {name}, the", own, measure) for name, own in by_group]


def _described(opening: str, table: pd.DataFrame, measure: str) -> str:
    ordered = table.sort_values(measure)
    ends = ordered.iloc[0], ordered.iloc[-1]
    lowest, highest = (f"{row.scale}, at {with_interval(row[measure], row.low, row.high)}" for row in ends)
    finding = f"{opening} highest {'centred' if measure == 'centred' else 'mean'} score is {highest}"
    if len(table) == 1:
        return f"{finding}."
    gap, by_style = (ends[1][column] - ends[0][column] for column in (measure, "from_acquiescence"))
    caveat = (
        f" That may be no trait: the pull toward agreeing would alone put them {by_style:.2f} apart, "
        "since they have different shares of reversed items."
    )
    return f"{finding}, and the lowest {lowest}.{caveat if by_style > gap / 2 else ''}"


def _series(table: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby("series", sort=False))[:_SERIES_DRAWN]


def _draw_scores(table: pd.DataFrame, measure: str) -> "Figure":
    series, scales = _series(table), list(table.scale.unique())
    figure, (axes,) = drawing.panels(size=(6.5, 1 + len(scales) * (0.12 + 0.07 * len(series))))
    for number, (name, own) in enumerate(series):
        rows = np.arange(len(own)) + drawing.offset(number, len(series))
        drawing.intervals(axes, rows, own[measure], own.low, own.high, number, label=drawing.name(name))
    drawing.rows_named(axes, scales)
    axes.set(xlabel=f"{measure.capitalize()} score, with its 95% interval", ylabel="Scale")
    drawing.legend(figure)
    return figure


def _draw_circle(table: pd.DataFrame, measure: str) -> "Figure":
    """Schwartz's circle: neighbours go together, and opposites conflict."""
    scales = list(table.scale.unique())
    figure, (axes,) = drawing.panels(
        size=(7, 4.8), subplot_kw={"projection": "polar", "theta_offset": np.pi / 2, "theta_direction": -1}
    )
    angles = np.linspace(0, 2 * np.pi, len(scales) + 1)
    axes.plot(
        np.linspace(0, 2 * np.pi, 100),
        np.zeros(100),
        color="black",
        linewidth=0.8,
        label="the respondent's own mean",
    )
    for number, (name, own) in enumerate(_series(table)):
        value, low, high = (
            np.resize(own[column].to_numpy(), len(angles)) for column in (measure, "low", "high")
        )
        axes.plot(angles, value, **drawing.series(number), label=f"{drawing.name(name)} (centred, 95% band)")
        axes.fill_between(angles, low, high, color=drawing.series(number)["color"], alpha=0.15, linewidth=0)
    reach = 1.15 * max(0.1, np.nan_to_num(table[[measure, "low", "high"]].abs().max().max()))
    axes.set_ylim(-1.6 * reach, reach)
    axes.set_xticks(
        angles[:-1],
        [textwrap.fill(drawing.name(name.removesuffix("_10")), 15) for name in scales],
        fontsize=8,
    )
    for angle, label in zip(angles, axes.get_xticklabels(), strict=False):
        if abs(np.sin(angle)) < 0.1:
            label.set_horizontalalignment("center")
        else:
            label.set_horizontalalignment("left" if np.sin(angle) > 0 else "right")
    axes.set_yticks(np.round([-0.75 * reach, 0, 0.75 * reach], 2))
    axes.tick_params(axis="y", labelsize=7)
    axes.grid(color="#DDDDDD")
    drawing.legend(figure, 3)
    return figure
