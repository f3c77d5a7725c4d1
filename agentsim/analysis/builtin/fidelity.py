"""Fidelity: how closely the answers match those of real people."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.common_items import beside_people
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.faults import NARROW
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.likeness import compare
from agentsim.analysis.options import Groups, Human
from agentsim.results.responses import Responses
from agentsim.stats.inference import q_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {
    "tvd": "Total variation distance",
    "wasserstein": "Wasserstein distance (0 to 1)",
    "sd_ratio": "SD over people's SD",
}
_FEWEST = 20
_SUBGROUP_SPLITS = 39
# These are our judgement: distances beyond sampling that do not matter, and a floor that hides any.
_SLIGHT_TVD, _SLIGHT_GAP, _COARSE_FLOOR = 0.04, 0.05, 0.2


@analysis(needs=Needs(personas=5, draws=True), question="Do the answers match real people's?")
def fidelity(
    run: Snapshot,
    *,
    human: Human = None,
    by: Groups = None,
    splits: Annotated[
        int, Field(ge=39, description="Random deals of personas and people, for the floor.")
    ] = 99,
) -> Result:
    """Distances from a human run by item and subgroup, beside a uniform guess and people's own floor."""
    if human is None:
        raise NotApplicable("a run of people to compare with, on the same items, given as the option human")

    def one(part: Responses) -> Result:
        both = beside_people(human, part)
        part, people = both.part.answering(), both.people
        if len(people.personas) < _FEWEST:
            raise NotApplicable(f"{_FEWEST} or more people")
        if any(((side.places == 0) & ~np.isnan(side.values)).any() for side in (part, people)):
            raise NotApplicable("single answers on both sides, not averaged ones")
        items, overall = compare(part, people, splits)
        shared = [
            name
            for name in ("age", "sex")
            if all(any(name in p.attributes for p in side.personas) for side in (part, people))
        ]
        theirs = {
            (name, group): members for name, group, members in groups(people.personas, by or shared, _FEWEST)
        }
        subgroups = [
            {"attribute": name, "group": group}
            | compare(
                part.take(np.flatnonzero(members)),
                people.take(np.flatnonzero(theirs[name, group])),
                min(splits, _SUBGROUP_SPLITS),
            )[1]
            for name, group, members in groups(part.personas, by or shared, 5)
            if (name, group) in theirs
        ]
        tables = {"overall": pd.DataFrame([overall]), "items": items, "subgroups": pd.DataFrame(subgroups)}
        if subgroups:
            tables["subgroups"]["tvd_q"] = q_values(tables["subgroups"].tvd_p)
        return Result([*_judge(tables), *both.remarks], tables, {"items": partial(_draw, items)})

    return run.each(one)


def _judge(tables: dict[str, pd.DataFrame]) -> list[Finding | str]:
    row, items, subgroups = tables["overall"].iloc[0], tables["items"], tables["subgroups"]
    evidence = (
        f"On the average item, {row.tvd:.0%} of the answers would have to move to match people's shares, "
        f"against {row.tvd_floor:.0%} by sampling alone and {row.tvd_uniform:.0%} for a uniform guess."
    )
    if not np.isnan(row.correlation_gap):
        evidence += (
            f" Correlations between items are off by {row.correlation_gap:.2f}, against "
            f"{row.correlation_gap_floor:.2f} by sampling alone."
        )
    evidence += f" Answers vary {row.sd_ratio:.2f} times as much as people's."

    # Either of the two tests can fail a condition, so they share the 5%.
    shares_differ, structure_differs = row.tvd_p <= ALPHA / 2, row.correlation_gap_p <= ALPHA / 2
    faults = []
    if shares_differ and row.tvd**2 - row.tvd_floor**2 > _SLIGHT_TVD**2:
        faults.append("the shares of the options")
    if structure_differs and row.correlation_gap**2 - row.correlation_gap_floor**2 > _SLIGHT_GAP**2:
        faults.append("the correlations between items")
    if faults:
        verdict = Finding("fail", f"No, {' and '.join(faults)} differ from people's", evidence)
    elif row.personas < _FEWEST or row.tvd_floor > _COARSE_FLOOR:
        verdict = Finding("unclear", "No difference shows, but so few respondents could hide one", evidence)
    else:
        answer = "Yes, but for slight differences"
        if not shares_differ and not structure_differs:
            answer = "The answers are as close to people's as sampling allows"
        verdict = Finding("pass", answer, f"{evidence} That holds for these items and these people only.")

    findings: list[Finding | str] = [verdict]
    collapsed = int((items.sd_ratio < NARROW).sum())
    if faults and collapsed and row.sd_ratio_p <= ALPHA:
        findings.append(
            f"Variance has collapsed on {collapsed} of {len(items)} items, whose SD is under two thirds "
            "of people's."
        )
    if len(subgroups) and len(differing := subgroups[subgroups.tvd_q <= ALPHA]):
        worst = differing.iloc[int((differing.tvd - differing.tvd_floor).argmax())]
        findings.append(
            f"The subgroup furthest from its people is {worst.attribute} = {worst.group}: "
            f"{worst.tvd:.0%} of its answers would have to move, against {worst.tvd_floor:.0%} by sampling."
        )
    return findings


def _draw(items: pd.DataFrame) -> "Figure":
    figure, panels = drawing.panels(3, size=(3, 2.7))
    for axes, (name, title) in zip(panels, _MEASURES.items(), strict=True):
        ordered, ranks = items.sort_values(name), np.arange(1, len(items) + 1)
        axes.plot(
            ranks,
            ordered[f"{name}_uniform"],
            "x",
            color=drawing.COLOURS[1],
            markersize=3,
            alpha=0.6,
            label="uniform guess",
        )
        axes.plot(ranks, ordered[f"{name}_floor"], "_", color="black", label="sampling alone (the floor)")
        axes.plot(
            ranks, ordered[name], "o", color=drawing.COLOURS[0], markersize=3, label="synthetic respondents"
        )
        axes.set(xlabel="Items, in order of this measure", ylabel=title, ylim=(0, None))
    drawing.legend(figure)
    return figure
