"""What an experiment's factors do to the answers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.experiment import judging, plots
from agentsim.analysis.measures.experiment.agreement import Agreement
from agentsim.analysis.measures.experiment.design import Design, check_factors, declared_in, spelt
from agentsim.analysis.measures.experiment.estimates import Estimates
from agentsim.analysis.measures.experiment.outcomes import Questions, check_names
from agentsim.analysis.measures.experiment.trials import Sample
from agentsim.analysis.measures.groups import require_attribute
from agentsim.analysis.measures.weights import require_weight_in_either, weighting_remark, with_weight
from agentsim.analysis.options import Groups, Human, Weight
from agentsim.analysis.result import Drawing
from agentsim.util.settings import AllOrNames, Names
from agentsim.util.text import counted

Outcomes = Annotated[
    Names | None, Field(description="Items, scales or outcomes; by default, all that a factor can reach.")
]
Factors = Annotated[
    Names | None, Field(description="Only these factors, or the attribute that holds each respondent's arm.")
]
References = Annotated[
    dict[str, str] | None, Field(description="The level to compare with, as in reference.FACTOR=LEVEL.")
]
Same = Annotated[
    dict[str, Names] | None, Field(description="Items that are one outcome, as in same.NAME=ID,ID.")
]
Interactions = Annotated[
    AllOrNames | None, Field(description="true, false or some factors; by default, if there are at most 3.")
]

_COLUMNS = [
    *("attribute", "group", "outcome", "option", "factor", "level", "reference"),
    *("other_factor", "other_level", "other_reference"),
    *("estimate", "se", "low", "high", "in_sds", "p", "q", "n"),
    *("people_estimate", "people_se", "people_low", "people_high", "people_q", "people_n"),
    *("compared_with", "gap", "gap_low", "gap_high", "gap_q"),
]
_MOST_SERIES = 7


@analysis(
    needs=Needs(personas=2, ratings=False),
    question="Do the factors change the answers (and, beside people, in the same way)?",
    basis="expected",
    counts_noise=True,  # effects are sized against the SD of single answers
    allows_for_talk=True,
)
def effects(
    run: Snapshot,
    *,
    outcome: Outcomes = None,
    factor: Factors = None,
    reference: References = None,
    same: Same = None,
    interactions: Interactions = None,
    by: Groups = None,
    weight: Weight = None,
    human: Human = None,
) -> Result:
    """Main effects, interactions and marginal means of an experiment or a conjoint, also beside people's."""
    if not factor and not any(declared_in(part.instrument) for part in run.parts):
        raise NotApplicable(
            "an instrument with factors or a conjoint, or the arm's attribute as the option factor"
        )
    paired = interactions if isinstance(interactions, list) else []
    check_factors([*(factor or ()), *(reference or ()), *paired, *(by or ())], run.parts)
    merged = [name for names in (same or {}).values() for name in names]
    check_names(merged, [Questions(part.instrument, {}) for part in run.parts])
    check_names(outcome or (), [Questions(part.instrument, same or {}) for part in run.parts])

    def one(part: Responses) -> Result:
        design = Design.of(part, factor, reference or {})

        def estimated(respondents: Responses) -> Estimates:
            sample = Sample(with_weight(respondents, weight), design, weight)
            return Estimates.of(sample, Questions(respondents.instrument, same or {}), outcome)

        for name in by or ():
            require_attribute(part, name, "for the subgroups")
        if weight and not human:
            require_attribute(part, weight, "for the weights")
        own = estimated(part)
        if own.effects.empty:
            raise NotApplicable(_lack(own))
        pairs = [spelt(name, declared_in(part.instrument)) for name in paired]
        result = _alone(own, pairs or interactions, by)
        if human:
            return _with_people(result, own, estimated, human, weight)
        result.findings += weighting_remark(weight, {_whose(part): own.sample.part})
        return result

    return run.each(one)


def _whose(part: Responses) -> str:
    return "personas" if part.simulated else "respondents"


def _lack(own: Estimates) -> str:
    reasons = [*judging.remarks_on(own, _whose(own.sample.part)), *judging.remarks_on_design(own)]
    need = "an outcome with answers at two or more levels of a factor"
    return f"{need}. {' '.join(reasons)}".removesuffix(".") if reasons else need


def _alone(own: Estimates, interactions: bool | list[str] | None, by: list[str] | None) -> Result:
    part, drawn = own.sample.part, plots.drawn_outcomes(own.effects)
    whose = _whose(part)
    tables = {"effects": own.effects, "means": own.means(), "interactions": own.interactions(interactions)}
    verdict = judging.by_itself(own.effects, f"{whose}'")
    findings: list[Finding | str] = [
        verdict.adding(judging.MODEL_ONLY) if part.simulated else verdict,
        *judging.on_interactions(tables["interactions"]),
    ]
    figures: dict[str, Drawing] = {
        name: partial(plots.forest, {whose: tables[name]}, drawn) for name in ("effects", "means")
    }
    figures["at a glance"] = partial(plots.at_a_glance, {whose: own.effects}, own.effects)
    if by:
        tables |= {"subgroups": own.subgroups(by), "subgroup_means": own.subgroup_means(by)}
        findings += judging.on_subgroups(tables["subgroups"])
        figures |= _subgroup_figures(tables["subgroups"])
    findings += [*judging.remarks_on(own, whose), *judging.remarks_on_design(own)]
    return Result(findings, {name: _shown(table) for name, table in tables.items() if len(table)}, figures)


def _subgroup_figures(subgroups: pd.DataFrame) -> dict[str, Drawing]:
    figures: dict[str, Drawing] = {}
    if subgroups.empty:
        return figures
    for attribute, table in subgroups.groupby("attribute", sort=False):
        series = {str(group): own for group, own in table.groupby("group", sort=False)}
        if len(series) <= _MOST_SERIES:
            figures[f"effects by {attribute}"] = partial(plots.forest, series, plots.drawn_outcomes(table))
    return figures


def _with_people(
    alone: Result,
    own: Estimates,
    estimated: Callable[[Responses], Estimates],
    human: Path,
    weight: str | None,
) -> Result:
    """The comparison takes the lead. If there can be none, the personas' own effects still stand."""
    part = own.sample.part
    try:
        both = beside_people(human, part, ratings=False).without_shown()
    except NotApplicable as error:
        return _uncompared(alone, f"That needs {error.need}.")
    require_weight_in_either(weight, part, both.people)
    # The personas' instrument says which items are one outcome, and what the arms are.
    ours = own if both.part is part else estimated(both.part)
    theirs = estimated(replace(both.people, instrument=both.part.instrument))
    agreement = Agreement.of(ours.effects, theirs.effects, part.seed)
    samples = {_whose(part): part, "people": theirs.sample.part}
    remarks = [*judging.remarks_on(theirs, "people"), *both.remarks, *weighting_remark(weight, samples)]
    if agreement is None:
        return _uncompared(alone, " ".join(["No effect has an interval in both.", *remarks]))
    if apart := int((~ours.effects.mirrors).sum()) - agreement.count:
        remarks.append(
            f"For lack of an interval in one sample, {counted(apart, 'effect')} cannot be compared."
        )
    by_itself = judging.by_itself(own.effects, f"{_whose(part)}'")
    findings: list[Finding | str] = [judging.beside_people(agreement), str(by_itself), *alone.findings[1:]]
    series = {_whose(part): ours.effects, "people": theirs.effects}
    figures = alone.figures.drawings | {
        "effects": partial(plots.forest, series, plots.drawn_outcomes(theirs.effects)),
        "at a glance": partial(plots.at_a_glance, series, theirs.effects),
        "people": partial(plots.against_people, agreement.table),
    }
    tables = {
        "agreement": agreement.summary(),
        "people": _shown(agreement.table).drop(columns=["in_sds", "p"]),
    }
    return Result([*findings, *remarks], tables | alone.tables, figures)


def _uncompared(alone: Result, reason: str) -> Result:
    verdict = Finding("unclear", "The effects cannot be compared with the people's", reason)
    return Result([verdict, *alone.findings], alone.tables, alone.figures)


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    if "reference" not in table:  # a mean is no test
        table = table.drop(columns="p")
    table = table.assign(option=table.option.where(table.option != ""))
    return table[[name for name in _COLUMNS if name in table]]
