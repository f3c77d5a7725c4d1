"""Forest plots, and the personas' effects against the people's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from agentsim.analysis import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_ROWS = 6, 64
_ROWS_AT_A_GLANCE = 24
_WIDE_INCHES, _NARROW_INCHES = 6.8, 4.6
_ROW_INCHES, _PANEL_INCHES = 0.19, 0.75
_OUTCOME = ["outcome", "option"]

# A factor's heading has no level.
Line = tuple[str, str | None]


def drawn_outcomes(effects: pd.DataFrame) -> list[tuple[str, str]]:
    """As many as fit on a page: those with the clearest effects, in the instrument's order."""
    outcomes = effects[~effects.mirrors].groupby(_OUTCOME, sort=False)
    lines = outcomes.size() + 2 * outcomes.factor.nunique()
    return _clearest(outcomes.p.min(), lines, _MOST_ROWS, _MOST_PANELS)


def _clearest(
    p: "pd.Series[float]", lines: "pd.Series[int]", rows: int, most: int | None = None
) -> list[Any]:
    """The keys with the lowest `p` whose `lines` fit in `rows`, in their own order. There is at least one."""
    clearest = p.sort_values(kind="stable").index[:most]
    fitting = clearest[: max(1, (lines[clearest].cumsum() <= rows).sum())]
    return [key for key in lines.index if key in fitting]


def forest(
    series: Mapping[str, pd.DataFrame], outcomes: list[tuple[str, str]], width: float = _WIDE_INCHES
) -> "Figure":
    """A panel for each outcome and a line for each level, with a mark from each of the named tables."""
    from matplotlib.figure import Figure

    everything = pd.concat([table.assign(series=name) for name, table in series.items()])
    panels = [own for outcome, own in everything.groupby(_OUTCOME, sort=False) if outcome in outcomes]
    lines = [_lines(own)[:_MOST_ROWS] for own in panels]
    heights = [len(own) * _ROW_INCHES * max(1, len(series) / 2) for own in lines]
    figure = Figure((width, sum(heights) + _PANEL_INCHES * len(panels) + 0.3), layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, table, own in zip(grid.flat, panels, lines, strict=True):
        _panel(axes, table, own, list(series))
    if len(series) > 1:
        drawing.legend(figure)
    return figure


def at_a_glance(series: Mapping[str, pd.DataFrame], effects: pd.DataFrame) -> "Figure":
    """A small forest for a report's first screen: the outcome and factors that are clearest in `effects`."""
    own = effects[~effects.mirrors].sort_values("p", kind="stable")
    outcome = own.outcome.iloc[0], own.option.iloc[0]
    factors = own[(own.outcome == outcome[0]) & (own.option == outcome[1])].groupby("factor", sort=False)
    kept = _clearest(factors.p.min(), factors.size() + 2, _ROWS_AT_A_GLANCE)
    shown = {name: table[table.factor.isin(kept)] for name, table in series.items()}
    figure = forest(shown, [outcome], _NARROW_INCHES)
    (axes,) = figure.axes
    axes.set_xlabel(axes.get_xlabel().replace(", ", ",\n"))
    return figure


def _lines(table: pd.DataFrame) -> list[Line]:
    lines: list[Line] = []
    for factor, own in table.groupby("factor", sort=False):
        levels = [None, *own.get("reference", ()), *own.level]
        lines += [(str(factor), level) for level in dict.fromkeys(levels)]
    return lines


def _panel(axes: "Axes", table: pd.DataFrame, lines: list[Line], series: list[str]) -> None:
    place_of = {line: place for place, line in enumerate(lines)}
    for number, name in enumerate(series):
        own = table[table.series == name]
        rows = np.array([place_of.get(line, np.nan) for line in zip(own.factor, own.level, strict=True)])
        rows = rows + drawing.offset(number, len(series))
        drawing.intervals(axes, rows, own.estimate, own.low, own.high, number, label=drawing.name(name))
    drawing.rows_named(axes, [factor if level is None else level for factor, level in lines])
    for label, (_, level) in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("bold" if level is None else "normal")
    axes.tick_params(axis="y", length=0)
    first = table.iloc[0]
    measure = "share" if first.option else "mean answer"
    if first.is_conjoint:
        measure = "chance of being chosen"
    if "reference" in table:
        references = {place_of.get(line, np.nan) for line in zip(table.factor, table.reference, strict=True)}
        axes.plot(
            np.zeros(len(references)), list(references), "o", color=drawing.GREY, markerfacecolor="white"
        )
        axes.axvline(0, color=drawing.GREY, linewidth=0.8, zorder=0)
        measure = f"change in the {measure}"
    title = ": ".join(drawing.name(words, 35) for words in (first.outcome, first.option) if words)
    axes.set(title=title, xlabel=f"{measure.capitalize()}, with its 95% interval")


def against_people(table: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(4.8, 4.4))
    own = table.dropna(subset="unit")
    x, y = own.people_estimate / own.unit, own.estimate / own.unit
    across, up = own.people_high / own.unit - x, own.high / own.unit - y
    axes.errorbar(x, y, up, across, **drawing.series(0, linestyle=""), ecolor="#BBBBBB", elinewidth=0.7)
    axes.axline(
        (0, 0), slope=1, color="black", linestyle="--", linewidth=0.8, label="the same effect in both"
    )
    axes.axhline(0, color=drawing.GREY, linewidth=0.8)
    axes.axvline(0, color=drawing.GREY, linewidth=0.8)
    axes.set(
        xlabel="Effect on people, in SDs of their answers", ylabel="Effect on personas, in the same units"
    )
    drawing.legend(figure)
    return figure
