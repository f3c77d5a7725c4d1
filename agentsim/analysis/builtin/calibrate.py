"""Calibration: what people would answer, from how the personas erred where people's shares are known."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.calibration.calibrated import (
    FEWEST_ITEMS,
    FEWEST_PEOPLE,
    MANY_PEOPLE,
    Calibration,
    tables_of,
)
from agentsim.analysis.measures.calibration.known_shares import (
    ANCHORS,
    Source,
    batteries_of,
    is_a_run,
    known_from,
    known_of_anchors,
)
from agentsim.analysis.measures.calibration.questions import Known, Question, Topline, questions_of
from agentsim.analysis.measures.comparison.shown import shown_items, shown_remark
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.options import Human, Shown
from agentsim.errors import InputError, check_known, listing
from agentsim.model.twin import items_named
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_BATTERIES = 3  # one to judge on, one to choose on, and one to fit
_SLIGHT_GAIN = 0.01  # our judgement
_ITEMS_DRAWN = 12
_PREDICTORS = {"raw": "raw", "calibrated": "calibrated", "no_model": "no model", "uniform": "uniform guess"}


@analysis(
    needs=Needs(ratings=False),
    question="Do the personas help to predict people's shares?",
    basis="expected",
    # Its errors are measured on people, so they hold however the personas came by their answers.
    counts_noise=True,
    allows_for_talk=True,
)
def calibrate(
    run: Snapshot,
    *,
    known: Annotated[
        Source | None, Field(description="A run of people, or a table of item, option, and count or share.")
    ] = None,
    human: Human = None,
    weight: Annotated[str | None, Field(description="The survey weight in a run of people.")] = None,
    shown: Shown = None,
    battery: Annotated[
        str | None,
        Field(description="Items to hold out together: a column of that table, scale, or a pattern of ids."),
    ] = None,
    margin: Annotated[
        float,
        Field(ge=0.001, lt=0.5, description="The precision wanted of a share, as in 0.05 for 5 points."),
    ] = 0.05,
) -> Result:
    """People's shares on every item, predicted from those on some, with the error on held-out items."""
    source = human if known is None else known
    if source is None and all(part.instrument.name != ANCHORS for part in run.parts):
        raise NotApplicable(
            f"people's shares on some items, given as the option known, "
            f"or the instrument {ANCHORS} in the study"
        )
    if weight and not is_a_run(source):
        raise InputError("weight is for a run of people, and other shares are taken as they are; remove it")

    def one(parts: list[Responses]) -> Result:
        questions, remarks = _questions(parts, shown or [])
        given = None if source is None else known_from(source, parts, questions, battery, weight)
        given = _with_anchors(given, questions)
        learnt = _to_learn_from(given)
        if len(learnt) < FEWEST_ITEMS:
            raise NotApplicable(
                f"{FEWEST_ITEMS} or more items that both the personas and {FEWEST_PEOPLE} or more people "
                f"answered, not {len(learnt)}"
            )
        batteries = dict(zip(learnt, batteries_of(learnt, battery), strict=True))
        if (count := len(set(batteries.values()))) < _FEWEST_BATTERIES:
            raise NotApplicable(f"known items of {_FEWEST_BATTERIES} or more batteries, not {count}")
        tables = tables_of(Calibration(questions, given.toplines, batteries), margin)
        remarks = [*_advice(tables, margin), *given.remarks, *remarks]
        figures = {"errors": partial(_draw_errors, tables), "shares": partial(_draw_shares, tables)}
        return Result([_judge(tables, given.source), *remarks], tables, figures)

    return run.each_condition(one)


def _questions(parts: Sequence[Responses], named: Sequence[str]) -> tuple[list[Question], list[str]]:
    """Those whose answers no twin's profile shows."""
    strays = [name for name in named if not any(items_named(part.instrument, name) for part in parts)]
    check_known(
        "item or scale in shown", strays, [item.id for part in parts for item in part.instrument.items]
    )
    questions, remarks = [], []
    for part in parts:
        shown = shown_items(part, [name for name in named if items_named(part.instrument, name)])
        questions += [question for question in questions_of(part) if question.id not in shown]
        remarks += shown_remark(part, shown)
    if not questions:
        raise NotApplicable("answers to items with options")
    return questions, remarks


def _with_anchors(given: Known | None, questions: Sequence[Question]) -> Known:
    """Other people are another population, so the anchors step in only where those are too few."""
    if given is None:
        return known_of_anchors(questions)
    if len(_to_learn_from(given)) >= FEWEST_ITEMS or all(one.instrument != ANCHORS for one in questions):
        return given
    anchors = known_of_anchors(questions)
    source_of_both = f"{anchors.source} and {given.source}"
    return Known(given.toplines | anchors.toplines, source_of_both, anchors.remarks + given.remarks)


def _to_learn_from(known: Known) -> dict[Question, Topline]:
    return {question: own for question, own in known.toplines.items() if own.people >= FEWEST_PEOPLE}


def _judge(tables: dict[str, pd.DataFrame], source: str) -> Finding:
    row, errors = tables["summary"].iloc[0], tables["errors"].set_index("predictor")
    distance, worth = errors.distance, errors.worth
    held_out = "held-out items"
    if row.batteries < row.known_items:
        held_out = f"items, held out in {row.batteries:.0f} batteries,"
    evidence = (
        f"On {row.known_items:,.0f} {held_out} with shares from {source}, the calibrated shares are "
        f"{distance.calibrated:.3f} from people's (total variation distance), against {distance.raw:.3f} "
        f"raw, {distance.no_model:.3f} with no model and {distance.uniform:.3f} for a uniform guess. The "
        f"personas' gain over no model is {with_interval(row.gain, row.gain_low, row.gain_high, 3)}. A "
        f"prediction is worth about {worth.calibrated:,.0f} real people, and one made with no model "
        f"about {worth.no_model:,.0f}."
    )
    if row.gain < _SLIGHT_GAIN:
        return Finding("fail", "No, the model adds nothing that shows to the known shares", evidence)
    if row.gain_low <= 0:
        return Finding(
            "unclear", "They may, but so few known items could show such a gain by chance", evidence
        )
    return Finding("pass", "Yes, once they are calibrated", evidence)


def _advice(tables: dict[str, pd.DataFrame], margin: float) -> list[str]:
    row, items = tables["summary"].iloc[0], tables["items"]
    bound = "" if np.isnan(row.bound_90) else f"Nine items in ten should be within {row.bound_90:.2f}. "
    advice = [
        f"{bound}The errors and intervals hold for questions like the known ones, about the same population."
    ]
    if row.floor >= 2 * _SLIGHT_GAIN:
        advice.append(
            f"The known shares rest on few people, so even a perfect prediction would be {row.floor:.3f} "
            "from them. The errors and intervals include that noise."
        )
    wanting = items[items.source != "held out"]
    if len(unlike := wanting[wanting.unlike]):
        advice.append(
            f"Few known items have the number and kind of options of {counted(len(unlike), 'item')} "
            f"({listing(unlike['item'])}). Their intervals are wider, and their error has not been measured."
        )
    if combined := int((items.source == "combined").sum()):
        advice.append(
            f"On {counted(combined, 'item')} that under {MANY_PEOPLE} people answered, the calibrated shares "
            "combine the prediction with those people. The errors are of the prediction alone."
        )
    if len(wanting):
        advice.append(
            f"To know an item's shares within {100 * margin:g} points would still take about "
            f"{wanting.people_needed.median():,.0f} more people, drawn at random."
        )
    return advice


def _draw_errors(tables: dict[str, pd.DataFrame]) -> "Figure":
    errors, shares = tables["errors"], tables["shares"]
    checked = shares.merge(tables["items"].dropna(subset="calibrated")[["instrument", "item"]])
    figure, (first, *others) = drawing.panels(3, size=(3, 2.7))
    drawing.intervals(first, np.arange(len(errors)), errors.distance, errors.low, errors.high, 6)
    drawing.rows_named(first, [_PREDICTORS[name] for name in errors.predictor])
    first.set(xlabel="Distance from people's shares", xlim=(0, None))
    # Every mark is an element of the report's page.
    checked = checked.iloc[:: 1 + len(checked) // 1000]
    for axes, column, name, colour in zip(
        others,
        ("raw", "predicted"),
        ("Raw", "Calibrated"),
        (drawing.COLOURS[1], drawing.COLOURS[0]),
        strict=True,
    ):
        axes.plot([0, 1], [0, 1], color=drawing.GREY, linewidth=0.8)
        axes.plot(checked[column], checked.known, "o", color=colour, markersize=2.5, alpha=0.5)
        axes.set(xlabel=f"{name} share", ylabel="People's share", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def _draw_shares(tables: dict[str, pd.DataFrame]) -> "Figure":
    """Known items are spaced evenly from the best predicted to the worst, so that they flatter nothing."""
    items = tables["items"]
    others = items[items.calibrated.isna()].head(_ITEMS_DRAWN // 2)
    learnt = items.dropna(subset="calibrated").sort_values("calibrated")
    count = min(len(learnt), _ITEMS_DRAWN - len(others))
    chosen = pd.concat([learnt.iloc[np.linspace(0, len(learnt) - 1, count).round().astype(int)], others])
    figure, panels = drawing.panels(len(chosen), size=(2.9, 1.9), sharey=True)
    shares = tables["shares"].groupby(["instrument", "item"])
    for axes, instrument, item in zip(panels, chosen.instrument, chosen["item"], strict=True):
        _draw_item(axes, shares.get_group((instrument, item)))
    for axes in panels[::3]:
        axes.set(ylabel="Share")
    drawing.legend(figure)
    return figure


def _draw_item(axes: "Axes", shares: pd.DataFrame) -> None:
    places = np.arange(len(shares))
    axes.bar(places - 0.27, shares.raw, 0.27, color=drawing.COLOURS[1], label="raw")
    axes.bar(places, shares.calibrated, 0.27, color=drawing.COLOURS[0], label="calibrated")
    axes.vlines(places, shares.low, shares.high, color="black", linewidth=0.8, label="95% interval")
    if shares.known.notna().any():
        axes.bar(places + 0.27, shares.known.fillna(0), 0.27, color=drawing.GREY, label="known")
    step = 1 + len(shares) // 12
    axes.set_xticks(places[::step], shares.option.iloc[::step])
    axes.set(title=f"{drawing.name(shares['item'].iloc[0], 22)} ({shares.source.iloc[0]})", ylim=(0, 1))
