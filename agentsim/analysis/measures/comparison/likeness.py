"""Distances between personas' answers and people's, and what sampling alone makes of them."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.independence import design_effect, without_clones
from agentsim.analysis.measures.weights import weights_if_any
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, effective_size, mean, p_at_least, ratio
from agentsim.stats.reliability import pairwise_covariance

BY_ITEM = ("tvd", "wasserstein", "sd_ratio")
# More respondents than this add little to the floor, which is rescaled to the real sizes anyway.
_MOST_DEALT = 400
_FEWEST_FOR_A_PAIR = 4


class _Side(NamedTuple):
    """Each item's shares of the options, the items' correlations, and each pair's effective sample size."""

    shares: Floats
    correlations: Floats
    counts: Floats

    @classmethod
    def of(cls, places: NDArray[np.int8], weights: Floats, widest: int) -> Self:
        sittings, of_sittings = places.reshape(-1, places.shape[2]), weights.repeat(places.shape[1])
        chosen = np.stack([of_sittings @ (sittings == option) for option in range(1, widest + 1)], axis=1)
        answered = places.any(axis=1).astype(float)
        weighted = answered * weights[:, None]
        is_weighted = bool(np.ptp(weights))
        counts = weighted.T @ answered
        if is_weighted:
            counts = np.nan_to_num(ratio(counts**2, weighted.T @ weighted))
        answers = np.where(sittings, sittings, np.nan)
        # An item that never varies is related to nothing.
        correlations = np.nan_to_num(pairwise_covariance(answers, of_sittings if is_weighted else None)[1])
        correlations[counts < _FEWEST_FOR_A_PAIR] = np.nan
        return cls(ratio(chosen, chosen.sum(axis=1, keepdims=True)), correlations, counts)

    @property
    def sd(self) -> Floats:
        options = np.arange(self.shares.shape[1])
        return np.asarray(np.sqrt(np.maximum(self.shares @ options**2 - (self.shares @ options) ** 2, 0)))


def _distances(one: _Side, other: _Side, options: Floats, scale: Floats) -> dict[str, Any]:
    """`scale` multiplies the gap on each pair of items, and its diagonal that on each item."""
    gaps = (one.shares - other.shares) * scale.diagonal()[:, None]
    between = ((one.correlations - other.correlations) * scale)[np.triu_indices(len(options), 1)]
    return {
        "tvd": np.abs(gaps).sum(axis=1) / 2,
        "wasserstein": ratio(np.abs(gaps.cumsum(axis=1)).sum(axis=1), options - 1),
        "sd_ratio": ratio(one.sd, other.sd) ** scale.diagonal(),
        "correlation_gap": np.sqrt(mean(between**2)),
    }


def _error(one: _Side, other: _Side) -> Floats:
    return np.asarray(np.sqrt(ratio(1, one.counts) + ratio(1, other.counts)))


def _one_sitting_each(
    part: Responses, weight: str | None, rng: np.random.Generator
) -> tuple[NDArray[np.int8], Floats]:
    rows = rng.permutation(len(part.personas))[:_MOST_DEALT]
    fullest = (part.places[rows] > 0).sum(axis=2).argmax(axis=1)
    return np.asarray(part.places[rows, fullest, None]), weights_if_any(part, weight)[rows]


def compare(
    part: Responses, people: Responses, splits: int, weight: str | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The distances by item, and overall.

    The floor deals personas and people to two sides at random, each with its `weight`.
    """
    options = np.array([len(part.instrument.labels_of(item)) for item in part.instrument.items], dtype=float)
    widest, as_is = int(options.max()), np.ones((len(options), len(options)))
    ours, theirs = (_Side.of(side.places, weights_if_any(side, weight), widest) for side in (part, people))
    uniform = _Side((np.arange(widest) < options[:, None]) / options[:, None], np.eye(len(options)), as_is)
    observed, guess = (_distances(side, theirs, options, as_is) for side in (ours, uniform))

    rng = np.random.default_rng(part.seed)
    own, others = (_one_sitting_each(side, weight, rng) for side in (without_clones(part), people))
    places, weights = np.concatenate([own[0], others[0]]), np.concatenate([own[1], others[1]])
    error = _error(ours._replace(counts=ours.counts / design_effect(part)), theirs)
    dealt = []
    for _ in range(splits):
        hands = np.split(rng.permutation(len(places)), [len(own[0])])
        one, other = (_Side.of(places[rows], weights[rows], widest) for rows in hands)
        # Dealing evens out the two sides' gaps and weights, so the noise is scaled back to their counts.
        dealt.append(_distances(one, other, options, error / _error(one, other)))

    items: dict[str, Any] = {"item": [item.id for item in part.instrument.items]}
    overall: dict[str, Any] = {"personas": len(part.personas), "people": len(people.personas)}
    if weight:
        for whose, side in (("personas", part), ("people", people)):
            overall[f"effective_{whose}"] = effective_size(weights_if_any(side, weight))
    for name in observed:
        floor = np.array([own[name] for own in dealt])
        averages, value = mean(floor.reshape(splits, -1), axis=1), mean(observed[name])
        overall |= {name: value, f"{name}_floor": mean(averages), f"{name}_uniform": mean(guess[name])}
        if name == "sd_ratio":
            overall["sd_ratio_p"] = p_at_least(-value, -averages)
        else:
            overall[f"{name}_floor_95"] = np.quantile(averages, 0.95)
            overall[f"{name}_p"] = p_at_least(value, averages)
        if name in BY_ITEM:
            items |= {
                name: observed[name],
                f"{name}_floor": mean(floor, axis=0),
                f"{name}_uniform": guess[name],
            }
    return pd.DataFrame(items), overall
