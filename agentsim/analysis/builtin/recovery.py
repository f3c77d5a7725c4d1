"""Construct recovery: does the cohort of highest PCI fit the instrument's model better than others?"""

import math
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.pairing import has_copied_repeats
from agentsim.analysis.measures.profiles.grounding import (
    MOST_TESTED,
    Grounding,
    densities,
    distinct_rows,
    embedded,
)
from agentsim.analysis.measures.structure.cohort_tables import (
    EXTREME,
    PCI,
    RANDOM,
    SHUFFLED,
    STABLE,
    cohorts_table,
    shares_table,
)
from agentsim.analysis.measures.structure.cohorts import fitter_of, is_affordable, mostly_failed, p_of_fit
from agentsim.analysis.measures.structure.factors import Planned, gap_remarks, instrument_model, is_hopeless
from agentsim.analysis.options import (
    CommonFactor,
    FactorLevel,
    Neighbours,
    Permutations,
    ProfileEmbedder,
    Subsets,
)
from agentsim.errors import InputError
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import FactorModel
from agentsim.stats.inference import mean, variance
from agentsim.stats.matrices import one_thread
from agentsim.stats.moran import Deviations, Graph, shuffles
from agentsim.stats.observed import Missing, usable_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@analysis(
    needs=Needs(personas=20, profiles=True, scales=True),
    question="Does PCI pick a better cohort?",
    basis="expected",
)
def recovery(
    run: Snapshot,
    *,
    keep: Annotated[float | None, Field(gt=0, lt=1, description="The share of personas in a cohort.")] = None,
    k: Neighbours = None,
    embedder: ProfileEmbedder = "minilm",
    level: FactorLevel = None,
    common_factor: CommonFactor = None,
    subsets: Subsets = 500,
    sweep_subsets: Annotated[
        int, Field(ge=0, le=10_000, description="Random cohorts at each other share.")
    ] = 50,
    permutations: Permutations = 199,
    personas: Annotated[
        int, Field(ge=20, description="The most personas that cohorts are taken from.")
    ] = MOST_TESTED,
    missing: Annotated[
        Missing | None, Field(description='"fiml" or "listwise"; by default FIML, cut short if it is slow.')
    ] = None,
) -> Result:
    """The PCI paper's comparison of cohorts by factor fit, with the nulls that it lacks."""

    def one(part: Responses) -> Result:
        part, vectors = embedded(run, part, embedder)
        distinct = distinct_rows(part)
        part, vectors, copies = part.take(distinct), vectors[distinct], len(part.personas) - len(distinct)
        planned = instrument_model(part, level, common_factor, "wishart", missing or "fiml")
        values = planned.values
        remarks = [*planned.remarks, *gap_remarks(values, planned.model.missing)]
        if copies:
            remarks.append(f"{copies:,} personas are left out, since their profiles are copies of others'.")
        everyone = np.flatnonzero(usable_rows(values, planned.model.missing))
        chosen = np.sort(np.random.default_rng(part.seed).permutation(everyone)[:personas])
        part, vectors, n, seed = part.take(chosen), vectors[chosen], len(chosen), part.seed
        share = _share(keep, n, len(planned.model.items))
        model = _converging(planned)
        if model is None:
            evidence = f"The planned model did not converge on the {len(everyone):,} personas as a whole."
            return Result(
                [Finding("unclear", "It cannot be told, because the model does not fit", evidence), *remarks]
            )
        kept, neighbours = round(share * n), max(1, k * n // len(everyone)) if k else n // 2
        cohorts = subsets + permutations + 9 * sweep_subsets
        is_full = missing is not None or is_affordable(values, cohorts, kept)
        fitter, shortcuts = fitter_of(model, values[chosen], values, seed, is_full)

        deviations = Deviations(part.means)
        by_k = {own: deviations.on(Graph(vectors, own)).scores for own in densities(n, neighbours)}
        test = Grounding.test(part, vectors, neighbours, permutations)
        null = (
            test.null
            if n <= MOST_TESTED
            else shuffles(deviations, Graph(vectors, neighbours), permutations, seed)
        )
        rankings = {
            PCI: by_k[neighbours],
            EXTREME: mean(deviations.z**2 / (variance(part.means, 0) + 1e-12), axis=1),
        }
        if part.sittings.values.shape[1] > 1 and not has_copied_repeats(part.sittings):
            rankings[STABLE] = -mean(variance(part.sittings.values, axis=1), axis=1)

        with one_thread():
            fits = {RANDOM: fitter.random(kept, subsets), SHUFFLED: fitter.best(null.scores, kept)}
            fits |= {name: fitter.best([scores], kept) for name, scores in rankings.items()}
            by_density = {own: fitter.best([scores], kept) for own, scores in by_k.items()}
            others = 0 if mostly_failed(fits[RANDOM]) else sweep_subsets
            shares = shares_table(fitter, rankings, share, fits[RANDOM], others)
        tables = {
            "cohorts": cohorts_table(fitter, fits, by_density, neighbours, kept),
            "ioq": pd.DataFrame(
                {"factor": model.factors}
                | {name: own[fitter.ioq_columns].mean().to_numpy() for name, own in fits.items()}
            ),
            "shares": shares,
            "tests": pd.DataFrame([_tests(fits, len(by_k)) | {"keep": share, "p_grounding": test.p}]),
        }
        findings = _judge(tables["cohorts"], tables["tests"].iloc[0], len(model.factors))
        if model is not planned.model:
            findings[0] = Finding(
                "unclear",
                "It cannot be told, because the planned model does not converge",
                f"All that follows is a check, on the same model without its common factor. {findings[0]}",
            )
        tables["tests"]["model"] = "planned" if model is planned.model else "check"
        findings += [*remarks, *shortcuts]
        if n < len(everyone):
            findings.append(f"The cohorts come from a random {n:,} of the {len(everyone):,} personas.")
        if keep is None and share > 0.1:
            findings.append(
                f"The PCI paper keeps 10%. That would be too few for {len(model.items)} items, so "
                f"{share:.0%} are kept."
            )
        figures = {"nulls": partial(_draw_nulls, fits), "shares": partial(_draw_shares, shares)}
        return Result(findings, tables, figures if fits[RANDOM].cfi.count() else {})

    return run.each(one)


def _converging(planned: Planned) -> FactorModel | None:
    """The planned model or else its check, whichever first fits all the personas."""
    try:
        models, is_patient = [planned.model, planned.check], not is_hopeless(planned.model, planned.values)
        return next((one for one in models if one and one.fit(planned.values, is_patient).converged), None)
    except InputError as error:
        raise NotApplicable(f"other data: {error}") from None


def _share(keep: float | None, n: int, items: int) -> float:
    """By default the paper's 10%, raised in steps of 10% to give two personas an item, but not past half."""
    tenths_needed = math.ceil(10 * 2 * items / n)
    share = keep or min(tenths_needed, 5) / 10
    if round(share * n) <= items:
        raise NotApplicable(
            f"a cohort larger than its {items} items, but {share:.0%} of {n:,} personas is "
            f"{round(share * n)}; add personas or raise keep"
        )
    return share


def _tests(fits: dict[str, pd.DataFrame], values_of_k: int) -> dict[str, float]:
    return {
        "p_random": p_of_fit(fits[PCI], fits[RANDOM], "cfi", values_of_k),
        "p_shuffled": p_of_fit(fits[PCI], fits[SHUFFLED], "cfi"),
    }


def _judge(cohorts: pd.DataFrame, tests: "pd.Series[Any]", factors: int) -> list[Finding | str]:
    own, random, shuffled, extreme = (
        cohorts[cohorts.cohort == name].iloc[0] for name in (PCI, RANDOM, SHUFFLED, EXTREME)
    )
    failed = (
        f"{random.failed} of {random.fits} random and {shuffled.failed} of "
        f"{shuffled.fits} shuffled cohorts gave no fit"
    )
    if np.isnan(tests.p_shuffled):
        evidence = f"{failed}. The answers may hold too little factor structure for cohorts of {own.n}."
        return [Finding("unclear", "It cannot be told, because most cohorts give no fit", evidence)]
    if own.failed:
        return [Finding("fail", "No, the PCI cohort gives no fit at all", f"Beside it, {failed}.")]
    if tests.p_shuffled <= ALPHA and tests.p_grounding <= ALPHA:
        verdict = Finding("pass", "The PCI cohort fits better because of its profiles")
    else:
        verdict = Finding("fail", "There is no sign that the PCI cohort fits better because of its profiles")
    evidence = (
        f"The CFI of its {own.n} personas is {own.cfi:.3f}, against {shuffled.cfi:.3f} with the profiles "
        f"shuffled ({p_text(tests.p_shuffled)}; grounding {p_text(tests.p_grounding)})."
    )
    findings: list[Finding | str] = [verdict.adding(evidence)]
    if not np.isnan(tests.p_random):
        findings.append(
            f"Random cohorts have CFI {random.cfi:.3f} ({p_text(tests.p_random)}, corrected "
            "for the sweep of k). That is the PCI paper's "
            "test. It often passes with no grounding at all, so the verdict does not rest on it."
        )
    extremes = "gave no fit" if extreme.failed else f"have CFI {extreme.cfi:.3f}"
    findings.append(
        f"The PCI cohort's answers vary {own.variance_ratio:.2f} times as much as everyone's"
        f"{', which raises CFI by itself' if own.variance_ratio > 1 else ''}. "
        f"The most extreme responders, chosen without any profile, {extremes}."
    )
    if not np.isnan(own.p_improved):
        findings.append(
            f"The PCI cohort's median IoQ is {own.median_ioq:.3f}, against {random.median_ioq:.3f} in random "
            f"cohorts and {shuffled.median_ioq:.3f} with the profiles shuffled. Its IoQ is above the random "
            f"cohorts' mean for {own.improved:.0f} of {factors} factors. By the same count a random cohort "
            f"improves {_usual_count(random)}, and one chosen with the profiles shuffled "
            f"{_usual_count(shuffled)}."
        )
    if random.failed or shuffled.failed:
        findings.append(f"{failed}. The means are of the rest, and the p-values count no fit as the worst.")
    if random.improper_share > 0:
        findings.append(
            f"{random.improper_share:.0%} of the random cohorts' solutions are improper. That comes of "
            "few personas for each factor, or of scales that are hardly distinct."
        )
    return findings


def _usual_count(cohorts: "pd.Series[Any]") -> str:
    usual_range = f"{cohorts.improved_low:.0f} to {cohorts.improved_high:.0f}"
    return f"{cohorts.improved:.1f} (95% of them {usual_range})"


def _draw_nulls(fits: dict[str, pd.DataFrame]) -> "Figure":
    figure, (axes,) = drawing.panels(size=(6.5, 3))
    for name, colour in ((RANDOM, drawing.GREY), (SHUFFLED, drawing.COLOURS[5])):
        if fits[name].cfi.count():
            axes.hist(fits[name].cfi.dropna(), bins=25, density=True, color=colour, alpha=0.6, label=name)
    for number, name in enumerate(name for name in (PCI, EXTREME, STABLE) if name in fits):
        axes.axvline(fits[name].cfi.iloc[0], **drawing.series(number, marker=""), linewidth=2, label=name)
    axes.set(xlabel="CFI of the cohort (higher is better)", ylabel="Density")
    drawing.legend(figure, 3)
    return figure


def _draw_shares(shares: pd.DataFrame) -> "Figure":
    titles = {
        "cfi": "CFI (higher is better)",
        "srmr": "SRMR (lower is better)",
        "rmsea": "RMSEA (lower is better)",
        "mean_ioq": "Mean IoQ (higher is better)",
    }
    figure, panels = drawing.panels(4, 2, size=(3.8, 2.5))
    for axes, (index, title) in zip(panels, titles.items(), strict=True):
        for number, (name, own) in enumerate(shares.groupby("cohort", sort=False)):
            if name == RANDOM:
                axes.fill_between(
                    100 * own.keep,
                    own[f"{index}_low"],
                    own[f"{index}_high"],
                    color=drawing.GREY,
                    alpha=0.25,
                    linewidth=0,
                )
                axes.plot(
                    100 * own.keep, own[index], color=drawing.GREY, label="random (mean and 95% of cohorts)"
                )
            else:
                axes.plot(100 * own.keep, own[index], **drawing.series(number), label=name)
        axes.set(xlabel="Personas kept (%)", ylabel=title)
    drawing.legend(figure)
    return figure
