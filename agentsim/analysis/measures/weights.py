"""Survey weights, from an attribute of the respondents."""

import math
from collections.abc import Mapping

import numpy as np

from agentsim.analysis.measures.groups import has_attribute, require_attribute
from agentsim.errors import InputError, listing
from agentsim.model.persona import Persona
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, effective_size, mean
from agentsim.util.tables import column_name


def weights_of(part: Responses, name: str | None) -> Floats:
    """Each respondent's weight as it was given, or ones if `name` is None. A weight may be 0."""
    if name is None:
        return np.ones(len(part.personas))
    require_attribute(part, name, "for the weights")
    key = column_name(name)
    if lacking := [persona.id for persona in part.personas if key not in persona.attributes]:
        raise InputError(
            f"the weight {name!r} is blank for {listing(lacking)}; give each a weight, or 0 to leave them out"
        )
    weights = np.array([_weight(persona, key) for persona in part.personas])
    if not weights.any():
        raise InputError(f"the weight {name!r} is 0 for everyone; name another attribute")
    return weights


def require_weight_in_either(name: str | None, one: Responses, other: Responses) -> None:
    """Of two samples, just one may need weights. An error lists the attributes of the first."""
    if name and not has_attribute(other, name):
        require_attribute(one, name, "for the weights")


def weights_if_any(part: Responses, name: str | None) -> Floats:
    """For one of two samples, of which only the other may need weights. They have a mean of 1."""
    weights = weights_of(part, name if name and has_attribute(part, name) else None)
    return np.asarray(weights / mean(weights))


def with_weight(part: Responses, name: str | None) -> Responses:
    """Without the respondents whose weight is 0."""
    return part.take(np.flatnonzero(weights_if_any(part, name)))


def weighting_remark(name: str | None, samples: Mapping[str, Responses]) -> list[str]:
    """Which of the named samples are weighted, and what that leaves of them."""
    if name is None:
        return []
    sentences = []
    for whose, part in samples.items():
        if has_attribute(part, name):
            worth = effective_size(weights_of(part, name))
            sentences.append(
                f"The {len(part.personas):,} {whose} are weighted by {name}, and count as {worth:,.0f}."
            )
        else:
            sentences.append(
                f"The {whose} have no {name}, so they must stand for the population as they are."
            )
    return [" ".join(sentences)]


def _weight(persona: Persona, key: str) -> float:
    given = persona.attributes[key]
    try:
        weight = float(str(given))
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise InputError(f"the weight {key!r} of {persona.id} is {given!r}, which is no number; correct it")
    if weight < 0:
        raise InputError(f"the weight {key!r} of {persona.id} is negative ({given}); make it 0 or more")
    return weight
