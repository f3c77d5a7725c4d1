"""Confirmatory factor analysis of an instrument."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from agentsim.analysis import Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.traits import traits
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import Cfa, FactorModel, Likelihood
from agentsim.stats.inference import Floats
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
    level: str | None = None,
    common_factor: bool | None = None,
    likelihood: Likelihood = "normal",
    model: str | Path | None = None,
) -> Result:
    """The instrument's own factor model, or yours in lavaan syntax, fitted to each persona's mean answers."""
    if model and (level or common_factor):
        raise InputError("cfa: a model of your own takes no level or common_factor; write them into it")
    syntax = model and (str(model) if "=~" in str(model) else read_text(Path(model), limits.SETTINGS_BYTES))

    def one(part: Responses) -> Result:
        part = part.answering()
        if syntax:
            from agentsim.stats.lavaan_syntax import fit_syntax

            table = pd.DataFrame(part.means, columns=[item.id for item in part.instrument.items])
            fit, estimates = fit_syntax(table, syntax, likelihood)
            return Result(
                _findings(fit, part, "Your model"), {"fit": _fit_table(fit), "estimates": estimates}
            )

        own, values, remarks = instrument_model(part, level, common_factor, likelihood)
        try:
            fit = own.fit(values)
        except InputError as error:
            raise NotApplicable(f"other data: {error}") from None
        title = (
            f"The model of {len(own.factors)} factors{' and a common factor' if own.common_factor else ''}"
        )
        findings = _findings(fit, part, title) + remarks
        if not fit.converged:
            return Result(findings, {"fit": _fit_table(fit)})
        single = (
            FactorModel({"all": own.items}, likelihood=likelihood).fit(values) if own.factors[1:] else None
        )
        if single and single.converged:
            findings[0] += f" A single factor for all items has CFI {single.cfi:.3f}" + (
                ", so the scales are hardly distinct." if fit.cfi - single.cfi < _SAME_CFI else "."
            )
        reverse = {item.id: item.reverse for item in part.instrument.items}
        loadings = pd.DataFrame(
            [
                (factor, item, reverse[item], value)
                for factor, own in fit.loadings.items()
                for item, value in own.items()
            ],
            columns=["factor", "item", "reverse", "loading"],
        )
        typical = loadings.loading.abs().fillna(0).median()
        if typical < _WEAK_LOADING:
            findings[0] = (
                f"Hardly: the median item loads only {typical:.2f} on its factor, and items so weakly "
                f"related fit almost any model. {findings[0]}"
            )
        against = loadings["item"][(loadings.loading < 0) != loadings.reverse]
        if len(against):
            findings.append(
                f"{len(against)} of {len(loadings)} items load against their key: {listing(against, 8)}."
            )
        correlations: Any = pd.DataFrame(
            fit.factor_correlations, index=own.factors, columns=own.factors
        ).stack()
        pairs = correlations.rename_axis(["factor", "other"]).reset_index(name="correlation")
        tables = {
            "fit": _fit_table(fit),
            "loadings": loadings,
            "ioq": pd.DataFrame({"factor": list(fit.ioq), "ioq": list(fit.ioq.values())}),
            "factor_correlations": pairs[pairs.factor < pairs.other],
        }
        return Result(findings, tables, {"loadings": partial(_draw_loadings, loadings)})

    return run.each(one)


def instrument_model(
    part: Responses, level: str | None, common_factor: bool | None, likelihood: Likelihood
) -> tuple[FactorModel, Floats, list[str]]:
    """The model of the finest scales or of a level, its columns of mean answers, and remarks on both.

    Instruments that are centred have a response-style factor by default, as Schwartz models it, unless
    only the model without it converges.
    """
    items, key = part.instrument.items, part.instrument.key()
    if not key:
        raise NotApplicable("an instrument with scales")
    if level:
        places = {name: key[name] for name in traits(part, level)[0]}
    else:
        places = {name: own for name in key if (own := [p for p in key[name] if items[p].scale == name])}
    scored = [place for own in places.values() for place in own]
    complete = part.means[~np.isnan(part.means[:, scored]).any(axis=1)]
    if len(complete) <= len(scored):
        raise NotApplicable(f"more personas with every answer ({len(complete):,}) than items ({len(scored)})")
    varies = np.ptp(complete, axis=0) > 1e-12
    constant = [items[place].id for place in scored if not varies[place]]
    places = {name: [place for place in own if varies[place]] for name, own in places.items()}
    factors = {name: [items[place].id for place in own] for name, own in places.items() if own}
    if not factors:
        raise NotApplicable("answers that differ between personas; every item is constant")
    remarks = [
        f"Left out, since they are constant (everyone gave the same answer): {listing(constant, 10)}."
    ] * bool(constant)
    values = part.means[:, [place for own in places.values() for place in own]]
    model_with = partial(
        FactorModel, factors, likelihood=likelihood, reverse=[item.id for item in items if item.reverse]
    )
    try:
        model = model_with(part.instrument.centre if common_factor is None else common_factor)
        is_default = common_factor is None and model.common_factor
        if is_default and not model.fit(values).converged and model_with(False).fit(values).converged:
            model = model_with(False)
            remarks.append(
                "The usual model for this instrument also has a common factor for response style. That did "
                "not converge, so this one lacks it, and its indices do not compare with published ones."
            )
    except InputError as error:
        raise NotApplicable(f"another model, or other data: {error}") from None
    return model, values, remarks


def fit_row(fit: Cfa) -> dict[str, Any]:
    low, high = fit.rmsea_ci
    indices = {"chi2": fit.chi2, "df": fit.df, "cfi": fit.cfi, "tli": fit.tli, "srmr": fit.srmr}
    return indices | {"rmsea": fit.rmsea, "rmsea_low": low, "rmsea_high": high}


def _fit_table(fit: Cfa) -> pd.DataFrame:
    return pd.DataFrame(
        [{"n": fit.n, "converged": fit.converged, **fit_row(fit), "improper": "; ".join(fit.improper)}]
    )


def _findings(fit: Cfa, part: Responses, title: str) -> list[str]:
    if not fit.converged:
        return [
            f"{title} did not converge on {fit.n:,} respondents, so it has no fit indices. "
            "The answers may hold too little structure to identify it."
        ]
    low, high = fit.rmsea_ci
    findings = [
        f"{title} has CFI {fit.cfi:.3f} (0 for unrelated items, 1 for an exact fit), RMSEA {fit.rmsea:.3f} "
        f"(90% interval {low:.3f} to {high:.3f}) and SRMR {fit.srmr:.3f}, on {fit.n:,} respondents"
        f"{', in an improper solution' if fit.improper else ''}."
    ]
    if fit.indices.null_chi2 < 1.5 * fit.indices.null_df:
        findings[0] = (
            "There is hardly any structure to fit, since the items barely correlate. "
            f"{findings[0]} Those indices say little."
        )
    if fit.improper:
        findings.append(f"It is improper: {'; '.join(fit.improper)}. Read its estimates with care.")
    if left_out := len(part.personas) - fit.n:
        findings.append(
            f"{left_out:,} respondents with missing answers are left out, as lavaan does by default."
        )
    if part.values.shape[1] > 1:
        findings.append(
            "Answers are averaged over repeats, which removes noise that people's single answers have."
        )
    return findings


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
