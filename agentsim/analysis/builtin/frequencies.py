"""Toplines and crosstabs: how often each option is chosen, and the mean of each number."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.groups import groups, require_attribute, with_group
from agentsim.analysis.measures.independence import talk_remarks
from agentsim.analysis.measures.items import holds_number
from agentsim.analysis.measures.polls.margins import targets_of
from agentsim.analysis.measures.polls.toplines import Toplines
from agentsim.analysis.options import Groups, Weight
from agentsim.errors import InputError, listing
from agentsim.stats.inference import effective_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOPSIDED, _MANY_ITEMS, _SMALL_BASE = 0.9, 0.25, 30  # our judgement
_FEWEST, _MOST_GROUPS = 10, 200
_EVERYONE = "all"
_ROWS_DRAWN, _GROUPS_DRAWN = 30, 6

Margins = Annotated[
    dict[str, dict[str, float]] | Path | None,
    Field(
        description="Population shares to rake to: a table of attribute, value and share, or as in "
        "margins.sex.female=0.51 and margins.sex.male=0.49."
    ),
]


@analysis(
    needs=Needs(ratings=False), question="Do the answers spread over the options?", allows_for_talk=True
)
def frequencies(
    run: Snapshot, *, by: Groups = None, weight: Weight = None, margins: Margins = None
) -> Result:
    """Toplines and crosstabs: the share of each option and the mean of each number, weighted or raked."""
    targets = [] if margins is None else targets_of(margins)

    def one(part: Responses) -> Result:
        if not any(item.has_options or holds_number(item) for item in part.instrument.items):
            raise NotApplicable("items with options or numbers")
        toplines = Toplines.of(part, weight, targets)
        tables = _by_group(toplines, by) if by else _keyed(toplines.of_everyone, None, _EVERYONE)
        remarks = [*_on_declining(toplines), *_on_weights(toplines, weight), *_on_groups(tables)]
        remarks += talk_remarks([part])
        if by and "options" in tables:
            tables = {"crosstab": _crosstab(toplines.of_everyone["options"], tables["options"])} | tables
        if targets:
            tables["margins"] = toplines.margins()
        # The items of a scale are read through its scores, and a few of them would show little.
        is_drawn = "options" in tables and (by or not part.instrument.key())
        figures = {"shares": partial(_draw, tables["options"])} if is_drawn else {}
        return Result([_judge(toplines), *remarks], tables, figures)

    return run.each(one)


def _keyed(tables: dict[str, pd.DataFrame], attribute: str | None, group: str) -> dict[str, pd.DataFrame]:
    return {name: with_group(table, attribute, group) for name, table in tables.items()}


def _by_group(toplines: Toplines, by: list[str]) -> dict[str, pd.DataFrame]:
    for name in by:
        require_attribute(toplines.part, name, "for the groups")
    found = list(islice(groups(toplines.part.personas, by, 1), _MOST_GROUPS + 1))
    if len(found) > _MOST_GROUPS:
        raise InputError(f"by makes over {_MOST_GROUPS} groups; name attributes with fewer values")
    each = [_keyed(toplines.tables(np.flatnonzero(members)), name, group) for name, group, members in found]
    return {name: pd.concat([own[name] for own in each], ignore_index=True) for name in toplines.of_everyone}


def _crosstab(everyone: pd.DataFrame, options: pd.DataFrame) -> pd.DataFrame:
    """With missing options, its shares are of all, so that each item's rows still add up to 1."""
    name = _shown_share(options)
    columns = {
        f"{attribute} = {group}": own[name].to_numpy()
        for (attribute, group), own in options.groupby(["attribute", "group"], sort=False)
    }
    shares = pd.DataFrame({_EVERYONE: everyone[name], **columns})
    return pd.concat([everyone.loc[:, :"label"], shares], axis=1)


def _shown_share(options: pd.DataFrame) -> str:
    return "share_of_all" if "share_of_all" in options else "share"


def _judge(toplines: Toplines) -> Finding:
    largest = toplines.commonest()
    if largest.empty:
        return Finding("unclear", "It cannot be told, since no item has single answers")
    lopsided = largest.index[largest >= _LOPSIDED]
    evidence = f"The commonest option takes {largest.median():.0%} of the answers on the median item"
    if len(lopsided):
        evidence += (
            f", and {_LOPSIDED:.0%} or more on {len(lopsided)} of {len(largest)}: {listing(lopsided, 10)}."
        )
    else:
        evidence += f", and under {_LOPSIDED:.0%} on all."
    if max(table.personas.max() for table in toplines.of_everyone.values()) < _FEWEST:
        return Finding("unclear", "There are too few respondents to say", evidence)
    if len(lopsided) > _MANY_ITEMS * len(largest):
        return Finding("fail", "No, on many items nearly everyone picks one option", evidence)
    if len(lopsided):
        return Finding("unclear", "On most items", evidence)
    return Finding("pass", "They do, though random answers would too", evidence)


def _on_declining(toplines: Toplines) -> list[str]:
    if not toplines.has_missing_options:
        return []
    options = toplines.of_everyone["options"]
    shares = options[options.declined].groupby("item", sort=False).share_of_all.sum()
    labels = listing(f'"{label}"' for label in options.label[options.declined].unique())
    return [
        f"Up to {shares.max():.0%} declined an item ({shares.idxmax()}), by choosing {labels}. They are "
        "left out of the column share. They count in share_of_all, and in any crosstab or figure."
    ]


def _on_weights(toplines: Toplines, weight: str | None) -> list[str]:
    steps = [f"weighted by {weight}"] if weight else []
    if toplines.targets:
        steps.append(f"raked to the margins of {listing(one.attribute for one in toplines.targets)}")
    if not steps:
        return []
    weights = toplines.survey.weights[toplines.survey.weights > 0]
    sentence = (
        f"The {len(weights):,} respondents are {' and then '.join(steps)}, and count as "
        f"{effective_size(weights):,.0f}. The heaviest has {weights.max() / weights.mean():.1f} times the "
        "average weight."
    )
    if toplines.part.simulated:
        sentence += (
            " Weights change the mix of personas, and not how the model answers for each. So the intervals "
            "are about this model, and not about people."
        )
    return [sentence]


def _on_groups(tables: dict[str, pd.DataFrame]) -> list[str]:
    sizes = pd.concat(tables.values()).groupby(["attribute", "group"], sort=False).effective_n.max()
    small = [" = ".join(names) for names in sizes.index[sizes < _SMALL_BASE]]
    if not small:
        return []
    return [f"These groups count as under {_SMALL_BASE}, so read their intervals: {listing(small, 10)}."]


def _draw(options: pd.DataFrame) -> "Figure":
    """The first items, for the first groups of the first attribute."""
    options = options[options.attribute.isna() | (options.attribute == options.attribute.iloc[0])]
    if _shown_share(options) == "share_of_all":
        options = options.assign(
            share=options.share_of_all, low=options.share_of_all_low, high=options.share_of_all_high
        )
    series = list(options.groupby("group", sort=False))[:_GROUPS_DRAWN]
    first = series[0][1]
    lengths = first.groupby("item", sort=False).size()
    most = _ROWS_DRAWN // (1 + len(series) // 3)
    items = lengths.index[: max(1, (lengths.cumsum() <= most).sum())]
    shown = first[first.item.isin(items)].head(_ROWS_DRAWN)
    # Each item has a row for its name, above those of its options.
    rows = np.arange(len(shown)) + pd.factorize(shown.item)[0] + 1
    height = 0.7 + (0.16 + 0.05 * len(series)) * (rows[-1] + 1)
    figure, (axes,) = drawing.panels(size=(6.5, height))
    for number, (group, table) in enumerate(series):
        own, offset = table.head(len(shown)), drawing.offset(number, len(series))
        name = f"{own.attribute.iloc[0]} = {group}" if pd.notna(own.attribute.iloc[0]) else "everyone"
        bounds = 100 * own.low, 100 * own.high
        drawing.intervals(axes, rows + offset, 100 * own.share, *bounds, number, label=drawing.name(name))
    names = np.full(rows[-1] + 1, "", dtype=object)
    names[rows] = [label or option for label, option in zip(shown.label, shown.option, strict=True)]
    headings = np.setdiff1d(np.arange(len(names)), rows)
    firsts = shown.drop_duplicates("item")
    names[headings] = (firsts.item + ": " + firsts.part).fillna(firsts.item) if "part" in firsts else items
    drawing.rows_named(axes, list(names))
    for row in headings:
        axes.get_yticklabels()[row].set_fontweight("bold")
        axes.axhline(row, color=drawing.GREY, linewidth=0.4)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="Share of the answers in %, with its 95% interval", xlim=(0, None))
    counts = {"items": (len(items), len(lengths)), "groups": (len(series), options.group.nunique())}
    if cuts := [f"{some} of {every:,} {what}" for what, (some, every) in counts.items() if some < every]:
        axes.set_title(f"The first {' and '.join(cuts)}")
    drawing.legend(figure)
    return figure
