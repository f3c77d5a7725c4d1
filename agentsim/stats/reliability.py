"""Internal consistency, and the split of variance."""

import numpy as np
from scipy.special import fdtri

from agentsim.stats.cfa_solver import Solver
from agentsim.stats.inference import Floats, mean, ratio, variance


def pairwise_covariance(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Covariances and correlations of columns, each pair over the rows that have both.

    `weights` have a mean of 1.
    """
    observed = (~np.isnan(values)).astype(float)
    centred = np.nan_to_num(values - mean(values, axis=0))
    counted, weighted = observed, centred
    if weights is not None:
        counted, weighted = observed * weights[:, None], centred * weights[:, None]
    counts, sums = counted.T @ observed, weighted.T @ observed
    products = weighted.T @ centred - ratio(sums * sums.T, counts)
    squares = (weighted * centred).T @ observed - ratio(sums**2, counts)
    squares = np.where(squares > 1e-9, squares, 0)
    return ratio(products, counts - 1), ratio(products, np.sqrt(squares * squares.T))


def mean_correlation(values: Floats) -> float:
    """Over all pairs of columns that vary."""
    return float(mean(pairwise_covariance(values)[1][np.triu_indices(values.shape[1], 1)]))


def alpha(covariance: Floats) -> float:
    """Cronbach's, of keyed items."""
    items = len(covariance)
    return float(ratio(items, items - 1) * (1 - ratio(covariance.trace(), covariance.sum())))


def alpha_bound(value: float, respondents: int, items: int, share: float) -> float:
    """Feldt's (1965) quantile: of alpha given an estimate, from the top down."""
    return float(1 - (1 - value) * fdtri(respondents - 1, (respondents - 1) * (items - 1), share))


def omega(correlations: Floats) -> float:
    """McDonald's total, from one factor of the correlations, as in R's psych. Blank if improper."""
    if len(correlations) < 3 or np.isnan(correlations).any() or np.linalg.eigvalsh(correlations)[0] < 1e-9:
        return np.nan
    fit = Solver(correlations, np.zeros(len(correlations), dtype=np.intp), None).solve()
    if fit is None or fit.residuals.min() < 0 or fit.phi[0, 0] <= 0:
        return np.nan
    return max(0.0, float(1 - fit.residuals.sum() / correlations.sum()))


def item_total(covariance: Floats) -> Floats:
    """Each item's correlation with the sum of the others."""
    own, with_all = covariance.diagonal(), covariance.sum(axis=1)
    return np.asarray(
        ratio(with_all - own, np.sqrt(np.maximum(own * (covariance.sum() - 2 * with_all + own), 0)))
    )


def intraclass(scores: Floats) -> Floats:
    """ICC(1) of each column of (personas, repeats, columns): how far two repeats agree."""
    within = mean(variance(scores, axis=1), axis=0)
    repeats = (~np.isnan(scores)).sum(axis=1)
    between = variance(mean(scores, axis=1), axis=0) - within * mean(ratio(1, repeats), axis=0)
    return np.asarray(ratio(between, between + within))


def variance_split(values: Floats) -> dict[str, float]:
    """Shares of the variance of (personas, repeats, items), by expected mean squares.

    With one repeat, noise cannot be told from a persona's own view of an item.
    """
    cells = mean(values, axis=1)
    personas, items = cells.shape
    by_item = mean(cells, axis=0)
    by_persona = mean(cells - by_item, axis=1)
    freedom = (~np.isnan(cells)).sum() - personas - items + 1
    rest = ratio(np.nansum((cells - by_item - by_persona[:, None]) ** 2), freedom)
    noise = mean(variance(values, axis=1))
    parts = {"persona": variance(by_persona) - rest / items, "item": variance(by_item) - rest / personas}
    if np.isnan(noise):
        parts |= {"persona_by_item": np.nan, "noise": rest}
    else:
        # Noise that moves a whole sitting does not average out over items, and would pass for the persona.
        deviations = np.where(
            (~np.isnan(values)).sum(axis=1, keepdims=True) > 1, values - cells[:, None], np.nan
        )
        spread = mean(deviations**2)
        within_sittings = np.nan_to_num(mean(variance(deviations, axis=2)), nan=spread)
        of_sitting = noise * np.nan_to_num(ratio(spread - within_sittings, spread))
        per_repeat = mean(ratio(1, (~np.isnan(values)).sum(axis=1)))
        parts["persona"] -= of_sitting * per_repeat
        parts |= {"persona_by_item": rest - (noise - of_sitting) * per_repeat, "noise": noise}
    sizes = np.maximum(list(parts.values()), 0)
    return dict(zip(parts, ratio(sizes, np.nansum(sizes)).tolist(), strict=True))
