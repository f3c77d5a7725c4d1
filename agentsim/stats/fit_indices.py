"""Fit indices of a covariance model, by lavaan's conventions, whichever solver fitted it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from scipy.special import chndtr, chndtrinc

from agentsim.stats.observed import Observed


@dataclass(frozen=True)
class Indices:
    """`size` is a group's mean N, or N - 1 under the Wishart likelihood. A fit that failed has only NaN."""

    df: int
    size: float
    chi2: float = math.nan
    cfi: float = math.nan
    tli: float = math.nan
    srmr: float = math.nan
    null_chi2: float = math.nan
    null_df: float = math.nan

    @classmethod
    def of(
        cls,
        groups: Sequence[Observed],
        chi2: float,
        srmr: float,
        df: int,
        lost: int = 0,
        related: Observed | None = None,
    ) -> Self:
        """`chi2` is the likelihood ratio, and `lost` is 1 for the Wishart likelihood.

        `related` are some of the items, such as predictors, which even the null model lets covary.
        """
        n, items = sum(group.n for group in groups) / len(groups), len(groups[0].items)
        size = n - lost
        chi2, null_chi2 = max(chi2, 0) * size / n, sum(group.null_chi2 for group in groups) * size / n
        null_df = sum(items * (items - 1) / 2 - group.unpaired for group in groups)
        if related:
            null_chi2 -= related.null_chi2 * size / n
            null_df -= math.comb(len(related.items), 2)
        misfit = max(chi2 - df, 0)
        return cls(
            df,
            size,
            chi2,
            cfi=1 - misfit / max(misfit, null_chi2 - null_df) if misfit else 1.0,  # Bentler (1990)
            tli=(null_chi2 / null_df - chi2 / df) / (null_chi2 / null_df - 1) if df else 1.0,
            srmr=srmr,
            null_chi2=null_chi2,
            null_df=null_df,
        )

    def _rmsea(self, noncentrality: float) -> float:
        if math.isnan(self.chi2):
            return math.nan
        return math.sqrt(max(noncentrality, 0) / (self.df * self.size)) if self.df else 0.0

    @property
    def rmsea(self) -> float:
        return self._rmsea(self.chi2 - self.df)

    @cached_property
    def rmsea_ci(self) -> tuple[float, float]:
        """The 90% interval, from the noncentral chi-squared distribution."""
        central = chndtr(self.chi2, self.df, 0) if self.df else 0
        low, high = (
            self._rmsea(float(chndtrinc(self.chi2, self.df, share)) if central > share else 0)
            for share in (0.95, 0.05)
        )
        return low, high
