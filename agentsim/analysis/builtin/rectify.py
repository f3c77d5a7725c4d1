"""Estimates about real people, from a few of them and many personas."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.comparison.rectified import ENOUGH_CHOICES, FEWEST, Samples
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.weights import weighting_remark
from agentsim.analysis.options import Groups, Human, Shown, Weight
from agentsim.errors import listing
from agentsim.stats.inference import ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_DRAWN = 20
_NARROWER = 0.95  # our judgement


@analysis(
    needs=Needs(personas=FEWEST, ratings=False),
    question="Do the personas sharpen estimates about real people?",
    basis="expected",
)
def rectify(
    run: Snapshot, *, human: Human = None, by: Groups = None, weight: Weight = None, shown: Shown = None
) -> Result:
    """Prediction-powered means and shares, from people who each have a persona with their id."""
    if human is None:
        raise NotApplicable(
            "a run of people who each have a persona with their id, given as the option human"
        )

    def one(part: Responses) -> Result:
        both = beside_people(human, part, ratings=False).without_shown(shown)
        samples = Samples.of(both.part, both.people, weight, human)
        tables = samples.tables()
        if not tables:
            raise NotApplicable(f"an item that {FEWEST} or more people have answered")
        findings = _judge(tables, len(samples.people.personas), len(samples.further.personas))
        findings += both.remarks
        findings += weighting_remark(weight, {"people": samples.people, "further personas": samples.further})
        if by:
            of_groups, too_small = samples.by_group(by)
            tables |= {f"group_{name}": table for name, table in of_groups.items()}
            findings += _of_groups(of_groups, too_small)
        figures = {"means": partial(_draw, tables["means"])} if "means" in tables else {}
        return Result(findings, tables, figures)

    return run.each(one)


def _main(tables: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, str]:
    """The scales, or else the items' means. The many shares, which gain least, would swamp them."""
    if "means" not in tables:
        return tables["shares"], "shares"
    kind = tables["means"].kind.iloc[0]
    return tables["means"][tables["means"].kind == kind], f"{kind} means"


def _usual_width(rows: pd.DataFrame) -> float:
    """Of the intervals, as a share of those from the people alone."""
    return float(pd.Series(ratio(rows.high - rows.low, rows.human_high - rows.human_low)).fillna(1).median())


def _of_groups(tables: dict[str, pd.DataFrame], too_small: list[str]) -> list[str]:
    sentences = []
    if tables:
        main, what = _main(tables)
        sentences.append(
            f"Within groups, the intervals of the {what} are typically {_usual_width(main):.0%} as wide as "
            "those from the group's people alone. Each group is corrected by its own people."
        )
    if too_small:
        sentences.append(
            f"A group needs {FEWEST} people with answers and as many further personas, so there is no "
            f"estimate for {listing(too_small, 10)}."
        )
    return sentences


def _judge(tables: dict[str, pd.DataFrame], people: int, others: int) -> list[Finding | str]:
    main, what = _main(tables)
    width, r = _usual_width(main), main.r.median()
    count = main.get("effective_people", main.people).median()
    worth = max(main.people.median() * (ratio(1, width**2) - 1), 0)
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
            f"{rough} of {len(tables['shares'])} shares are marked rough: under {ENOUGH_CHOICES} people "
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
