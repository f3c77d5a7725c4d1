"""What changes between two conditions on the same personas: means, rankings and spread."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from agentsim.analysis.measures.independence import cautious_design_effect
from agentsim.analysis.measures.pairing import differences, has_copied_repeats, kept_profiles, shared_rows
from agentsim.analysis.measures.traits import from_acquiescence, traits
from agentsim.model.scoring import keyed
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import sitting_sds
from agentsim.stats.inference import Floats, against_zero, mean, q_values, ratio, variance
from agentsim.stats.reliability import alpha, pairwise_covariance

# Fieller's variance of Fisher's z of a rank correlation, times n - 3.
_RANK_VARIANCE = 1.06
_HIGHEST_R = 0.999


def shifts_between(base: Responses, other: Responses, level: str | None) -> pd.DataFrame:
    """A row for each scale. Its three q-values are adjusted together, since any of them can fail it."""
    here, there = shared_rows(base, other)
    base, other = base.take(here), other.take(there)
    names = traits(base, level)[0]
    means = [mean(traits(part, level)[1], axis=1) for part in (base, other)]
    sittings = [traits(part.sittings, level)[1] for part in (base, other)]
    sds = [sitting_sds(own) for own in sittings]
    noise = np.sqrt(mean([mean(variance(own, axis=1), axis=0) for own in sittings], axis=0))

    copies = max(cautious_design_effect(base), cautious_design_effect(other))
    shift = against_zero(means[1] - means[0], copies)
    before, after = (mean(np.abs(own - mean(own, axis=(0, 1))), axis=1) for own in sittings)
    spearman, rerun = _spearman(*means), _rerun(base, other, level)
    spearman = np.where((sds[0] > 1e-9) & (sds[1] < 1e-9), 0, spearman)  # no ranking is left
    pairs = (~np.isnan(means[0] + means[1])).sum(axis=0) / copies
    p = [shift["p"], _lower_p(spearman, rerun, pairs), against_zero(after - before, copies)["p"]]
    q, q_ranks, q_spread = q_values(np.ravel(p)).reshape(3, -1)

    columns: dict[str, Any] = {
        "condition": other.condition.name,
        "reference": base.condition.name,
        "scale": names,
        "personas": len(here),
        **shift,
        "q": q,
        "score_sd": sds[0],
        "repeat_sd": noise,
        "shift_in_sds": ratio(shift["shift"], noise),
        "spearman": spearman,
        "spearman_of_a_rerun": rerun,
        "q_ranks": q_ranks,
        "sd_ratio": ratio(sds[1], np.where(sds[0] > 1e-9, sds[0], 0)),
        "q_spread": q_spread,
        "from_acquiescence": from_acquiescence(other, names) - from_acquiescence(base, names),
        "differs_in": ", ".join(differences(base, other, with_profiles=True)),
        "same_profiles": all(kept_profiles(base, other)),
    }
    return pd.DataFrame(columns)


def _spearman(one: Floats, other: Floats) -> Floats:
    """Of each column. Rounding keeps equal means tied."""
    pairs = (pd.DataFrame({"one": a, "other": b}).round(9) for a, b in zip(one.T, other.T, strict=True))
    return np.array([pair.corr("spearman").to_numpy()[0, 1] for pair in pairs])


def _rerun(base: Responses, other: Responses, level: str | None) -> Floats:
    """How well the reference would agree with itself, if run again with the other's number of repeats.

    The other's own noise is no part of it: that is one of the changes to be found.
    """
    names, scores = traits(base, level)
    repeats = [_sittings_each(part) for part in (base, other)]
    if base.is_expected:
        return np.ones(len(names))
    if repeats[0] > 1:
        agreement = _spearman(mean(scores[:, ::2], axis=1), mean(scores[:, 1::2], axis=1))
        behind = max(1, repeats[0] / 2)
    else:  # alpha stands in for the agreement of two sittings
        covariance = pairwise_covariance(keyed(base.instrument, base.means))[0]
        key = base.instrument.key()
        agreement, behind = np.array([alpha(covariance[np.ix_(key[n], key[n])]) for n in names]), 1
    agreement = np.maximum(agreement, 0)
    stepped = [count * agreement / (behind + (count - behind) * agreement) for count in repeats]
    return np.asarray(np.sqrt(stepped[0] * stepped[1]))


def _sittings_each(part: Responses) -> float:
    return 1 if has_copied_repeats(part) else float(mean((part.missing == 0).any(axis=2).sum(axis=1)))


def _lower_p(spearman: Floats, rerun: Floats, pairs: Any) -> Floats:
    """One-sided, that the rankings agree less than a rerun's. Both figures are estimates."""
    observed, expected = (np.arctanh(np.clip(r, -_HIGHEST_R, _HIGHEST_R)) for r in (spearman, rerun))
    return np.asarray(ndtr((observed - expected) / np.sqrt(ratio(2 * _RANK_VARIANCE, pairs - 3))))
