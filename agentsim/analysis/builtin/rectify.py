"""Estimates about real people, from a few of them and many personas."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.baselines import human_part
from agentsim.analysis.options import Human
from agentsim.stats.inference import Floats, mean, ratio
from agentsim.stats.ppi import rectified_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 20
# Normal intervals fall short of their rate on fewer people, or on rarer options.
_ENOUGH_PEOPLE, _ENOUGH_CHOICES = 50, 10
_ROWS_DRAWN = 20
_NARROWER = 0.95  # our judgement


@analysis(needs=Needs(personas=2 * _FEWEST, ratings=False), question="What can be said about real people?")
def rectify(run: Snapshot, *, human: Human = None) -> Result:
    """Prediction-powered means and shares, from people who each have a persona with their id."""
    if human is None:
        raise NotApplicable(
            "a run of people who each have a persona with their id, given as the option human"
        )

    def one(part: Responses) -> Result:
        people = human_part(human, part, ratings=False)
        places = {persona.id: row for row, persona in enumerate(people.personas)}
        twin_of = np.array([places.get(persona.id, -1) for persona in part.personas])
        paired = twin_of >= 0
        if min(paired.sum(), (~paired).sum()) < _FEWEST:
            raise NotApplicable(
                f"{_FEWEST} or more personas with a person's id and as many without, not "
                f"{paired.sum()} and {(~paired).sum()}"
            )
        rows: dict[str, list[dict[str, Any]]] = {"means": [], "shares": []}
        for (table, names, synthetic), (_, _, real) in zip(_measures(part), _measures(people), strict=True):
            real, known = real[twin_of], ~np.isnan(synthetic)
            both = paired & known & ~np.isnan(real)
            if min(both.sum(), (known & ~paired).sum()) >= _FEWEST:
                estimate = rectified_mean(real[both], synthetic[both], synthetic[known & ~paired])
                rarer = min(real[both].sum(), both.sum() - real[both].sum()) if table == "shares" else np.inf
                is_rough = both.sum() < _ENOUGH_PEOPLE or rarer < _ENOUGH_CHOICES
                rows[table].append(
                    names | estimate._asdict() | {"people": int(both.sum()), "rough": is_rough}
                )
        tables = {name: pd.DataFrame(own) for name, own in rows.items() if own}
        if not tables:
            raise NotApplicable(f"an item that {_FEWEST} or more pairs have both answered")
        figures = {"means": partial(_draw, tables["means"])} if "means" in tables else {}
        return Result(
            _judge(pd.concat(tables.values()), int(paired.sum()), int((~paired).sum())), tables, figures
        )

    return run.each(one)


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


def _judge(table: pd.DataFrame, people: int, others: int) -> list[Finding | str]:
    widths = ratio(table.high - table.low, table.human_high - table.human_low)
    outside = ((table.synthetic_only < table.low) | (table.synthetic_only > table.high)).mean()
    if np.nanmedian(widths) < _NARROWER:
        verdict = Finding("pass", "The personas sharpen what the people alone show")
    else:
        verdict = Finding("fail", "The personas add little to what the people alone show")
    evidence = (
        f"With {people:,} people and {others:,} further personas, the rectified intervals are typically "
        f"{np.nanmedian(widths):.0%} as wide as those from the people alone. The uncorrected synthetic "
        f"figure lies outside {outside:.0%} of them; unbiased ones would in about 5%."
    )
    findings: list[Finding | str] = [
        verdict.adding(evidence),
        "The intervals hold only if the people and the further personas are random draws "
        "from one population, and no persona's "
        "profile contains the answers of its person.",
    ]
    if rough := int(table.rough.sum()):
        findings.append(
            f"{rough} of {len(table)} intervals are marked rough: with under {_ENOUGH_PEOPLE} "
            f"people, or under {_ENOUGH_CHOICES} "
            "on either side of a share, they cover less often than 95%."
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
