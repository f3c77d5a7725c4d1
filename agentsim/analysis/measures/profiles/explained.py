"""How much of the variance between personas their profiles and attributes explain."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.traits import traits
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, p_at_least, ratio, variance

_SMALLEST_GROUP = 3
_PENALTIES = np.logspace(-2, 3, 11)


def _standardised(part: Responses) -> Floats:
    """The main scales' scores, or else the answers, that vary. A gap counts as average."""
    values = mean(traits(part)[1], axis=1) if part.instrument.key() else part.means
    if not (variance(values, axis=0) > 1e-12).any():
        values = part.means
    values = values[:, variance(values, axis=0) > 1e-12]
    centred = np.nan_to_num(values - mean(values, axis=0))
    return np.asarray(centred / centred.std(axis=0))


def by_profiles(part: Responses, vectors: Floats) -> float:
    """The share that a ridge regression on the vectors predicts, for each persona from the others."""
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import normalize

    fitted = RidgeCV(_PENALTIES).fit(normalize(vectors), _standardised(part))
    by_the_mean = (len(vectors) / (len(vectors) - 1)) ** 2  # the error of the others' mean
    return max(0.0, 1 + float(fitted.best_score_) / by_the_mean)


def by_attributes(part: Responses, names: Sequence[str] | None, permutations: int) -> pd.DataFrame:
    """Each attribute's adjusted R squared. `p` allows for all of them, by the largest in each shuffle."""
    members: dict[str, list[Floats]] = {}
    for name, _, inside in groups(
        part.personas, names, _SMALLEST_GROUP, assigned=part.condition.assigned_names
    ):
        members.setdefault(name, []).append(inside.astype(float))
    for own in members.values():
        if (rest := 1 - np.sum(own, axis=0)).any():
            own.append(rest)
    members = {name: own for name, own in members.items() if len(own) > 1}
    if not members:
        return pd.DataFrame(columns=["attribute", "groups", "explained", "p"])

    scores, rng = _standardised(part), np.random.default_rng(part.seed)
    design = np.array([inside / np.sqrt(inside.sum()) for own in members.values() for inside in own])
    counts = np.array(list(map(len, members.values())))
    orders = [np.arange(len(scores)), *(rng.permutation(len(scores)) for _ in range(permutations))]
    by_group = np.array([((design @ scores[order]) ** 2).sum(axis=1) for order in orders])
    shares = np.add.reduceat(by_group, np.cumsum(counts) - counts, axis=1) / scores.size
    z = np.nan_to_num(ratio(shares - shares.mean(axis=0), shares.std(axis=0).round(12)))
    adjusted = 1 - (1 - shares[0]) * ratio(len(scores) - 1, len(scores) - counts)
    table = {
        "attribute": list(members),
        "groups": counts,
        "explained": np.maximum(adjusted, 0),
        "p": p_at_least(z[0], z[1:].max(axis=1, keepdims=True)),
    }
    return pd.DataFrame(table).sort_values("explained", ascending=False, ignore_index=True)
