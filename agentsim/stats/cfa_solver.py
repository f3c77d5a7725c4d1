"""Maximum likelihood for S = L Phi L' + tau c c' + Theta, with one factor for each item.

Phi is free, so its best value has a closed form given the rest. Profiling it out leaves a loading
and a residual variance for each item, and tau. Those are found by Fisher scoring and then Newton's
method, on the exact Hessian of the profiled discrepancy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from agentsim.stats.descent import Descent
from agentsim.stats.inference import Floats
from agentsim.stats.matrices import inverse_of, log_determinant

IMPATIENT_STEPS = 25
# A well-behaved fit takes about five steps. A slow one may have wandered to a local minimum.
SUSPICIOUS_STEPS = 12
_RESTARTS = 4


class Solution(NamedTuple):
    """Parameters on the scale of correlations. `precision` is the inverse of `implied`."""

    loadings: Floats
    residuals: Floats
    tau: float
    phi: Floats
    implied: Floats
    precision: Floats
    discrepancy: float


class Solver(Descent[Solution]):
    """`factor_of` numbers each item's factor. `common` holds the common factor's fixed loadings."""

    def __init__(self, correlations: Floats, factor_of: NDArray[np.intp], common: Floats | None) -> None:
        self._sample, self._factor_of = correlations, factor_of
        self._items = len(factor_of)
        self._member = np.eye(factor_of.max() + 1)[factor_of]
        self._common = np.zeros(self._items) if common is None else common
        self._basis = np.vstack([np.eye(self._items), self._common])
        self._common_outer = np.outer(self._common, self._common)
        self._offset = log_determinant(correlations) + self._items
        # A factor with one item is that item, so the item has no residual.
        self._has_residual = self._member.sum(axis=0)[factor_of] > 1
        self.may_move = np.concatenate([np.ones(self._items, bool), self._has_residual, [common is not None]])

    def solve(self, is_patient: bool = True) -> Solution | None:
        """The best of the converged fits, restarting where the first failed or looks doubtful.

        Without patience there is one short try, since a hopeless fit costs a hundred good ones.
        """
        loadings, residuals = self._start()
        start = self.at(loadings, residuals)
        if not is_patient:
            return self.descend(start, IMPATIENT_STEPS)[0]
        first, steps = self.descend(start)
        if first and steps < SUSPICIOUS_STEPS:
            return first
        rng = np.random.default_rng(0)
        fits = [first]
        for _ in range(_RESTARTS):
            jolted = loadings + rng.normal(0, 0.3, self._items)
            start = self.at(jolted, rng.uniform(0.2, 0.9, self._items) * self._has_residual)
            fits.append(self.descend(start)[0])
        return min(filter(None, fits), key=lambda fit: fit.discrepancy, default=None)

    def refine(self, near: Solution) -> Solution | None:
        """From the solution for almost the same correlations."""
        start = self.at(near.loadings, near.residuals, near.tau)
        return self.descend(start, IMPATIENT_STEPS, is_near=True)[0]

    def _start(self) -> tuple[Floats, Floats]:
        """A few rounds of principal axes within each factor."""
        within = self._sample * (self._member @ self._member.T)
        np.fill_diagonal(within, 0)
        shared = np.maximum(np.abs(within).max(axis=1), 0.05)
        anchors = self.markers(np.abs(within).sum(axis=1) + 1)
        loadings = (within + np.diag(shared))[:, anchors].sum(axis=1)
        for _ in range(4):
            direction = loadings / np.sqrt(loadings**2 @ self._member)[self._factor_of]
            image = within @ direction + shared * direction
            loadings = image / np.sqrt(np.abs((image * direction) @ self._member))[self._factor_of]
            shared = np.clip(loadings**2, 0.02, 0.97)
        return loadings, (1 - shared) * self._has_residual

    def markers(self, loadings: Floats) -> NDArray[np.intp]:
        """Each factor's largest loading is held fixed. A small one would make the steps unstable."""
        return np.asarray((self._member * np.abs(loadings)[:, None]).argmax(axis=0))

    def at(self, loadings: Floats, residuals: Floats, tau: float = 0) -> Solution | None:
        pattern = self._member * loadings[:, None]
        unique = tau * self._common_outer + np.diag(residuals)
        # Adding L D L' leaves the projection unchanged, and lets residual variances be negative.
        weighted, failed = dposv(unique + 4 * pattern @ pattern.T, pattern, lower=True)[1:]
        if failed:
            return None
        projection, failed = dposv(pattern.T @ weighted, weighted.T, lower=True)[1:]
        phi = projection @ (self._sample - unique) @ projection.T
        implied = pattern @ phi @ pattern.T + unique
        inverted = None if failed else inverse_of(implied)
        if inverted is None:
            return None
        precision, log_det = inverted
        discrepancy = log_det + float(np.vdot(precision, self._sample)) - self._offset
        return Solution(loadings, residuals, tau, phi, implied, precision, discrepancy)

    def _free(self, point: Solution) -> NDArray[np.intp]:
        is_free = self.may_move.copy()
        is_free[self.markers(point.loadings)] = False
        return is_free.nonzero()[0]

    def _moved(self, point: Solution, step: Floats) -> Solution | None:
        items = self._items
        return self.at(point.loadings + step[:items], point.residuals + step[items:-1], point.tau + step[-1])

    def derivatives(self, point: Solution, is_exact: bool) -> tuple[Floats, Floats]:
        """By the loadings, the residual variances and tau. docs/cfa-solver.md has them, by these names."""
        items, own, basis, precision = self._items, self._factor_of, self._basis, point.precision
        pattern = self._member * point.loadings[:, None]
        misfit = precision - precision @ self._sample @ precision
        weighted, strained = precision @ pattern, misfit @ pattern
        root = dpotrf(pattern.T @ weighted, lower=True)[0]
        whitener = dtrtri(root, lower=True)[0].T
        # Rows in whitened factor space: of each item's weights, and of its factor's covariances.
        seen, covaried = basis @ weighted @ whitener, (point.phi @ root)[own]
        misfit = basis @ misfit @ basis.T
        gradient = np.concatenate([2 * np.einsum("if,if->i", strained, point.phi[own]), misfit.diagonal()])

        inside = seen @ seen.T
        outside = basis @ precision @ basis.T - inside
        curvature = np.zeros((2 * items + 1, 2 * items + 1))
        of_loadings, across, of_residuals = (
            curvature[:items, :items],
            curvature[:items, items:],
            curvature[items:, items:],
        )
        if not is_exact:
            of_loadings[:] = outside[:items, :items] * (covaried @ covaried.T)
            across[:] = outside[:items] * (covaried @ seen.T)
            of_residuals[:] = outside * (inside + outside / 2)
            return gradient, 2 * curvature

        # The misfit between the span and the rest, which is 0 only in expectation.
        pull, unit = basis @ strained @ whitener, whitener[own]
        slack = unit - covaried
        pulls, pull_seen = pull @ pull.T, pull @ seen.T
        mixed = pull_seen + pull_seen.T
        rest = outside - misfit + mixed
        slack_pull, unit_seen, covaried_pull = slack @ pull.T, unit @ seen.T, covaried @ pull.T
        square = np.s_[:items, :items]
        turned = unit_seen[square].T * covaried_pull[square] + (covaried @ unit.T) * pull_seen[square].T
        of_loadings[:] = (
            rest[square] * (covaried @ covaried.T)
            + misfit[square] * point.phi[own][:, own]
            - pulls[square] * (slack @ slack.T)
            - slack_pull[square] * slack_pull[square].T
            - turned
            - turned.T
        )
        across[:] = (
            rest[:items] * (covaried @ seen.T)
            - outside[:items] * covaried_pull
            + pulls[:items] * (slack @ seen.T)
            + pull_seen[:items] * (slack_pull - unit_seen)
        )
        of_residuals[:] = (rest - pulls) * inside + outside * (outside / 2 - misfit) - pull_seen * pull_seen.T
        return gradient, 2 * curvature
