"""Prediction-powered means, with power tuning (Angelopoulos and others, PPI++, arXiv 2311.01453)."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from agentsim.stats.inference import Floats, ratio

_Z = 1.959963984540054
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


def rectified_mean(people: Floats, twins: Floats, others: Floats) -> Rectified:
    """From people's answers, their own twins' answers, and those of further personas."""
    n, everyone = len(people), np.concatenate([twins, others])
    covariance = np.mean((people - people.mean()) * (twins - twins.mean()))
    spread = everyone.var(ddof=1) if np.ptp(everyone) > 1e-12 else 0
    weight = float(np.clip(np.nan_to_num(ratio(covariance, (1 + n / len(others)) * spread)), 0, 1))
    errors = people - weight * twins
    estimate = weight * others.mean() + errors.mean()
    # On few people the normal interval is too short, since the mean, variance and weight are all estimates.
    z = _Z if n >= _ENOUGH_PEOPLE else stdtrit(n - 2, 0.975) * np.sqrt(n / (n - 2))
    margin = z * np.sqrt(weight**2 * others.var() / len(others) + errors.var() / n)
    alone, own_margin = people.mean(), z * people.std() / np.sqrt(n)
    return Rectified(
        estimate,
        estimate - margin,
        estimate + margin,
        alone,
        alone - own_margin,
        alone + own_margin,
        everyone.mean(),
        weight,
    )
