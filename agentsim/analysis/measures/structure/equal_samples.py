"""One model's fit to personas and to people, in samples of one size, since fit rises with size."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.structure.factors import instrument_model, median_loading, side_name
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.stats.factor_model import Cfa, FactorModel, Likelihood
from agentsim.stats.inference import Floats
from agentsim.stats.observed import Missing, usable_rows

# Fit indices of large samples vary little, and each fit costs more.
_MOST_SAMPLES, _FEWEST_SAMPLES, _ANSWERS_IN_ALL = 20, 3, 600_000
_SLOW_SAMPLES = 5  # for semopy, whose fits take hundreds of times as long


def own_model_beside_people(
    part: Responses, human: Path, level: str | None, model: FactorModel
) -> tuple[pd.DataFrame, list[str]]:
    """The table and its remarks, for `model` cut down to the items that both sides have."""
    both = beside_people(human, part)
    sides = {side_name(part): both.part.means, "people": both.people.means}
    shared = instrument_model(both.part, level, model.common_factor, model.likelihood, model.missing, sides)
    fit = partial(shared.model.fit, is_patient=False)
    sides = {name: own[:, shared.places] for name, own in sides.items()}
    table, remarks = _at_equal_size(fit, sides, model.missing, part.seed)
    if not both.remarks and (lost := [item for item in model.items if item not in shared.model.items]):
        remarks.append(f"The comparison with people leaves out {listing(lost)}, on which they hardly vary.")
    return table, [*both.remarks, *remarks]


def syntax_beside_people(
    part: Responses, human: Path, used: pd.DataFrame, syntax: str, likelihood: Likelihood, missing: Missing
) -> tuple[pd.DataFrame, list[str]]:
    """The same for a model in lavaan's syntax. `used` has the personas' answers to its items."""
    from agentsim.stats.lavaan_syntax import fit_syntax

    people = beside_people(human, part).people
    theirs = pd.DataFrame(people.means, columns=[item.id for item in people.instrument.items])
    if lacking := [item for item in used if item not in theirs]:
        raise NotApplicable(f"their answers to {listing(lacking)}")

    def fit(values: Floats) -> Cfa:
        return fit_syntax(pd.DataFrame(values, columns=used.columns), syntax, likelihood, missing)[0]

    sides = {side_name(part): used.to_numpy(), "people": theirs[used.columns].to_numpy()}
    return _at_equal_size(fit, sides, missing, part.seed, _SLOW_SAMPLES)


def _at_equal_size(
    fit: Callable[[Floats], Cfa],
    sides: dict[str, Floats],
    missing: Missing,
    seed: int,
    most_samples: int = _MOST_SAMPLES,
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each side. The smaller is fitted whole, and the larger in random samples of that size."""
    sides = {name: values[usable_rows(values, missing)] for name, values in sides.items()}
    n, rng = min(map(len, sides.values())), np.random.default_rng(seed)
    items = next(iter(sides.values())).shape[1]
    count = min(most_samples, max(_FEWEST_SAMPLES, _ANSWERS_IN_ALL // (n * items + 1)))

    def fits_of(values: Floats) -> list[Cfa | InputError]:
        fits: list[Cfa | InputError] = []
        for _ in range(count if len(values) > n else 1):
            fits.append(_tried(fit, values[np.sort(rng.permutation(len(values))[:n])]))
            if len(fits) > _FEWEST_SAMPLES and not _converged(fits):
                break  # a failed fit is slow
        return fits

    rows, remarks = [], []
    for name, values in sides.items():
        fits, gaps = fits_of(values), np.isnan(values).sum(axis=1)
        fullest = np.argsort(gaps, kind="stable")[: max(n, (gaps == 0).sum())]
        if len(_converged(fits)) <= len(fits) / 2 and len(fullest) < len(values):
            fits = fits_of(values[fullest])
            remarks.append(
                f"The figures for {name} are from the {len(fullest):,} with the fewest gaps, since most "
                "random samples gave no fit."
            )
        if not _converged(fits):
            reason = fits[0] if isinstance(fits[0], InputError) else "the model did not converge"
            raise NotApplicable(f"a fit to {n:,} of each side, and for {name} {reason}")
        about = {"respondents": name, "n": n, "items": items, "samples": len(fits)}
        rows.append(about | _summary(_converged(fits)))
    return pd.DataFrame(rows), remarks


def _tried(fit: Callable[[Floats], Cfa], values: Floats) -> Cfa | InputError:
    try:
        return fit(values)
    except InputError as error:  # an item may be constant in a sample
        return error


def _converged(fits: list[Cfa | InputError]) -> list[Cfa]:
    return [fit for fit in fits if isinstance(fit, Cfa) and fit.converged]


def _summary(fits: list[Cfa]) -> dict[str, float]:
    table = pd.DataFrame(
        [(fit.cfi, fit.rmsea, fit.srmr, median_loading(fit), bool(fit.improper)) for fit in fits],
        columns=["cfi", "rmsea", "srmr", "median_loading", "improper_share"],
    )
    means = {name: float(table[name].mean()) for name in table.columns}
    return {"fitted": len(fits), **means, "lowest_cfi": table.cfi.min(), "highest_cfi": table.cfi.max()}
