"""An instrument's own factor model."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import FactorModel, Likelihood
from agentsim.stats.inference import Floats
from agentsim.stats.reliability import pairwise_covariance


class Planned(NamedTuple):
    """A model, its columns of mean answers, and remarks on both.

    `check` is the same model without its common factor, to be tried only if it fails. `is_hopeless` if
    the items of a factor correlate no more than chance allows.
    """

    model: FactorModel
    check: FactorModel | None
    values: Floats
    remarks: list[str]
    is_hopeless: bool


def instrument_model(
    part: Responses, level: str | None, common_factor: bool | None, likelihood: Likelihood
) -> Planned:
    """Of the finest scales, or of a level. Centred instruments have a response-style factor by default."""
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
    if max(map(len, factors.values())) < 2:
        raise NotApplicable("a scale with two or more items that vary, since one item is no factor")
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
        check = model_with(False) if common_factor is None and model.common_factor else None
    except InputError as error:
        raise NotApplicable(f"another model, or other data: {error}") from None
    return Planned(model, check, values, remarks, _are_unrelated(complete, list(places.values())))


def _are_unrelated(complete: Floats, factors: list[list[int]]) -> bool:
    """By the sum of squared correlations within factors, which is about chi-squared where there are none."""
    squares = np.concatenate(
        [
            pairwise_covariance(complete[:, own])[1][np.triu_indices(len(own), 1)] ** 2
            for own in factors
            if own[1:]
        ]
    )
    return bool(chdtrc(len(squares), (len(complete) - 1) * squares.sum()) > ALPHA)
