"""Covariance matrices, straight through LAPACK, since the factor models handle thousands of small ones."""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri
from threadpoolctl import ThreadpoolController

from agentsim.stats.inference import Floats

# Above this size, a call to LAPACK for each matrix is quicker than NumPy's one for them all.
_SMALL = 24


def is_positive_definite(matrix: Floats) -> bool:
    return not dpotrf(matrix, lower=True)[1]


def log_determinant(positive_definite: Floats) -> float:
    return 2 * float(np.log(dpotrf(positive_definite, lower=True)[0].diagonal()).sum())


def inverse_of(matrix: Floats) -> tuple[Floats, float] | None:
    """The inverse and the log determinant, if the matrix is positive definite."""
    root, failed = dpotrf(matrix, lower=True)
    if failed:
        return None
    log_det = 2 * float(np.log(root.diagonal()).sum())
    half = dpotri(root, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_det


def inverses_of(matrices: Floats) -> tuple[Floats, Floats] | None:
    """The same for a stack of matrices."""
    if matrices.shape[1] <= _SMALL:
        signs, log_dets = np.linalg.slogdet(matrices)
        return (np.asarray(np.linalg.inv(matrices), dtype=float), log_dets) if signs.min() > 0 else None
    inverses, log_dets = np.empty_like(matrices), np.empty(len(matrices))
    for place, matrix in enumerate(matrices):
        if (inverted := inverse_of(matrix)) is None:
            return None
        inverses[place], log_dets[place] = inverted
    return inverses, log_dets


@cache
def _threads() -> Any:
    return ThreadpoolController()


def one_thread() -> Any:
    """On matrices this small, BLAS threads cost more than they save."""
    return _threads().limit(limits=1, user_api="blas")
