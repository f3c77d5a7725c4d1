"""How well personas can be told apart by their scores."""

from typing import Any

import numpy as np

from agentsim.analysis.measures.traits import traits
from agentsim.results.responses import Responses
from agentsim.stats.clustering import Clustering
from agentsim.stats.inference import Floats, p_at_least
from agentsim.util.seeds import digest

MOST_CLUSTERED = 1_000
_SHUFFLES = 199


def scores_by_id(part: Responses, level: str | None, most: int) -> dict[str, Floats]:
    """Personas with two whole sittings, in an order that is the same in every condition."""
    scores = traits(part, level)[1]
    rows = np.flatnonzero((~np.isnan(scores).any(axis=2)).sum(axis=1) > 1).tolist()
    return {
        part.personas[row].id: scores[row]
        for row in sorted(rows, key=lambda row: digest(part.personas[row].id))[:most]
    }


def shape_of(clustering: Clustering) -> dict[str, float]:
    first, second = clustering.components()[1]
    return {"centre_distance": clustering.centre_distance, "pc1": first, "pc2": second}


def distinctness(part: Responses, clustering: Clustering) -> dict[str, Any]:
    ari, chance = clustering.ari, clustering.by_chance(_SHUFFLES, part.seed)
    low, high = clustering.interval()
    own = {
        "ari": ari,
        "low": low,
        "high": high,
        "chance_95": np.quantile(chance, 0.95),
        "p": p_at_least(ari, chance),
    }
    return (
        {"condition": part.condition.name, "personas": len(clustering.centres)} | own | shape_of(clustering)
    )
