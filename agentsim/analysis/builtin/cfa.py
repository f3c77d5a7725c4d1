"""Confirmatory factor analysis of an instrument."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.factors import instrument_model
from agentsim.analysis.options import CommonFactor, FactorLevel
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import Cfa, FactorModel, Likelihood
from agentsim.util import limits
from agentsim.util.files import read_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAME_CFI = 0.02
_WEAK_LOADING = 0.35


@analysis(needs=Needs(personas=10), question="Do the answers have the instrument's factor structure?")
def cfa(
    run: Snapshot,
    *,
    level: FactorLevel = None,
    common_factor: CommonFactor = None,
    likelihood: Annotated[Likelihood, Field(description='Or "wishart", which uses N - 1.')] = "normal",
    model: Annotated[str | Path | None, Field(description="Your own, in lavaan syntax or as a file.")] = None,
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
            return _of_syntax(part, syntax, likelihood)
        own, values, remarks = instrument_model(part, level, common_factor, likelihood)
        try:
            fit = own.fit(values)
        except InputError as error:
            raise NotApplicable(f"other data: {error}") from None
        title = f"The model of {len(own.factors)} factors"
        if own.common_factor:
            title += " and a common factor"
        if not fit.converged:
            return Result([_judge(fit, title), *remarks], {"fit": _fit_table(fit)})

        tables, single = _measure(fit, own, part), None
        if len(own.factors) > 1:
            single = FactorModel({"all": own.items}, likelihood=likelihood).fit(values)
        loadings = tables["loadings"]
        findings: list[Finding | str] = [_judge(fit, title, loadings, single), *_remarks(fit, part), *remarks]
        if len(against := loadings["item"][(loadings.loading < 0) != loadings.reverse]):
            findings.append(
                f"{len(against)} of {len(loadings)} items load against their key: {listing(against, 8)}."
            )
        return Result(findings, tables, {"loadings": partial(_draw_loadings, loadings)})

    return run.each(one)


def _of_syntax(part: Responses, syntax: str, likelihood: Likelihood) -> Result:
    from agentsim.stats.lavaan_syntax import fit_syntax

    table = pd.DataFrame(part.means, columns=[item.id for item in part.instrument.items])
    fit, estimates = fit_syntax(table, syntax, likelihood)
    remarks = _remarks(fit, part) if fit.converged else []
    return Result([_judge(fit, "Your model"), *remarks], {"fit": _fit_table(fit), "estimates": estimates})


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


def _judge(fit: Cfa, title: str, loadings: pd.DataFrame | None = None, single: Cfa | None = None) -> Finding:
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
    if single and single.converged:
        evidence += f" A single factor for all items has CFI {single.cfi:.3f}"
        evidence += ", so the scales are hardly distinct." if fit.cfi - single.cfi < _SAME_CFI else "."

    if loadings is not None and (typical := loadings.loading.abs().fillna(0).median()) < _WEAK_LOADING:
        weak = f"The median item loads only {typical:.2f} on its factor."
        return Finding("fail", "Hardly", f"{weak} Items so weakly related fit almost any model. {evidence}")
    if fit.indices.null_chi2 < 1.5 * fit.indices.null_df:
        answer = "There is hardly any structure to fit, since the items barely correlate"
        return Finding("fail", answer, f"{evidence} Those indices say little.")
    return Finding("unclear", "The items form factors, and their fit has no agreed pass mark", evidence)


def _remarks(fit: Cfa, part: Responses) -> list[str]:
    remarks = []
    if fit.improper:
        remarks.append(f"It is improper: {'; '.join(fit.improper)}. Read its estimates with care.")
    if left_out := len(part.personas) - fit.n:
        remarks.append(
            f"{left_out:,} respondents with missing answers are left out, as lavaan does by default."
        )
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
