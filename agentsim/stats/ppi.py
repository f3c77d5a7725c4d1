"""Prediction-powered means, with power tuning (Angelopoulos and others, PPI++, arXiv 2311.01453)."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from agentsim.stats.inference import FEWEST_DEGREES, Z_95, Floats, effective_size, ratio

_ENOUGH_PEOPLE = 50


class Rectified(NamedTuple):
    """95% intervals. `weight` is how far the synthetic answers are used: 0 leaves people's alone."""

    estimate: float
    low: float
    high: float
    human_only: float
    human_low: float
    human_high: float
    synthetic_only: float
    weight: float


def rectified_mean(
    people: Floats,
    twins: Floats,
    others: Floats,
    weights: Floats | None = None,
    others_weights: Floats | None = None,
) -> Rectified:
    """From people's answers, their own twins' answers, and those of further personas.

    With survey weights, each mean is a weighted one and has its linearised variance. A twin has its person's.
    """
    ours, theirs = _fractions(people, weights), _fractions(others, others_weights)
    everyone = np.concatenate([twins, others])
    relative = np.concatenate([ours * len(people), theirs * len(others)])
    synthetic = np.average(everyone, weights=relative)
    spread = (
        np.average((everyone - synthetic) ** 2, weights=relative**2) * len(everyone) / (len(everyone) - 1)
    )
    noise = spread * (ours @ ours + theirs @ theirs) if np.ptp(everyone) > 1e-12 else 0
    weight = float(np.clip(np.nan_to_num(ratio(_covariance(people, twins, ours), noise)), 0, 1))
    errors = people - weight * twins
    estimate = float(weight * (theirs @ others) + ours @ errors)
    # On few people the normal interval is too short, since the mean, variance and weight are all estimates.
    # Uneven weights leave a variance resting on the few heaviest, however many the others are.
    n = effective_size(ours)
    z = Z_95
    if len(people) < _ENOUGH_PEOPLE or np.ptp(ours):
        freedom = max(effective_size(ours**2) - 2, FEWEST_DEGREES)
        z = stdtrit(freedom, 0.975) * np.sqrt(ratio(n, n - 2))
    margin = z * np.sqrt(weight**2 * _covariance(others, others, theirs) + _covariance(errors, errors, ours))
    alone, own_margin = float(ours @ people), z * np.sqrt(_covariance(people, people, ours))
    bounds = estimate - margin, estimate + margin
    return Rectified(estimate, *bounds, alone, alone - own_margin, alone + own_margin, synthetic, weight)


def _fractions(values: Floats, weights: Floats | None) -> Floats:
    weights = np.ones(len(values)) if weights is None else weights
    return np.asarray(weights / weights.sum())


def _covariance(one: Floats, other: Floats, fractions: Floats) -> float:
    """Of the weighted means of two variables."""
    return float(fractions**2 @ ((one - fractions @ one) * (other - fractions @ other)))
