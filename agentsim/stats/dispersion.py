"""How much a persona's scores move between repeats. Scores are (personas, repeats, traits)."""

import numpy as np
from scipy.special import chdtri, fdtrc

from agentsim.stats.inference import Floats, blanks_allowed, mean, ratio, variance

_RIDGE = 1e-6


def trait_variances(scores: Floats) -> Floats:
    """Each persona's variance over repeats, averaged over the traits. Its root is the trait SD."""
    return np.asarray(mean(variance(scores, axis=1), axis=1))


def degrees_of_freedom(scores: Floats) -> Floats:
    """Satterthwaite's, for each persona. Traits whose noise is correlated count for fewer."""
    repeats = (~np.isnan(scores)).any(axis=2).sum(axis=1)
    residuals = np.nan_to_num(scores - mean(scores, axis=1)[:, None]).reshape(-1, scores.shape[2])
    products = residuals.T @ residuals
    independent = np.nan_to_num(ratio(products.trace() ** 2, (products**2).sum()), nan=1)
    return np.asarray(np.maximum(repeats - 1, 0) * independent)


def differences_p(f: float, scores: Floats, freedom: float) -> float:
    """The F test that personas differ. `f` is the variance of their means over what noise alone gives."""
    independent_traits = ratio(freedom, np.maximum((~np.isnan(scores)).any(axis=2).sum(axis=1) - 1, 0).sum())
    return float(fdtrc((len(scores) - 1) * independent_traits, freedom, f))


def sd_interval(variances: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """The 95% chi-squared interval of an SD."""
    freedom = np.where(freedom > 0, freedom, np.nan)
    low, high = (np.sqrt(variances * freedom / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    return low, high


def mahalanobis(scores: Floats) -> Floats:
    """Each repeat's unsquared distance from its own persona's mean, in that persona's covariance."""
    scores = np.where(np.isnan(scores).any(axis=2, keepdims=True), np.nan, scores)
    counts, traits = (~np.isnan(scores[..., 0])).sum(axis=1), scores.shape[2]
    centred = scores - mean(scores, axis=1)[:, None]
    filled = np.nan_to_num(centred)
    covariance = filled.transpose(0, 2, 1) @ filled / np.maximum(counts - 1, 1)[:, None, None]
    squares = np.einsum("prt,prt->pr", centred @ np.linalg.inv(covariance + _RIDGE * np.eye(traits)), centred)
    # With so few repeats every distance is the same by construction.
    return np.where(counts[:, None] > traits + 1, np.sqrt(np.maximum(squares, 0)), np.nan)


def trimmed_shape(distances: Floats) -> dict[str, Floats]:
    """The paper's summary of each row, trimmed once at 1.5 IQR, with divisor n."""
    counts = (~np.isnan(distances)).sum(axis=1)
    ordered, rows = np.sort(distances, axis=1), np.arange(len(distances))

    def quantile(share: float) -> Floats:
        """Sixty times as fast as numpy's nanquantile, which loops over the rows."""
        place = share * np.maximum(counts - 1, 0)
        below, above = (ordered[rows, np.floor(place).astype(int)], ordered[rows, np.ceil(place).astype(int)])
        return np.asarray(below + (above - below) * (place % 1))[:, None]

    low, high = quantile(0.25), quantile(0.75)
    with blanks_allowed():
        kept = np.where(
            (distances >= 2.5 * low - 1.5 * high) & (distances <= 2.5 * high - 1.5 * low), distances, np.nan
        )
    centre = mean(kept, axis=1)
    second, fourth = (mean((kept - centre[:, None]) ** power, axis=1) for power in (2, 4))
    return {
        "distance": centre,
        "cv": ratio(np.sqrt(second), centre),
        "kurtosis": ratio(fourth, np.where(second > 1e-18, second, 0) ** 2) - 3,
        "count": (~np.isnan(kept)).sum(axis=1),
    }
