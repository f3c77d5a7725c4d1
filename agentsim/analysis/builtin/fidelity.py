"""Fidelity: how closely the answers match those of real people."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.comparison.likeness import compare
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.groups import groups_of_both, has_attribute, require_attribute
from agentsim.analysis.measures.items import has_averaged_answers
from agentsim.analysis.measures.quality.faults import NARROW
from agentsim.analysis.measures.weights import require_weight_in_either, weighting_remark, with_weight
from agentsim.analysis.options import Groups, Human, Shown, Weight
from agentsim.errors import listing
from agentsim.results.responses import Responses
from agentsim.stats.inference import q_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {
    "tvd": "Total variation distance",
    "wasserstein": "Wasserstein distance (0 to 1)",
    "sd_ratio": "SD over people's SD",
}
_FEWEST, _FEWEST_PERSONAS = 20, 5
_SUBGROUP_SPLITS = 39
# These are our judgement: distances beyond sampling that do not matter, and a floor that hides any.
_SLIGHT_TVD, _SLIGHT_GAP, _COARSE_FLOOR = 0.04, 0.05, 0.2


@analysis(needs=Needs(personas=_FEWEST_PERSONAS, draws=True), question="Do the answers match real people's?")
def fidelity(
    run: Snapshot,
    *,
    human: Human = None,
    by: Groups = None,
    weight: Weight = None,
    shown: Shown = None,
    splits: Annotated[
        int, Field(ge=39, description="Random deals of personas and people, for the floor.")
    ] = 99,
) -> Result:
    """Distances from a human run by item and subgroup, beside a uniform guess and people's own floor."""
    if human is None:
        raise NotApplicable("a run of people to compare with, on the same items, given as the option human")

    def one(part: Responses) -> Result:
        both = beside_people(human, part).without_shown(shown)
        require_weight_in_either(weight, both.people, part)
        part, people = with_weight(both.part.answering(), weight), with_weight(both.people, weight)
        if len(part.personas) < _FEWEST_PERSONAS:
            raise NotApplicable(f"{_FEWEST_PERSONAS} or more personas with answers to the people's items")
        if len(people.personas) < _FEWEST:
            raise NotApplicable(f"{_FEWEST} or more people")
        if has_averaged_answers(part) or has_averaged_answers(people):
            raise NotApplicable("single answers on both sides, not averaged ones")
        items, overall = compare(part, people, splits, weight)
        subgroups = _subgroups(part, people, by, min(splits, _SUBGROUP_SPLITS), weight)
        tables = {"overall": pd.DataFrame([overall]), "items": items, "subgroups": subgroups}
        remarks = [*both.remarks, *weighting_remark(weight, {"personas": part, "people": people})]
        remarks += _left_out(run, part)
        return Result([*_judge(tables), *remarks], tables, {"items": partial(_draw, items)})

    return run.each(one)


def _left_out(run: Snapshot, part: Responses) -> list[str]:
    """A pass must not be taken to cover a vote or a ranking that was never compared."""
    whole = next(own for own in run.whole if run.label(own) == run.label(part))
    others = [
        (item.whole or item).id for item in whole.instrument.items if not item.is_open and not item.is_rating
    ]
    if not others:
        return []
    return [
        f"Only ratings are compared, which leaves out {listing(dict.fromkeys(others), 10)}. For those, "
        "set the two runs' `frequencies` side by side."
    ]


def _subgroups(
    part: Responses, people: Responses, by: list[str] | None, splits: int, weight: str | None
) -> pd.DataFrame:
    for name in by or ():
        require_attribute(part, name, "for the personas' groups")
        require_attribute(people, name, "for the people's groups")
    shared = [name for name in ("age", "sex") if has_attribute(part, name) and has_attribute(people, name)]
    rows = [
        {"attribute": name, "group": group} | compare(part.take(ours), people.take(theirs), splits, weight)[1]
        for name, group, ours, theirs in groups_of_both(part.personas, people.personas, by or shared)
        if len(ours) >= _FEWEST_PERSONAS and len(theirs) >= _FEWEST
    ]
    table = pd.DataFrame(rows)
    return table.assign(tvd_q=q_values(table.tvd_p)) if rows else table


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
    elif row.get("effective_personas", row.personas) < _FEWEST or row.tvd_floor > _COARSE_FLOOR:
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
