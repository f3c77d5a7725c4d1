"""What a clustered error of one contrast rests on, and how far it can be trusted in a small sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from agentsim.stats.inference import Floats

_PLENTY = 100  # of clusters that count equally, past which there is nothing to correct


class Support(NamedTuple):
    """`influence` is each cluster's part in the contrast's error.

    Were all answers equally noisy, the squares of those would add up to `share` of its true variance, and
    would vary as a chi-squared with `df` degrees of freedom does.
    """

    influence: Floats
    share: float
    df: float


class ClusteredFit:
    """A weighted least-squares fit. `bread` is the inverse of X'WX.

    Thin cells and unequal weights let a few clusters pull the fit toward themselves, which hides their
    residuals. Bell and McCaffrey (2002) measure that from the design alone.
    """

    def __init__(
        self, design: Floats, weights: Floats, clusters: NDArray[np.intp], bread: Floats, residuals: Floats
    ) -> None:
        self._design, self._weighted = design, design * weights[:, None]
        self._clusters, self._bread, self._residuals = clusters, bread, residuals

    def support(self, contrast: Floats) -> Support:
        pulls = self._weighted @ (self._bread @ contrast)  # the estimate is their product with the outcome
        influence = np.bincount(self._clusters, pulls * self._residuals).astype(float)
        sizes = np.bincount(self._clusters, pulls**2)
        if (even := sizes.sum() ** 2 / (sizes**2).sum()) > _PLENTY:
            return Support(influence, 1.0, even)

        # The covariance of the influences is diag(sizes) + left.T @ right, and is never built.
        sums = csr_array((pulls, (self._clusters, np.arange(len(pulls)))))
        fitted, own = self._bread @ (sums @ self._design).T, (sums @ self._weighted).T
        left = np.vstack([fitted, own])
        right = np.vstack([self._weighted.T @ self._weighted @ fitted - own, -fitted])
        lost, crossed = (left * right).sum(axis=0), right @ left.T
        trace = sizes.sum() + lost.sum()
        squares = (sizes**2).sum() + 2 * sizes @ lost + (crossed * crossed.T).sum()
        if trace < 1e-6 * sizes.sum():
            return Support(influence, np.nan, np.nan)
        return Support(influence, trace / sizes.sum(), trace**2 / squares)
