"""Construct recovery: does the cohort of highest PCI fit the instrument's model better than others?"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.factors import instrument_model
from agentsim.analysis.measures.grounding import MOST_TESTED, Grounding, densities, embedded, top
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
from agentsim.stats.factor_model import FactorModel, one_thread
from agentsim.stats.fit_indices import Indices
from agentsim.stats.inference import Floats, interval, mean, p_at_least, variance
from agentsim.stats.moran import Deviations, Graph, shuffles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each index, and its sign where higher is better.
_INDICES = {"cfi": 1, "srmr": -1, "rmsea": -1}
_PCI, _RANDOM, _SHUFFLED, _EXTREME, _STABLE = (
    "PCI",
    "random",
    "shuffled profiles",
    "extreme responders",
    "response stability",
)
_FEWEST_FITS, _TRIAL_FITS = 19, 15


@analysis(needs=Needs(personas=20, profiles=True, scales=True), question="Does PCI pick a better cohort?")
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
) -> Result:
    """The PCI paper's comparison of cohorts by factor fit, with the nulls that it lacks."""

    def one(part: Responses) -> Result:
        part, vectors = embedded(run, part, embedder)
        model, values, remarks = instrument_model(part, level, common_factor, "wishart")
        everyone = np.flatnonzero(~np.isnan(values).any(axis=1))
        complete = np.sort(np.random.default_rng(part.seed).permutation(everyone)[:personas])
        part, vectors, fitter = (
            part.take(complete),
            vectors[complete],
            _Fitter(model, values[complete], part.seed),
        )
        n, seed = len(complete), part.seed
        share = _share(keep, n, len(model.items))
        kept, neighbours = round(share * n), max(1, k * n // len(everyone)) if k else n // 2

        deviations = Deviations(part.means)
        by_k = {own: deviations.on(Graph(vectors, own)).scores for own in densities(n, neighbours)}
        test = Grounding.test(part.means, vectors, neighbours, permutations, seed)
        null = (
            test.null
            if n <= MOST_TESTED
            else shuffles(deviations, Graph(vectors, neighbours), permutations, seed)
        )
        rankings = {
            _PCI: by_k[neighbours],
            _EXTREME: mean(deviations.z**2 / (variance(part.means, 0) + 1e-12), axis=1),
        }
        if part.values.shape[1] > 1:
            rankings[_STABLE] = -mean(variance(part.values, axis=1), axis=1)

        with one_thread():
            fits = {_RANDOM: fitter.random(kept, subsets), _SHUFFLED: fitter.best(list(null.scores), kept)}
            fits |= {name: fitter.best([scores], kept) for name, scores in rankings.items()}
            by_density = {own: fitter.best([scores], kept) for own, scores in by_k.items()}
            shares = _shares(fitter, rankings, share, fits[_RANDOM], sweep_subsets)
        tables = {
            "cohorts": _cohorts(fits, by_density, neighbours, kept, model.df),
            "ioq": pd.DataFrame(
                {"factor": model.factors}
                | {name: own[fitter.ioq_columns].mean().to_numpy() for name, own in fits.items()}
            ),
            "shares": shares,
            "tests": pd.DataFrame([_tests(fits, len(by_k)) | {"keep": share, "p_grounding": test.p}]),
        }
        findings = _judge(tables["cohorts"], tables["tests"].iloc[0])
        findings += remarks
        if n < len(everyone):
            findings.append(f"The cohorts come from a random {n:,} of the {len(everyone):,} personas.")
        if keep is None and share > 0.1:
            findings.append(
                f"The PCI paper keeps 10%. That would be too few for {len(model.items)} items, so "
                f"{share:.0%} are kept."
            )
        figures = {"nulls": partial(_draw_nulls, fits), "shares": partial(_draw_shares, shares)}
        return Result(findings, tables, figures if fits[_RANDOM].cfi.count() else {})

    return run.each(one)


def _share(keep: float | None, n: int, items: int) -> float:
    """By default the paper's tenth, or as many tenths as give two personas for each item."""
    share = keep or next((tenths / 10 for tenths in range(1, 6) if tenths * n >= 20 * items), 0.5)
    if round(share * n) <= items:
        raise NotApplicable(
            f"a cohort larger than its {items} items, but {share:.0%} of {n:,} personas is "
            f"{round(share * n)}; add personas or raise keep"
        )
    return share


class _Fitter:
    """Fits the model to cohorts. Each gives a row, which is blank if the fit failed."""

    def __init__(self, model: FactorModel, values: Floats, seed: int) -> None:
        self.model, self.n = model, len(values)
        self.ioq_columns = [f"ioq {name}" for name in model.factors]
        self._values, self._seed = values, seed
        self._variance = values.var(axis=0, ddof=1).mean()

    def _row(self, rows: NDArray[np.intp]) -> dict[str, float]:
        own = self._values[rows]
        row = {"variance_ratio": own.var(axis=0, ddof=1).mean() / self._variance}
        try:
            fit = self.model.fit(own)
        except InputError:  # an item may be constant in a cohort
            return row
        if fit.converged:
            row |= {name: getattr(fit, name) for name in ("chi2", *_INDICES)} | {
                "improper": float(bool(fit.improper))
            }
            row |= dict(zip(self.ioq_columns, fit.ioq.values(), strict=True))
        return row

    def _table(self, cohorts: list[NDArray[np.intp]]) -> pd.DataFrame:
        columns = ["variance_ratio", "chi2", *_INDICES, "improper", *self.ioq_columns]
        rows = list(map(self._row, cohorts[:_TRIAL_FITS]))
        # A failed fit is slow, and where most fail the few others would not make a fair null.
        if sum("chi2" in row for row in rows) >= len(rows) / 3:
            rows += map(self._row, cohorts[_TRIAL_FITS:])
        else:
            rows = [{"variance_ratio": row["variance_ratio"]} for row in rows]
        table = pd.DataFrame(rows, columns=columns, dtype=float)
        return table.assign(mean_ioq=table[self.ioq_columns].mean(axis=1))

    def best(self, rankings: list[Floats], kept: int) -> pd.DataFrame:
        return self._table([top(scores, kept, self._seed) for scores in rankings])

    def random(self, kept: int, count: int) -> pd.DataFrame:
        rng = np.random.default_rng([self._seed, kept])
        return self._table([rng.permutation(self.n)[:kept] for _ in range(count if kept < self.n else 1)])


def _p(fit: pd.DataFrame, null: pd.DataFrame, index: str, tests: int = 1) -> float:
    """Among the fits that converged, with Bonferroni's correction for `tests`."""
    if null[index].count() < _FEWEST_FITS:
        return np.nan
    sign = _INDICES[index]
    return float(np.minimum(1, tests * p_at_least(sign * fit[index].iloc[0], sign * null[index])))


def _cohorts(
    fits: dict[str, pd.DataFrame], by_density: dict[int, pd.DataFrame], k: int, kept: int, df: int
) -> pd.DataFrame:
    """The paper's Table 1, and the two nulls beside it."""
    cohorts: list[tuple[str, int | None, pd.DataFrame]]
    cohorts = [(name, None, fits[name]) for name in (_RANDOM, _STABLE) if name in fits]
    cohorts += [(_PCI, own, by_density[own]) for own in sorted(by_density, key=lambda own: own != k)]
    cohorts += [(_SHUFFLED, k, fits[_SHUFFLED]), (_EXTREME, None, fits[_EXTREME])]
    rows = []
    for name, own_k, own in cohorts:
        means = own.mean()
        low, high = Indices(df, kept - 1, means.chi2).rmsea_ci
        row: dict[str, Any] = {
            "cohort": name,
            "k": own_k,
            "n": kept,
            "fits": len(own),
            "failed": int(own.chi2.isna().sum()),
        }
        row |= {
            "chi2": means.chi2,
            "df": df,
            "cfi": means.cfi,
            "srmr": means.srmr,
            "rmsea": means.rmsea,
            "rmsea_low": low,
            "rmsea_high": high,
        }
        row |= {
            "mean_ioq": means.mean_ioq,
            "variance_ratio": means.variance_ratio,
            "improper_share": means.improper,
        }
        if name not in (_RANDOM, _SHUFFLED):
            row |= {
                f"p_{index}": _p(own, fits[_RANDOM], index, len(by_density) if name == _PCI else 1)
                for index in _INDICES
            }
        rows.append(row)
    return pd.DataFrame(rows).astype({"k": "Int64"})


def _tests(fits: dict[str, pd.DataFrame], densities: int) -> dict[str, float]:
    return {
        "p_random": _p(fits[_PCI], fits[_RANDOM], "cfi", densities),
        "p_shuffled": _p(fits[_PCI], fits[_SHUFFLED], "cfi"),
    }


def _shares(
    fitter: _Fitter, rankings: dict[str, Floats], share: float, at_share: pd.DataFrame, count: int
) -> pd.DataFrame:
    """The paper's Figure 2. Shares that leave too few personas for the model are passed over."""
    rows = []
    for own in sorted({share, *(tenths / 10 for tenths in range(1, 11) if count)}):
        kept = round(own * fitter.n)
        if kept <= len(fitter.model.items):
            continue
        fits = {name: fitter.best([scores], kept) for name, scores in rankings.items()}
        fits[_RANDOM] = at_share if own == share else fitter.random(kept, count)
        for name, table in fits.items():
            row = {
                "keep": own,
                "n": kept,
                "cohort": name,
                "fits": len(table),
                "failed": int(table.chi2.isna().sum()),
            }
            for index in (*_INDICES, "mean_ioq"):
                low, high = interval(table[index]) if name == _RANDOM else (np.nan, np.nan)
                row |= {index: table[index].mean(), f"{index}_low": low, f"{index}_high": high}
            rows.append(row)
    return pd.DataFrame(rows)


def _judge(cohorts: pd.DataFrame, tests: "pd.Series[Any]") -> list[Finding | str]:
    own, random, shuffled, extreme = (
        cohorts[cohorts.cohort == name].iloc[0] for name in (_PCI, _RANDOM, _SHUFFLED, _EXTREME)
    )
    failed = (
        f"{random.failed} of {random.fits} random and {shuffled.failed} of "
        f"{shuffled.fits} shuffled cohorts gave no fit"
    )
    if np.isnan(tests.p_shuffled):
        cause = "the PCI cohort gave no fit" if own.failed else "too few shuffled cohorts gave a fit"
        if random.failed > random.fits / 2:
            cause += ", and most random ones gave none"
        evidence = f"The answers may hold too little factor structure for cohorts of {own.n}."
        return [Finding("unclear", f"It cannot be told, because {cause}", evidence)]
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
    if random.failed or shuffled.failed:
        findings.append(f"{failed}; the means and p-values are over the rest.")
    if random.improper_share > 0:
        findings.append(
            f"{random.improper_share:.0%} of the random cohorts' solutions are improper. That comes of "
            "few personas for each factor, or of scales that are hardly distinct."
        )
    return findings


def _draw_nulls(fits: dict[str, pd.DataFrame]) -> "Figure":
    figure, (axes,) = drawing.panels(size=(6.5, 3))
    for name, colour in ((_RANDOM, drawing.GREY), (_SHUFFLED, drawing.COLOURS[5])):
        if fits[name].cfi.count():
            axes.hist(fits[name].cfi.dropna(), bins=25, density=True, color=colour, alpha=0.6, label=name)
    for number, name in enumerate(name for name in (_PCI, _EXTREME, _STABLE) if name in fits):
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
            if name == _RANDOM:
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
