"""Confirmatory factor analysis of an instrument."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
from pydantic import Field
from scipy.special import chdtrc

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.structure.equal_samples import own_model_beside_people, syntax_beside_people
from agentsim.analysis.measures.structure.factors import (
    GOOD_CFI,
    GOOD_RMSEA,
    GOOD_SRMR,
    WEAK_LOADING,
    Planned,
    gap_remarks,
    instrument_model,
    is_hopeless,
    median_loading,
    sparse_remarks,
)
from agentsim.analysis.options import CommonFactor, FactorLevel, Human
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import Cfa, FactorModel, Likelihood
from agentsim.stats.inference import Floats
from agentsim.stats.observed import Missing
from agentsim.util import limits
from agentsim.util.files import read_text
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = "The marks are CFI 0.90 or more, or RMSEA up to 0.06 with SRMR up to 0.08."
# These are our judgement.
_SAME_CFI, _WORSE_CFI = 0.02, 0.05
_LOCKSTEP_LOADING = 0.92
_MANY_AGAINST = 0.2
_MOST_ITEMS = 0.9  # the share that people must have answered, for their fit to speak for the whole model


@analysis(
    needs=Needs(personas=10, numbers=True), question="Do the answers have the instrument's factor structure?"
)
def cfa(
    run: Snapshot,
    *,
    level: FactorLevel = None,
    common_factor: CommonFactor = None,
    likelihood: Annotated[Likelihood, Field(description='Or "wishart", which uses N - 1.')] = "normal",
    model: Annotated[str | Path | None, Field(description="Your own, in lavaan syntax or as a file.")] = None,
    missing: Annotated[Missing, Field(description='Or "listwise", which drops anyone with a gap.')] = "fiml",
    human: Human = None,
) -> Result:
    """The instrument's own factor model, or yours in lavaan syntax, fitted to each persona's mean answers."""
    if model and (level or common_factor):
        raise InputError("cfa: a model of your own takes no level or common_factor; write them into it")
    syntax = str(model or "")
    if syntax and "=~" not in syntax:
        syntax = read_text(Path(syntax), limits.SETTINGS_BYTES)

    def one(part: Responses) -> Result:
        part = part.answering()
        if syntax:
            return _of_syntax(part, syntax, likelihood, missing, human)
        planned = instrument_model(part, level, common_factor, likelihood, missing)
        own, is_patient = planned.model, not is_hopeless(planned.model, planned.values)
        try:
            fit = own.fit(planned.values, is_patient)
        except InputError as error:
            raise NotApplicable(f"other data: {error}") from None
        title = f"The model of {counted(len(own.factors), 'factor')}"
        if own.common_factor:
            title += " and a common factor"
        if not fit.converged:
            return _of_failure(fit, title, planned, is_patient)

        tables, single = _measure(fit, own, part), None
        if len(own.factors) > 1:
            single = FactorModel({"all": own.items}, False, likelihood, missing=missing).fit(
                planned.values, is_patient
            )
        loadings, beside = tables["loadings"], []
        if human:
            beside = _add_people(tables, partial(own_model_beside_people, part, human, level, own))
        findings: list[Finding | str] = [
            _judge(fit, title, tables, single, not is_patient),
            *beside,
            *_remarks(fit, part, planned.values, missing),
        ]
        findings += [*planned.remarks, *_loading_remarks(loadings)]
        return Result(findings, tables, {"loadings": partial(_draw_loadings, loadings)})

    return run.each(one)


def _of_failure(fit: Cfa, title: str, planned: Planned, is_patient: bool) -> Result:
    findings: list[Finding | str] = [_judge(fit, title), *planned.remarks]
    tables = {"fit": _fit_table(fit)}
    if planned.check and (check := planned.check.fit(planned.values, is_patient)).converged:
        tables["check"] = _fit_table(check)
        findings.append(
            f"As a check, the same model without the common factor has CFI {check.cfi:.3f} and RMSEA "
            f"{check.rmsea:.3f}. It is not the planned model, so these do not compare with published figures."
        )
    return Result(findings, tables)


def _against_key(loadings: pd.DataFrame) -> "pd.Series[bool]":
    return loadings.loading.where(~loadings.reverse, -loadings.loading) < -WEAK_LOADING


def _loading_remarks(loadings: pd.DataFrame) -> list[str]:
    remarks = []
    if len(unknown := loadings.factor[loadings.loading.isna()]):
        remarks.append(
            f"The loadings of {len(unknown)} of {len(loadings)} items could not be estimated, since their "
            f"factors have no positive variance: {listing(unknown.unique(), 8)}. The median leaves them out."
        )
    if len(against := loadings["item"][_against_key(loadings)]):
        remarks.append(
            f"{len(against)} of {len(loadings)} items load clearly against their key: {listing(against, 8)}."
        )
    return remarks


def _of_syntax(
    part: Responses, syntax: str, likelihood: Likelihood, missing: Missing, human: Path | None
) -> Result:
    from agentsim.stats.lavaan_syntax import fit_syntax

    table = pd.DataFrame(part.means, columns=[item.id for item in part.instrument.items])
    fit, estimates = fit_syntax(table, syntax, likelihood, missing)
    tables, remarks = {"fit": _fit_table(fit), "estimates": estimates}, []
    if fit.converged:
        used = table.loc[:, table.columns.isin([*estimates.left, *estimates.right])]
        if human:
            remarks = _add_people(
                tables, partial(syntax_beside_people, part, human, used, syntax, likelihood, missing)
            )
        remarks += _remarks(fit, part, used.to_numpy(), missing)
    return Result([_judge(fit, "Your model", tables), *remarks], tables)


def _add_people(
    tables: dict[str, pd.DataFrame], compare: Callable[[], tuple[pd.DataFrame, list[str]]]
) -> list[str]:
    """Add the table of people's fit, and give its remarks. The personas' own fit stands even without it."""
    try:
        tables["people"], remarks = compare()
    except NotApplicable as error:
        return [f"People's fit is not shown, since that needs {error.need}."]
    return remarks


def _measure(fit: Cfa, model: FactorModel, part: Responses) -> dict[str, pd.DataFrame]:
    reverse = {item.id: item.reverse for item in part.instrument.items}
    loadings = [
        (factor, item, reverse[item], value)
        for factor, own in fit.loadings.items()
        for item, value in own.items()
    ]
    correlations: Any = pd.DataFrame(
        fit.factor_correlations, index=model.factors, columns=model.factors
    ).stack()
    pairs = correlations.rename_axis(["factor", "other"]).reset_index(name="correlation")
    return {
        "fit": _fit_table(fit),
        "loadings": pd.DataFrame(loadings, columns=["factor", "item", "reverse", "loading"]),
        "ioq": pd.DataFrame({"factor": list(fit.ioq), "ioq": list(fit.ioq.values())}),
        "factor_correlations": pairs[pairs.factor < pairs.other],
    }


def _fit_table(fit: Cfa) -> pd.DataFrame:
    low, high = fit.rmsea_ci
    row = {
        name: getattr(fit, name) for name in ("n", "converged", "chi2", "df", "cfi", "tli", "srmr", "rmsea")
    }
    return pd.DataFrame([row | {"rmsea_low": low, "rmsea_high": high, "improper": "; ".join(fit.improper)}])


def _judge(
    fit: Cfa,
    title: str,
    tables: dict[str, pd.DataFrame] | None = None,
    single: Cfa | None = None,
    is_unrelated: bool = False,
) -> Finding:
    """`single` is the fit of one factor to all the items."""
    if not fit.converged:
        return Finding(
            "fail",
            "There is no fit",
            f"{title} did not converge on {fit.n:,} respondents, so it has no fit indices. "
            "The answers may hold too little structure to identify it.",
        )
    low, high = fit.rmsea_ci
    evidence = (
        f"{title} has CFI {fit.cfi:.3f} (0 for unrelated items, 1 for an exact fit), RMSEA {fit.rmsea:.3f} "
        f"(90% interval {low:.3f} to {high:.3f}) and SRMR {fit.srmr:.3f}, on {fit.n:,} respondents"
    )
    evidence += ", in an improper solution." if fit.improper else "."
    is_one_factor = bool(single and fit.cfi - single.cfi < _SAME_CFI)
    if single and single.converged:
        evidence += f" A single factor for all items has CFI {single.cfi:.3f}"
        evidence += ", so the scales are hardly distinct." if is_one_factor else "."

    loadings, people = (tables or {}).get("loadings"), (tables or {}).get("people")
    if people is not None:
        evidence += f" {_people_text(people)}"

    if loadings is not None:
        median = median_loading(fit)
        if math.isnan(median):
            return Finding("fail", "No, most loadings could not be estimated", evidence)
        evidence = f"The median item loads {median:.2f} on its factor. {evidence}"
        if median < WEAK_LOADING:
            return Finding("fail", "Hardly", f"{evidence} Items so weakly related fit almost any model.")
        if _against_key(loadings).mean() > _MANY_AGAINST:
            return Finding("fail", "No, many items load against their key", evidence)
        if median > _LOCKSTEP_LOADING:
            return Finding("unclear", "The items form factors, but more tightly than people's do", evidence)
    if is_unrelated or chdtrc(fit.indices.null_df, fit.indices.null_chi2) > ALPHA:
        answer = "There is hardly any structure to fit, since the items barely correlate"
        return Finding("fail", answer, f"{evidence} Those indices say little.")
    if is_one_factor:
        return Finding("unclear", "The items hang together, but as one factor", evidence)
    if fit.df == 0:
        return Finding("unclear", "The items form a factor, but are too few to test its fit", evidence)
    fits_well = fit.cfi >= GOOD_CFI or (fit.rmsea <= GOOD_RMSEA and fit.srmr <= GOOD_SRMR)
    if fits_well and fit.improper:
        return Finding("unclear", "The fit meets the usual marks, but the solution is improper", evidence)
    if fits_well:
        return Finding("pass", "Yes, by the usual marks of fit", f"{evidence} {_MARKS}")
    if people is not None and (beside := _judge_beside_people(fit, people)):
        return beside.adding(f"{evidence} {_MARKS}")
    caveat = f"{_MARKS} People's answers often miss them too."
    return Finding(
        "unclear",
        "The items hang together, though the fit is short of the usual marks",
        f"{evidence} {caveat}",
    )


def _people_text(table: pd.DataFrame) -> str:
    def cfi(side: "pd.Series[Any]") -> str:
        spread = f" ({side.lowest_cfi:.3f} to {side.highest_cfi:.3f} over {side.fitted} samples)"
        return f"{side.cfi:.3f}{spread if side.fitted > 1 else ''}"

    own, people = table.iloc[0], table.iloc[1]
    return (
        f"On {own['items']} items, and with {own.n:,} on each side, CFI is {cfi(people)} for people and "
        f"{cfi(own)} for {own.respondents}."
    )


def _judge_beside_people(fit: Cfa, table: pd.DataFrame) -> Finding | None:
    """Of a fit that is short of the usual marks."""
    own, people = table.iloc[0], table.iloc[1]
    if fit.loadings and own["items"] < _MOST_ITEMS * sum(map(len, fit.loadings.values())):
        return None
    # With one fit on each side, nothing shows how far CFI varies by chance.
    margin = _WORSE_CFI if max(own.fitted, people.fitted) > 1 else 2 * _WORSE_CFI
    if own.highest_cfi < people.lowest_cfi - margin:
        return Finding("fail", "No, the fit is worse than people's")
    is_as_proper = not fit.improper or people.improper_share >= 0.5
    if own.highest_cfi >= people.lowest_cfi - _SAME_CFI and is_as_proper:
        return Finding("pass", "Yes, as well as people's, though short of the usual marks")
    return None


def _remarks(fit: Cfa, part: Responses, values: Floats, missing: Missing) -> list[str]:
    remarks = []
    if fit.improper:
        remarks.append(f"It is improper: {'; '.join(fit.improper)}. Read its estimates with care.")
    remarks += [*gap_remarks(values, missing), *sparse_remarks([fit])]
    if part.values.shape[1] > 1:
        remarks.append(
            "Answers are averaged over repeats, which removes noise that people's single answers have."
        )
    return remarks


def _draw_loadings(loadings: pd.DataFrame) -> "Figure":
    factors = list(loadings.factor.unique())
    figure, (axes,) = drawing.panels(size=(6, 1 + 0.2 * len(factors)))
    for number, (label, own) in enumerate(
        (("forward-keyed", loadings[~loadings.reverse]), ("reverse-keyed", loadings[loadings.reverse]))
    ):
        if len(own):
            axes.plot(
                own.loading,
                own.factor.map(factors.index),
                **drawing.series(number, linestyle=""),
                alpha=0.75,
                label=f"{label} item",
            )
    axes.axvline(0, color=drawing.GREY, linewidth=0.8)
    drawing.rows_named(axes, factors)
    axes.set(xlabel="Standardised loading", ylabel="Factor")
    drawing.legend(figure)
    return figure
