"""How much a persona's scores move between repeats. Scores are (personas, repeats, traits)."""

import numpy as np
from scipy.special import chdtri, fdtrc

from agentsim.stats.inference import Floats, blanks_allowed, mean, ratio, variance

_RIDGE = 1e-6
_UNSEEN = 3.7  # the upper 95% bound of a count of which none was seen


def trait_variances(scores: Floats) -> Floats:
    """Each persona's variance over repeats, averaged over the traits. Its root is the trait SD."""
    return np.asarray(mean(variance(scores, axis=1), axis=1))


def sitting_sds(scores: Floats) -> Floats:
    """Each trait's SD over the personas in one sitting, pooled over the repeats."""
    return np.asarray(np.sqrt(mean(variance(scores, axis=0), axis=0)))


def degrees_of_freedom(scores: Floats) -> Floats:
    """Satterthwaite's, for each persona. Traits whose noise is correlated count for fewer."""
    repeats = (~np.isnan(scores)).any(axis=2).sum(axis=1)
    residuals = np.nan_to_num(scores - mean(scores, axis=1)[:, None]).reshape(-1, scores.shape[2])
    products = residuals.T @ residuals
    independent = np.nan_to_num(ratio(products.trace() ** 2, (products**2).sum()), nan=1)
    return np.asarray(np.maximum(repeats - 1, 0) * independent)


def _deviations(scores: Floats) -> Floats:
    """Each sitting's squared distance from its persona's mean, scaled to average that persona's variance."""
    repeats = (~np.isnan(scores)).sum(axis=1, keepdims=True)
    return np.asarray(
        mean((scores - mean(scores, axis=1)[:, None]) ** 2 * ratio(repeats, repeats - 1), axis=2)
    )


def robust_freedom(scores: Floats) -> Floats:
    """Each persona's degrees of freedom, fewer where the odd sitting lies far out than normal noise has."""
    deviations = _deviations(scores)
    each = np.nan_to_num(ratio(2 * mean(deviations) ** 2, variance(deviations)), nan=np.inf)
    spare = np.maximum((~np.isnan(deviations)).sum(axis=1) - 1, 0)
    return np.asarray(np.minimum(degrees_of_freedom(scores), np.minimum(each, scores.shape[2]) * spare))


def pooled_freedom(freedom: Floats) -> float:
    """Of the plain mean of variances with these degrees of freedom. Those with few weigh it down."""
    known = freedom[freedom > 0]
    return float(ratio(len(known) ** 2, (1 / known).sum()))


def pooled_sd_interval(scores: Floats) -> tuple[float, float]:
    """The 95% interval of the root of the personas' mean variance.

    A sample tends to miss the rare sittings that make up much of a heavy-tailed variance. So the upper end
    allows for one more persona like the least steady (as Fay and Feuer's does for a rate), or for a few
    sittings that answer as another persona would.
    """
    variances = trait_variances(scores)
    count, pooled = (~np.isnan(variances)).sum(), mean(variances)
    between_personas = ratio(2 * count * pooled**2, variance(variances))
    freedom = np.fmin(pooled_freedom(robust_freedom(scores)), between_personas)
    apart = 2 * mean(variance(mean(scores, axis=1), axis=0))
    sittings = (~np.isnan(scores)).any(axis=2).sum()
    unseen = np.fmax(ratio(np.fmax.reduce(variances) - pooled, count), ratio(_UNSEEN * apart, sittings))
    if not pooled > 1e-18:
        return np.nan, np.nan
    return float(sd_interval(pooled, freedom)[0]), float(sd_interval(pooled + unseen, freedom)[1])


def differences_p(f: float, scores: Floats) -> float:
    """The F test that personas differ. `f` is the variance of their means over what noise alone gives."""
    freedom, repeats = degrees_of_freedom(scores), (~np.isnan(scores)).any(axis=2).sum(axis=1)
    independent_traits = ratio(freedom.sum(), np.maximum(repeats - 1, 0).sum())
    # The means of personas with few repeats vary most, so unequal repeats count as fewer personas.
    shares = 1 / repeats[repeats > 0]
    personas = ratio(shares.sum() ** 2, (shares**2).sum())
    return float(fdtrc((personas - 1) * independent_traits, pooled_freedom(freedom), f))


def sd_interval(variances: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """The 95% chi-squared interval of an SD. Repeats that never differed give none."""
    freedom = np.where((freedom > 0) & (variances > 1e-18), np.maximum(freedom, 1), np.nan)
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
