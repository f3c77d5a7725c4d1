"""Covariance matrices, straight through LAPACK, since the factor models handle thousands of small ones."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from agentsim.stats.inference import Floats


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
