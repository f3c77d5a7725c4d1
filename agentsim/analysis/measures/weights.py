"""Survey weights, from an attribute of the respondents."""

import math

import numpy as np

from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing, unknown
from agentsim.model.persona import Persona
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.util.tables import column_name


def has_attribute(part: Responses, name: str) -> bool:
    key = column_name(name)
    return any(key in persona.attributes for persona in part.personas)


def weights_of(part: Responses, name: str | None) -> Floats:
    """Each respondent's weight as it was given, or ones if `name` is None. A weight may be 0."""
    if name is None:
        return np.ones(len(part.personas))
    if not has_attribute(part, name):  # other conditions of the run may have it
        known = dict.fromkeys(key for persona in part.personas for key in persona.attributes)
        hint = unknown("attribute", name, known) if known else "they have no attributes"
        raise NotApplicable(f"respondents with the weight {name!r} ({hint})")
    key = column_name(name)
    if lacking := [persona.id for persona in part.personas if key not in persona.attributes]:
        raise InputError(
            f"the weight {name!r} is blank for {listing(lacking)}; give each a weight, or 0 to leave them out"
        )
    weights = np.array([_weight(persona, key) for persona in part.personas])
    if not weights.any():
        raise InputError(f"the weight {name!r} is 0 for everyone; name another attribute")
    return weights


def _weight(persona: Persona, key: str) -> float:
    given = persona.attributes[key]
    try:
        weight = float(given)
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise InputError(f"the weight {key!r} of {persona.id} is {given!r}, which is no number; correct it")
    if weight < 0:
        raise InputError(f"the weight {key!r} of {persona.id} is negative ({given}); make it 0 or more")
    return weight
