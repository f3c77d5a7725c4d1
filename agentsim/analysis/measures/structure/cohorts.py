"""Fitting one factor model to many cohorts of personas."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.profiles.grounding import top
from agentsim.errors import InputError
from agentsim.stats.factor_model import FactorModel
from agentsim.stats.inference import Floats, mean, p_at_least, variance

# Each index, and its sign where higher is better.
INDICES = {"cfi": 1, "srmr": -1, "rmsea": -1}
_TRIAL_FITS = 15
# A fit by FIML costs about six of complete answers. This many fits times items take a few seconds.
_AFFORDABLE = 10_000


class Fitter:
    """Each cohort gives a row, which is blank if its fit failed."""

    def __init__(self, model: FactorModel, values: Floats, seed: int) -> None:
        self.model, self.n = model, len(values)
        self.ioq_columns = [f"ioq {name}" for name in model.factors]
        self._values, self._seed = values, seed
        self._variance = mean(variance(values, axis=0))

    def _row(self, rows: NDArray[np.intp]) -> dict[str, float]:
        own = self._values[rows]
        row = {"variance_ratio": mean(variance(own, axis=0)) / self._variance}
        try:
            fit = self.model.fit(own, is_patient=False)
        except InputError:  # an item may be constant in a cohort
            return row
        if fit.converged:
            row |= {name: getattr(fit, name) for name in ("chi2", *INDICES)}
            row["improper"] = float(bool(fit.improper))
            row |= dict(zip(self.ioq_columns, fit.ioq.values(), strict=True))
        return row

    def _table(self, cohorts: Iterable[NDArray[np.intp]]) -> pd.DataFrame:
        rows, failed = [], 0
        for cohort in cohorts:
            rows.append(self._row(cohort))
            failed += "chi2" not in rows[-1]
            if len(rows) >= _TRIAL_FITS and failed > len(rows) / 2:
                break  # a failed fit is slow, and the few others would not make a fair null
        columns = ["variance_ratio", "chi2", *INDICES, "improper", *self.ioq_columns]
        table = pd.DataFrame(rows, columns=columns, dtype=float)
        return table.assign(mean_ioq=table[self.ioq_columns].mean(axis=1))

    def best(self, rankings: Iterable[Floats], kept: int) -> pd.DataFrame:
        return self._table(top(scores, kept, self._seed) for scores in rankings)

    def random(self, kept: int, count: int) -> pd.DataFrame:
        rng = np.random.default_rng([self._seed, kept])
        return self._table(rng.permutation(self.n)[:kept] for _ in range(count if kept < self.n else 1))


def mostly_failed(fits: pd.DataFrame) -> bool:
    return bool(fits.chi2.isna().mean() > 0.5)


def p_of_fit(fit: pd.DataFrame, null: pd.DataFrame, index: str, tests: int = 1) -> float:
    """Among all the cohorts, where no fit is the worst fit, with Bonferroni's correction for `tests`."""
    if mostly_failed(null):
        return np.nan
    sign = INDICES.get(index, 1)  # of anything else, such as a count of factors, more is better
    own, others = ((sign * table[index]).fillna(-np.inf) for table in (fit, null))
    return float(np.minimum(1, tests * p_at_least(own.iloc[0], others)))


def is_affordable(values: Floats, fits: int, kept: int) -> bool:
    """For FIML in `fits` cohorts of `kept` rows. With fewer complete rows than items, it may be very slow."""
    items, complete = values.shape[1], kept * (~np.isnan(values)).all(axis=1).mean()
    return bool(fits * items <= _AFFORDABLE and complete > items)


def fitter_of(
    model: FactorModel, values: Floats, everyone: Floats, seed: int, is_full: bool
) -> tuple[Fitter, list[str]]:
    """A fitter for cohorts of `values`, which are some of `everyone`, and a remark if it cuts FIML short."""
    if is_full or not np.isnan(values).any():
        return Fitter(model, values, seed), []
    remark = (
        "To save time, a cohort gets one round of FIML, which starts from the estimates of all the personas. "
        'All cohorts are treated alike, but CFI may be a little too high. Set missing = "fiml" for full FIML.'
    )
    return Fitter(model.within(everyone), values, seed), [remark]
