"""An instrument's own factor model."""

from functools import partial

import numpy as np

from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import FactorModel, Likelihood
from agentsim.stats.inference import Floats


def instrument_model(
    part: Responses, level: str | None, common_factor: bool | None, likelihood: Likelihood
) -> tuple[FactorModel, Floats, list[str]]:
    """The model of the finest scales or of a level, its columns of mean answers, and remarks on both.

    Instruments that are centred have a response-style factor by default, as Schwartz models it, unless
    only the model without it converges.
    """
    items, key = part.instrument.items, part.instrument.key()
    if not key:
        raise NotApplicable("an instrument with scales")
    if level:
        places = {name: key[name] for name in traits(part, level)[0]}
    else:
        places = {name: own for name in key if (own := [p for p in key[name] if items[p].scale == name])}
    scored = [place for own in places.values() for place in own]
    complete = part.means[~np.isnan(part.means[:, scored]).any(axis=1)]
    if len(complete) <= len(scored):
        raise NotApplicable(f"more personas with every answer ({len(complete):,}) than items ({len(scored)})")
    varies = np.ptp(complete, axis=0) > 1e-12
    constant = [items[place].id for place in scored if not varies[place]]
    places = {name: [place for place in own if varies[place]] for name, own in places.items()}
    factors = {name: [items[place].id for place in own] for name, own in places.items() if own}
    if not factors:
        raise NotApplicable("answers that differ between personas; every item is constant")
    remarks = []
    if constant:
        remarks.append(
            f"Left out, since they are constant (everyone gave the same answer): {listing(constant, 10)}."
        )
    values = part.means[:, [place for own in places.values() for place in own]]
    model_with = partial(
        FactorModel, factors, likelihood=likelihood, reverse=[item.id for item in items if item.reverse]
    )
    try:
        model = model_with(part.instrument.centre if common_factor is None else common_factor)
        is_default = common_factor is None and model.common_factor
        if is_default and not model.fit(values).converged and model_with(False).fit(values).converged:
            model = model_with(False)
            remarks.append(
                "The usual model for this instrument also has a common factor for response style. That did "
                "not converge, so this one lacks it, and its indices do not compare with published ones."
            )
    except InputError as error:
        raise NotApplicable(f"another model, or other data: {error}") from None
    return model, values, remarks
