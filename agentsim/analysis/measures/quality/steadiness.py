"""How far a persona's scores move between repeats, beside how far personas differ."""

import math
from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.items import code_ranges
from agentsim.analysis.measures.pairing import repeats_are
from agentsim.analysis.measures.traits import random_sd, traits
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import differences_p, pooled_sd_interval, trait_variances
from agentsim.stats.inference import Floats, blanks_allowed, mean, ratio, variance
from agentsim.stats.reliability import intraclass

# The share of the variance of personas' mean scores that must be their own, to rank them.
_RELIABLE = 0.8
_ODD_IN_SDS, _ODD_OF_RANGE = 5, 0.25


def persona_share(scores: Floats) -> float:
    """The part of one sitting's variance that repeats, over the scales. Scores that never vary have none."""
    if np.isnan(trait_variances(scores)).all() or len(scores) < 2:
        return np.nan
    return float(np.maximum(np.nan_to_num(mean(intraclass(scores))), 0))


def _variances_of_means(scores: Floats) -> tuple[float, float]:
    """That of the personas' mean scores, and what noise alone would give."""
    per_repeat = mean(ratio(1, (~np.isnan(scores)).sum(axis=1)))
    return mean(variance(mean(scores, axis=1), axis=0)), mean(trait_variances(scores)) * per_repeat


def between_sd(scores: Floats) -> float:
    """The SD between personas, net of noise."""
    observed, by_noise = _variances_of_means(scores)
    return float(np.sqrt(np.maximum(observed - by_noise, 0)))


def odd_sittings(part: Responses, level: str | None) -> pd.DataFrame:
    """The scores that lie far from their persona's median, both for this noise and for the scale."""
    names, scores = traits(part, level)
    key, widths = part.instrument.key(), code_ranges(part)
    with blanks_allowed():
        medians = np.nanmedian(scores, axis=1)
        usual_sd = np.sqrt(np.nanmedian(trait_variances(scores)))
    far = np.maximum(_ODD_IN_SDS * usual_sd, _ODD_OF_RANGE * np.array([widths[key[n]].mean() for n in names]))
    has_a_majority = (~np.isnan(scores)).sum(axis=1, keepdims=True) > 2
    rows, repeats, columns = np.nonzero((np.abs(scores - medians[:, None]) > far) & has_a_majority)
    return pd.DataFrame(
        {
            "condition": part.condition.name,
            "persona": [part.personas[row].id for row in rows],
            "repeat": repeats + 1,
            "scale": [names[column] for column in columns],
            "score": scores[rows, repeats, columns],
            "usual_score": medians[rows, columns],
        }
    )


def steadiness(part: Responses, level: str | None, precision: float = 0.1) -> dict[str, Any]:
    """The root-mean-square trait SD, between its floor of 0 and that of random answers."""
    names, scores = traits(part, level)
    variances = trait_variances(scores)
    pooled = float(mean(variances))
    low, high = pooled_sd_interval(scores)
    observed, by_noise = _variances_of_means(scores)
    between, between_p = observed - by_noise, differences_p(ratio(observed, by_noise), scores)
    to_rank = _RELIABLE / (1 - _RELIABLE) * ratio(pooled, between) if between_p <= ALPHA else np.nan
    return {
        "condition": part.condition.name,
        "repeats_are": repeats_are(part),
        "personas": len(scores),
        "repeats": scores.shape[1],
        "trait_sd": math.sqrt(pooled),
        "low": float(low),
        "high": float(high),
        "median_sd": float(pd.Series(np.sqrt(variances)).dropna().median()),
        "random_sd": math.sqrt(mean(random_sd(part, names) ** 2)),
        "between_personas_sd": between_sd(scores),
        "between_personas_p": between_p,
        "persona_share": persona_share(scores),
        "repeats_needed": max(1, math.ceil(1.96**2 * np.nan_to_num(pooled) / precision**2)),
        "repeats_to_rank": float(np.ceil(to_rank)),
    }
