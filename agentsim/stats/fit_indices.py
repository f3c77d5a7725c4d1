"""Fit indices of a covariance model, by lavaan's conventions, whichever solver fitted it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.special import chndtr, chndtrinc

from agentsim.stats.inference import Floats


def log_determinant(positive_definite: Floats) -> float:
    return 2 * float(np.log(dpotrf(positive_definite, lower=True)[0].diagonal()).sum())


@dataclass(frozen=True)
class Indices:
    """`size` is N, or N - 1 under the Wishart likelihood. A fit that failed has only NaN."""

    df: int
    size: float
    chi2: float = math.nan
    cfi: float = math.nan
    tli: float = math.nan
    srmr: float = math.nan
    null_chi2: float = math.nan
    null_df: float = math.nan

    @classmethod
    def of(cls, sample: Floats, implied: Floats, discrepancy: float, df: int, size: float) -> Self:
        """From the two covariance matrices and the maximum-likelihood discrepancy between them."""
        items = len(sample)
        scale = np.sqrt(np.outer(sample.diagonal(), sample.diagonal()))
        chi2 = size * max(discrepancy, 0)
        null_chi2, null_df = -size * log_determinant(sample / scale), items * (items - 1) / 2
        misfit = max(chi2 - df, 0)
        residuals = ((sample - implied) / scale) ** 2
        return cls(
            df,
            size,
            chi2,
            cfi=1 - misfit / max(misfit, null_chi2 - null_df) if misfit else 1.0,  # Bentler (1990)
            tli=(null_chi2 / null_df - chi2 / df) / (null_chi2 / null_df - 1) if df else 1.0,
            srmr=math.sqrt((residuals.sum() + residuals.trace()) / (items * (items + 1))),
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
