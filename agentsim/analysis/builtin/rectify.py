"""Estimates about real people, from a few of them and many personas."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.common_items import beside_people
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.options import Human
from agentsim.stats.inference import Floats, exact_interval, mean, ratio
from agentsim.stats.ppi import rectified_mean
from agentsim.stats.reliability import pairwise_covariance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 20
_ENOUGH_CHOICES = 10  # normal intervals fall short of their rate on rarer options
_ROWS_DRAWN = 20
_NARROWER = 0.95  # our judgement


@analysis(
    needs=Needs(personas=_FEWEST, ratings=False),
    question="Do the personas sharpen estimates about real people?",
    basis="expected",
)
def rectify(run: Snapshot, *, human: Human = None) -> Result:
    """Prediction-powered means and shares, from people who each have a persona with their id."""
    if human is None:
        raise NotApplicable(
            "a run of people who each have a persona with their id, given as the option human"
        )

    def one(part: Responses) -> Result:
        both = beside_people(human, part, ratings=False)
        part, people = both.part, both.people
        places = {persona.id: row for row, persona in enumerate(part.personas)}
        twin_of = np.array([places.get(person.id, -1) for person in people.personas], dtype=np.intp)
        is_further = ~np.isin(np.arange(len(places)), twin_of)
        paired, further = int((twin_of >= 0).sum()), int(is_further.sum())
        if min(paired, further) < _FEWEST:
            raise NotApplicable(
                f"{_FEWEST} or more personas with a person's id and as many without, not "
                f"{paired} and {further}"
            )
        rows: dict[str, list[dict[str, Any]]] = {"means": [], "shares": []}
        for (table, names, synthetic), (_, _, real) in zip(_measures(part), _measures(people), strict=True):
            answered = ~np.isnan(real)
            if answered.sum() >= _FEWEST:
                twins = np.where(twin_of >= 0, synthetic[twin_of], np.nan)[answered]
                rows[table].append(names | _estimate(real[answered], twins, synthetic[is_further], table))
        tables = {name: pd.DataFrame(own) for name, own in rows.items() if own}
        if not tables:
            raise NotApplicable(f"an item that {_FEWEST} or more people have answered")
        figures = {"means": partial(_draw, tables["means"])} if "means" in tables else {}
        return Result([*_judge(tables, len(people.personas), further), *both.remarks], tables, figures)

    return run.each(one)


def _estimate(people: Floats, twins: Floats, others: Floats, table: str) -> dict[str, Any]:
    """A persona with no answer predicts the others' mean. Dropping its person would bias the estimate."""
    usual, absent = mean(np.concatenate([twins, others])), int(np.isnan(twins).sum())
    twins, others = (np.nan_to_num(own, nan=np.nan_to_num(usual)) for own in (twins, others))
    row: dict[str, Any] = rectified_mean(people, twins, others)._asdict() | {"synthetic_only": usual}
    is_rare = table == "shares" and min(people.sum(), len(people) - people.sum()) < _ENOUGH_CHOICES
    if is_rare:  # too few to tune a weight on, so the people's own exact interval stands
        low, high = exact_interval(people.mean(), len(people))
        row |= {"estimate": people.mean(), "weight": 0.0, "low": low, "high": high}
        row |= {"human_low": low, "human_high": high}
    if table == "shares":
        row |= {name: np.clip(value, 0, 1) for name, value in row.items()}
    r = pairwise_covariance(np.column_stack([people, twins]))[1][0, 1]
    return row | {"r": np.nan_to_num(r), "people": len(people), "without_twin": absent, "rough": is_rare}


def _measures(part: Responses) -> Iterator[tuple[str, dict[str, Any], Floats]]:
    """Each quantity, with a value for each respondent."""
    for name, column in zip(part.scores.scales, mean(part.scores.mean, axis=1).T, strict=True):
        yield "means", {"kind": "scale", "name": name}, column
    for place, item in enumerate(part.instrument.items):
        if item.is_scored:
            yield "means", {"kind": "item", "name": item.id}, part.means[:, place]
        options = zip(part.instrument.codes_of(item), part.instrument.labels_of(item), strict=True)
        for option, (code, label) in enumerate(options):
            yield ("shares", {"item": item.id, "option": code, "label": label}, part.shares[:, place, option])


def _judge(tables: dict[str, pd.DataFrame], people: int, others: int) -> list[Finding | str]:
    """By the scales, or else by the items' means. The many shares, which gain least, would swamp them."""
    main, what = next(iter(tables.values())), "shares"
    if "means" in tables:
        main, what = main[main.kind == main.kind.iloc[0]], f"{main.kind.iloc[0]} means"
    width = pd.Series(ratio(main.high - main.low, main.human_high - main.human_low)).fillna(1).median()
    r, count = main.r.median(), main.people.median()
    worth = max(ratio(count, width**2) - count, 0)
    outside = int(((main.synthetic_only < main.low) | (main.synthetic_only > main.high)).sum())
    evidence = (
        f"For the {what}, the intervals are typically {width:.0%} as wide as those from the {people:,} "
        f"people alone, so the {others:,} further personas are worth about {worth:,.0f} "
        f"more people. A persona's answers correlate {r:z.2f} with its person's. Uncorrected, the personas' "
        f"figure lies outside {outside} of the {len(main)} intervals."
    )
    if width >= _NARROWER:
        verdict = Finding("fail", "The personas add little to what the people alone show", evidence)
    elif r * np.sqrt(count - 1) < ndtri(1 - ALPHA):
        verdict = Finding("unclear", "They may, but so few people could show such a gain by chance", evidence)
    else:
        verdict = Finding("pass", "The personas sharpen what the people alone show", evidence)
    findings: list[Finding | str] = [
        verdict,
        "The intervals hold only if the people and the further personas are random draws from one "
        "population, and no persona's profile contains the answers of its person.",
    ]
    if absent := int(main.without_twin.max()):
        findings.append(
            f"Up to {absent:,} of the people have no answer from their persona. They all still count."
        )
    if "shares" in tables and (rough := int(tables["shares"].rough.sum())):
        findings.append(
            f"{rough} of {len(tables['shares'])} shares are marked rough: under {_ENOUGH_CHOICES} people "
            "are on one side, so they rest on the people alone."
        )
    return findings


def _draw(means: pd.DataFrame) -> "Figure":
    shown = means[means.kind == means.kind.iloc[0]].head(_ROWS_DRAWN)
    figure, (axes,) = drawing.panels(size=(6.5, 1 + 0.32 * len(shown)))
    rows = np.arange(len(shown))
    drawing.intervals(axes, rows - 0.15, shown.estimate, shown.low, shown.high, label="rectified")
    drawing.intervals(
        axes, rows + 0.15, shown.human_only, shown.human_low, shown.human_high, 1, label="people alone"
    )
    axes.plot(shown.synthetic_only, rows, "x", color="black", label="synthetic alone")
    drawing.rows_named(axes, list(shown["name"]))
    axes.set(xlabel="Mean, with its 95% interval", ylabel=shown.kind.iloc[0].capitalize())
    drawing.legend(figure)
    return figure
