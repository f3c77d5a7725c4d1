"""An instrument's own factor model."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import Cfa, FactorModel, Likelihood
from agentsim.stats.inference import Floats
from agentsim.stats.observed import Missing, spans, usable_rows
from agentsim.stats.reliability import pairwise_covariance

GOOD_CFI, GOOD_RMSEA, GOOD_SRMR = 0.9, 0.06, 0.08  # conventions
WEAK_LOADING = 0.35  # our judgement


class Planned(NamedTuple):
    """A model, the places of its items in the instrument, their mean answers, and remarks on them.

    `check` is the same model without its common factor, to be tried only if it fails.
    """

    model: FactorModel
    check: FactorModel | None
    places: list[int]
    values: Floats
    remarks: list[str]


def side_name(part: Responses) -> str:
    """Beside "people". Imported answers may be people's too, and so are not called personas."""
    return "personas" if part.simulated else "this run"


def factor_places(part: Responses, level: str | None) -> dict[str, list[int]]:
    """The places of each factor's items. The factors are the finest scales, or those of a level."""
    items, key = part.instrument.items, part.instrument.key()
    if not key:
        raise NotApplicable("an instrument with scales")
    if level:
        return {name: key[name] for name in traits(part, level)[0]}
    return {name: own for name in key if (own := [p for p in key[name] if items[p].scale == name])}


def instrument_model(
    part: Responses,
    level: str | None,
    common_factor: bool | None,
    likelihood: Likelihood = "normal",
    missing: Missing = "fiml",
    groups: Mapping[str, Floats] | None = None,
) -> Planned:
    """Centred instruments have a response-style factor by default.

    With `groups`, each of which has a column for every item, the model has the items that suit them all.
    """
    items, places = part.instrument.items, factor_places(part, level)
    scored = np.array([place for own in places.values() for place in own])
    is_usable, remarks = np.ones(len(items), bool), []
    for name, means in (groups or {"": part.means}).items():
        where = f" in the group {name}" if groups else ""
        for reason, is_unusable in _unusable(means[:, scored], missing, where).items():
            if left_out := [items[place].id for place in scored[is_unusable]]:
                remarks.append(f"Left out, since {reason}: {listing(left_out, 10)}.")
                is_usable[scored[is_unusable]] = False
    places = {name: [place for place in own if is_usable[place]] for name, own in places.items()}
    factors = {name: [items[place].id for place in own] for name, own in places.items() if own}
    if not factors:
        whose = "the members of each group" if groups else "personas"
        raise NotApplicable(f"answers that differ between {whose}; every item is constant")
    if max(map(len, factors.values())) < 2:
        raise NotApplicable("a scale with two or more items that vary, since one item is no factor")
    reverse = [item.id for item in items if item.reverse]
    model_with = partial(FactorModel, factors, likelihood=likelihood, reverse=reverse, missing=missing)
    try:
        model = model_with(part.instrument.centre if common_factor is None else common_factor)
        check = model_with(False) if common_factor is None and model.common_factor else None
    except InputError as error:
        raise NotApplicable(f"another model, or other data: {error}") from None
    used = [place for own in places.values() for place in own]
    return Planned(model, check, used, part.means[:, used], remarks)


def _unusable(values: Floats, missing: Missing, where: str) -> dict[str, NDArray[np.bool_]]:
    """The items that cannot be in a model, by their reason."""
    values, size = values[usable_rows(values, missing)], values.shape[1]
    if len(values) <= size:
        whom = "respondents" if where else "personas"
        if missing == "listwise":
            whom += " with every answer"
        raise NotApplicable(f"more {whom}{where} ({len(values):,}) than items ({size})")
    # One item that a model nearly always refuses should not cost the whole analysis.
    counts = (~np.isnan(values)).sum(axis=0)
    is_scarce = (counts <= size) & (counts < len(values) / 2)
    return {
        f"too few{where} answered them": is_scarce,
        f"they are constant{where} (everyone gave the same answer)": ~is_scarce & (spans(values) < 1e-12),
    }


def is_hopeless(model: FactorModel, values: Floats) -> bool:
    """Whether the items of each factor correlate no more than chance allows.

    The sum of their squared correlations, each times its number of rows, is then about chi-squared.
    """
    values, squares = values[usable_rows(values, model.missing)], []
    for factor in range(len(model.factors)):
        own = values[:, model.factor_of == factor]
        is_given = (~np.isnan(own)).astype(float)
        weighted = (is_given.T @ is_given - 1) * pairwise_covariance(own)[1] ** 2
        squares.append(weighted[np.triu_indices(len(weighted), 1)])
    known = np.concatenate(squares)
    known = known[~np.isnan(known)]
    return bool(chdtrc(len(known), known.sum()) > ALPHA)


def median_loading(fit: Cfa) -> float:
    """Of their sizes. It is NaN if most could not be estimated."""
    sizes = np.abs([value for own in fit.loadings.values() for value in own.values()])
    known = sizes[~np.isnan(sizes)]
    return float(np.median(known)) if len(known) >= max(1, len(sizes) / 2) else np.nan


def gap_remarks(values: Floats, missing: Missing) -> list[str]:
    """What became of the respondents who lack answers to some of the model's items."""
    is_used = usable_rows(values, missing)
    remarks = []
    if left_out := int((~is_used).sum()):
        lacking = "missing answers" if missing == "listwise" else "no answer to the model's items"
        remarks.append(f"{left_out:,} respondents with {lacking} are left out.")
    if (is_gap := np.isnan(values[is_used])).any():
        shown = f"{is_gap.mean():.1%}" if is_gap.mean() >= 0.001 else "under 0.1%"
        remarks.append(
            f"{is_gap.any(axis=1).sum():,} of {len(is_gap):,} respondents have gaps, in all {shown} of the "
            "answers. They are kept, by full-information maximum likelihood (FIML). That supposes that, "
            "given a respondent's other answers, a gap says nothing of the answer that is missing."
        )
    return remarks


def sparse_remarks(fits: Collection[Cfa]) -> list[str]:
    """What very many gaps did to these fits."""
    remarks = []
    if pairs := sum(fit.unpaired for fit in fits):
        remarks.append(
            f"Pairs of items that nobody answered both of: {pairs:,}. Each costs a degree of freedom, since "
            "the model cannot miss a covariance that was never seen. lavaan counts them as if seen."
        )
    if any(fit.is_rough for fit in fits):
        remarks.append(
            "The gaps are so many that the items' free covariances, from which misfit is measured, did not "
            "quite settle. So the fit indices are approximate, and may flatter the model. The loadings are "
            "not affected."
        )
    return remarks
