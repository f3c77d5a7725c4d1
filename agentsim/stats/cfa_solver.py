"""Maximum likelihood for S = L Phi L' + tau c c' + Theta, with one factor for each item.

Phi is free, so its best value has a closed form given the rest. Profiling it out leaves a loading
and a residual variance for each item, and tau. Those are found by Fisher scoring and then Newton's
method, on the exact Hessian of the profiled discrepancy.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv, dpotrf, dpotri, dtrtri

from agentsim.stats.inference import Floats

_MOST_STEPS = 100
_MOST_HALVINGS = 20
# Twice the fall in the discrepancy that one more step would bring.
_TOLERANCE = 2e-9
_NEAR = 0.5
_RESTARTS = 4
# A well-behaved fit takes about five steps. A slow one may have wandered to a local minimum.
_SUSPICIOUS_STEPS = 12
_RUNAWAY_VARIANCE = 50


class Solution(NamedTuple):
    """Parameters on the scale of correlations. `precision` is the inverse of `implied`."""

    loadings: Floats
    residuals: Floats
    tau: float
    phi: Floats
    implied: Floats
    precision: Floats
    discrepancy: float


def _inverse(matrix: Floats) -> tuple[Floats, float] | None:
    """The inverse and the log determinant, if the matrix is positive definite."""
    root, failed = dpotrf(matrix, lower=True)
    if failed:
        return None
    log_det = 2 * float(np.log(root.diagonal()).sum())
    half = dpotri(root, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_det


class Solver:
    """`factor_of` numbers each item's factor. `common` holds the common factor's fixed loadings."""

    def __init__(self, correlations: Floats, factor_of: NDArray[np.intp], common: Floats | None) -> None:
        self._sample, self._factor_of = correlations, factor_of
        self._items = len(factor_of)
        self._member = np.eye(factor_of.max() + 1)[factor_of]
        self._common = np.zeros(self._items) if common is None else common
        self._has_common = common is not None
        self._common_outer = np.outer(self._common, self._common)
        self._offset = float(np.linalg.slogdet(correlations)[1]) + self._items
        # A factor with one item is that item, so the item has no residual.
        self._has_residual = self._member.sum(axis=0)[factor_of] > 1

    def solve(self) -> Solution | None:
        """The best of the converged fits, restarting where the first failed or looks doubtful."""
        loadings, residuals = self._start()
        first, steps = self._descend(loadings, residuals)
        if first and steps < _SUSPICIOUS_STEPS:
            return first
        rng = np.random.default_rng(0)
        fits = [first]
        for _ in range(_RESTARTS):
            jolted = loadings + rng.normal(0, 0.3, self._items)
            fits.append(self._descend(jolted, rng.uniform(0.2, 0.9, self._items) * self._has_residual)[0])
        return min(filter(None, fits), key=lambda fit: fit.discrepancy, default=None)

    def _start(self) -> tuple[Floats, Floats]:
        """A few rounds of principal axes within each factor."""
        within = self._sample * (self._member @ self._member.T)
        np.fill_diagonal(within, 0)
        shared = np.maximum(np.abs(within).max(axis=1), 0.05)
        anchors = self._markers(np.abs(within).sum(axis=1) + 1)
        loadings = (within + np.diag(shared))[:, anchors].sum(axis=1)
        for _ in range(4):
            direction = loadings / np.sqrt(loadings**2 @ self._member)[self._factor_of]
            image = within @ direction + shared * direction
            loadings = image / np.sqrt(np.abs((image * direction) @ self._member))[self._factor_of]
            shared = np.clip(loadings**2, 0.02, 0.97)
        return loadings, (1 - shared) * self._has_residual

    def _markers(self, loadings: Floats) -> NDArray[np.intp]:
        """Each factor's largest loading is held fixed. A small one would make the steps unstable."""
        return np.asarray((self._member * np.abs(loadings)[:, None]).argmax(axis=0))

    def _at(self, loadings: Floats, residuals: Floats, tau: float) -> Solution | None:
        pattern = self._member * loadings[:, None]
        unique = tau * self._common_outer + np.diag(residuals)
        # Adding L D L' leaves the projection unchanged, and lets residual variances be negative.
        weighted, failed = dposv(unique + 4 * pattern @ pattern.T, pattern, lower=True)[1:]
        if failed:
            return None
        projection, failed = dposv(pattern.T @ weighted, weighted.T, lower=True)[1:]
        phi = projection @ (self._sample - unique) @ projection.T
        implied = pattern @ phi @ pattern.T + unique
        inverted = None if failed else _inverse(implied)
        if inverted is None:
            return None
        precision, log_det = inverted
        discrepancy = log_det + float(np.vdot(precision, self._sample)) - self._offset
        return Solution(loadings, residuals, tau, phi, implied, precision, discrepancy)

    def _descend(self, loadings: Floats, residuals: Floats) -> tuple[Solution | None, int]:
        point, items = self._at(loadings, residuals, 0.0), self._items
        fall = math.inf
        for steps in range(_MOST_STEPS):
            if point is None or np.abs(point.residuals).max() > _RUNAWAY_VARIANCE:
                break
            free = np.concatenate([np.ones(items, bool), self._has_residual, [self._has_common]])
            free[self._markers(point.loadings)] = False
            step = np.zeros(2 * items + 1)
            for is_exact in (True, False) if fall < _NEAR or steps > 1 else (False,):
                gradient, curvature = self._derivatives(point, np.flatnonzero(free), is_exact)
                _, step[free], failed = dposv(curvature, -gradient, lower=True, overwrite_a=True)
                if not failed:
                    break
            fall = -float(gradient @ step[free])
            if failed or fall < _TOLERANCE:
                # Singular information means that the data do not identify the model.
                return (None if failed else point), steps
            previous, point = point, None
            for _ in range(_MOST_HALVINGS):
                moved = self._at(
                    previous.loadings + step[:items],
                    previous.residuals + step[items:-1],
                    previous.tau + step[-1],
                )
                if moved and moved.discrepancy < previous.discrepancy:
                    point = moved
                    break
                step /= 2
        return None, _MOST_STEPS

    def _derivatives(self, point: Solution, free: NDArray[np.intp], is_exact: bool) -> tuple[Floats, Floats]:
        """The gradient, and the Hessian or its expectation, for the free parameters.

        Each parameter moves the implied matrix by u v' + v u'. With P its inverse, G = P - PSP and
        A = P - 2G, the Hessian is tr(A dS P dS) + tr(G d2S), less the part that Phi absorbs.
        """
        items, precision = self._items, point.precision
        pattern = self._member * point.loadings[:, None]
        moved = free[free < items]
        identity = np.eye(items)
        u = np.hstack([identity, identity, self._common[:, None]])[:, free]
        v = np.hstack([(pattern @ point.phi)[:, self._factor_of], identity / 2, self._common[:, None] / 2])[
            :, free
        ]
        misfit = precision - precision @ self._sample @ precision
        gradient = 2 * np.einsum("ia,ia->a", u, misfit @ v)

        # With the loadings whitened, Phi's own block of the Hessian is the identity.
        whitener = dtrtri(dpotrf(pattern.T @ precision @ pattern, lower=True)[0], lower=True)[0]
        white = pattern @ whitener.T
        seen = precision @ white
        other = precision - 2 * misfit if is_exact else precision
        other_seen = other @ white

        # What Phi absorbs is a sum of traces too, so it folds into the matrices of the first term.
        one_sided = seen @ other_seen.T
        curvature = (
            _traces(u, v, other, precision)
            - _traces(u, v, one_sided, one_sided.T) / 2
            - _traces(u, v, other_seen @ other_seen.T, seen @ seen.T) / 2
        )
        if is_exact:
            own = self._factor_of[moved]
            pull, unit = 2 * (misfit @ white)[moved], whitener.T[own]
            pulled, through = (
                [pull @ side.T for side in (seen, other_seen)],
                [unit @ side.T for side in (other_seen, seen)],
            )
            cross = (
                sum((a @ u) * (b @ v) + (a @ v) * (b @ u) for a, b in zip(pulled, through, strict=True)) / 2
            )
            count = len(moved)
            curvature[:count] -= cross
            curvature[:, :count] -= np.transpose(cross)
            mixed = pull @ unit.T
            curvature[:count, :count] += (
                2 * misfit[np.ix_(moved, moved)] * point.phi[np.ix_(own, own)]
                - ((pull @ pull.T) * (unit @ unit.T) + mixed * mixed.T) / 2
            )
        return gradient, curvature


def _traces(u: Floats, v: Floats, first: Floats, second: Floats) -> Floats:
    """tr(first dS_a second' dS_b) for every pair of parameters, where dS = u v' + v u'."""
    both = np.hstack([u, v])
    count = u.shape[1]
    one, two = both.T @ first @ both, both.T @ second @ both
    low, high = slice(count), slice(count, None)
    return np.asarray(
        one[low, low] * two[high, high]
        + one[high, high] * two[low, low]
        + one[low, high] * two[high, low]
        + one[high, low] * two[low, high]
    )
