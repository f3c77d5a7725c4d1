"""The PCI paper's tables of cohorts, from the fits of each kind."""

from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.measures.structure.cohorts import INDICES, Fitter, p_of_fit
from agentsim.stats.fit_indices import Indices
from agentsim.stats.inference import Floats, interval

PCI, RANDOM, SHUFFLED = "PCI", "random", "shuffled profiles"
EXTREME, STABLE = "extreme responders", "response stability"


def cohorts_table(
    fitter: Fitter, fits: dict[str, pd.DataFrame], by_density: dict[int, pd.DataFrame], k: int, kept: int
) -> pd.DataFrame:
    """The paper's Table 1, and the two nulls beside it."""
    cohorts: list[tuple[str, int | None, pd.DataFrame]]
    cohorts = [(name, None, fits[name]) for name in (RANDOM, STABLE) if name in fits]
    cohorts += [(PCI, own, by_density[own]) for own in sorted(by_density, key=lambda own: own != k)]
    cohorts += [(SHUFFLED, k, fits[SHUFFLED]), (EXTREME, None, fits[EXTREME])]
    df, usual_ioq = fitter.model.df, fits[RANDOM][fitter.ioq_columns].mean()
    random = _with_improved(fits[RANDOM], usual_ioq)
    rows = []
    for name, own_k, fitted in cohorts:
        own = _with_improved(fitted, usual_ioq)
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
            "median_ioq": means[fitter.ioq_columns].dropna().median(),
            "improved": means.improved,
            "improved_low": np.nan,
            "improved_high": np.nan,
            "variance_ratio": means.variance_ratio,
            "improper_share": means.improper,
        }
        if name in (RANDOM, SHUFFLED):
            fewest, most = interval(own.improved)
            row |= {"improved_low": np.floor(fewest), "improved_high": np.ceil(most)}
        else:
            row |= {
                f"p_{index}": p_of_fit(own, random, index, len(by_density) if name == PCI else 1)
                for index in (*INDICES, "improved")
            }
        rows.append(row)
    return pd.DataFrame(rows).astype({"k": "Int64"})


def _with_improved(fits: pd.DataFrame, usual_ioq: "pd.Series[float]") -> pd.DataFrame:
    """With each cohort's count of factors whose IoQ is above the usual one.

    A random cohort is above the mean of all just when it is above that of the others, so it counts alike.
    """
    count = fits[usual_ioq.index].gt(usual_ioq).sum(axis=1)
    return fits.assign(improved=count.where(fits.chi2.notna() & bool(usual_ioq.notna().any())))


def shares_table(
    fitter: Fitter, rankings: dict[str, Floats], share: float, at_share: pd.DataFrame, count: int
) -> pd.DataFrame:
    """The paper's Figure 2. Shares that leave too few personas for the model are passed over."""
    rows = []
    for own in sorted({share, *(tenths / 10 for tenths in range(1, 11) if count)}):
        kept = round(own * fitter.n)
        if kept <= len(fitter.model.items):
            continue
        fits = {name: fitter.best([scores], kept) for name, scores in rankings.items()}
        fits[RANDOM] = at_share if own == share else fitter.random(kept, count)
        for name, table in fits.items():
            row = {
                "keep": own,
                "n": kept,
                "cohort": name,
                "fits": len(table),
                "failed": int(table.chi2.isna().sum()),
            }
            for index in (*INDICES, "mean_ioq"):
                low, high = interval(table[index]) if name == RANDOM else (np.nan, np.nan)
                row |= {index: table[index].mean(), f"{index}_low": low, f"{index}_high": high}
            rows.append(row)
    return pd.DataFrame(rows)
