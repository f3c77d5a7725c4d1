"""How far a persona's scores move between repeats, beside how far personas differ."""

import math
from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.pairing import repeats_are
from agentsim.analysis.measures.traits import random_sd, traits
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import degrees_of_freedom, differences_p, sd_interval, trait_variances
from agentsim.stats.inference import mean, mean_interval, ratio, variance

_MANY_PERSONAS = 30
# The share of the variance of personas' mean scores that must be their own, to rank them.
_RELIABLE = 0.8


def steadiness(part: Responses, level: str | None, precision: float = 0.1) -> dict[str, Any]:
    """The root-mean-square trait SD, between its floor of 0 and that of random answers."""
    names, scores = traits(part, level)
    variances = trait_variances(scores)
    pooled = float(mean(variances))
    freedom = degrees_of_freedom(scores).sum()
    low, high = sd_interval(np.array(pooled), freedom)
    if len(variances) >= _MANY_PERSONAS:  # then the differences between personas count too
        _, least, most = mean_interval(variances)
        low, high = np.fmin(low, np.sqrt(max(least, 0))), np.fmax(high, np.sqrt(most))
    repeats = (~np.isnan(scores)).sum(axis=1)
    observed, by_noise = mean(variance(mean(scores, axis=1), axis=0)), pooled * mean(ratio(1, repeats))
    between, between_p = observed - by_noise, differences_p(ratio(observed, by_noise), scores, freedom)
    to_rank = _RELIABLE / (1 - _RELIABLE) * ratio(pooled, between) if between_p <= ALPHA else np.nan
    return {
        "condition": part.condition.name,
        "repeats_are": repeats_are(part),
        "personas": len(scores),
        "repeats": scores.shape[1],
        "trait_sd": math.sqrt(pooled),
        "low": float(low),
        "high": float(high),
        "median_sd": float(pd.Series(np.sqrt(variances)).median()),
        "random_sd": math.sqrt(mean(random_sd(part, names) ** 2)),
        "between_personas_sd": float(np.sqrt(np.maximum(between, 0))),
        "between_personas_p": between_p,
        "repeats_needed": max(1, math.ceil(1.96**2 * np.nan_to_num(pooled) / precision**2)),
        "repeats_to_rank": float(np.ceil(to_rank)),
    }
