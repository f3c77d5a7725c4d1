"""Measurement invariance: whether items measure their factors alike in every group, and which do not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from agentsim.errors import InputError, check_known
from agentsim.stats.columns import numeric_columns
from agentsim.stats.factor_model import Cfa, FactorModel
from agentsim.stats.fit_indices import Indices
from agentsim.stats.group_model import GroupFit, GroupModel
from agentsim.stats.group_solver import Parameter, Shared
from agentsim.stats.inference import Floats, ratio
from agentsim.stats.matrices import one_thread
from agentsim.stats.observed import Missing, Observed

MOST_GROUPS = 12
# These are our judgement: the chance of naming any item by chance, and the least gap that matters, in SDs.
ITEM_ALPHA, LEAST_GAP = 0.01, 0.2
# With fewer shared items, nothing would say which of them is the odd one.
_FEWEST_ANCHORS = 2


@dataclass(frozen=True, repr=False)
class Invariance:
    """`steps` has the configural, metric and scalar models, with NaN for one that gave no fit.

    `groups` has each group's own fit. `items` has the gap between groups in each item's loading and
    intercept, and says whether it `breaks` invariance. `partial` is the scalar model with those items let go.
    `means` has each factor's mean in that model, less the first group's, in pooled SDs of the factor.
    If that model gave no fit, both are blank, and `items` may be incomplete.
    """

    groups: dict[str, Cfa]
    steps: pd.DataFrame
    items: pd.DataFrame = field(default_factory=pd.DataFrame)
    partial: Indices | None = None
    means: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        fits = ", ".join(f"{row.step} {row.cfi:.3f}" for row in self.steps.itertuples())
        return f"<Invariance over {len(self.groups)} groups, with CFI {fits}>"


def invariance(
    table: pd.DataFrame,
    factors: Mapping[str, Sequence[str]],
    by: str,
    common_factor: bool = False,
    reverse: Collection[str] | None = None,
    missing: Missing = "fiml",
) -> Invariance:
    """Fit the model with no constraint, with equal loadings, and with equal intercepts too, as lavaan would.

    The column `by` names each row's group, and a row with none is left out. The rest is as for `cfa`.
    """
    model = FactorModel(factors, common_factor, reverse=reverse, missing=missing)
    check_known("column", [by], table.columns)
    values, (numbers, names) = numeric_columns(table, model.items), pd.factorize(table[by])
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(f"{by!r} must make from 2 to {MOST_GROUPS} groups, not {len(names):,}")
    return invariance_of(model, {str(name): values[numbers == number] for number, name in enumerate(names)})


def invariance_of(
    model: FactorModel, groups: Mapping[str, Floats], hopeless: Collection[str] = ()
) -> Invariance:
    """Each group's columns are the model's items. A group named in `hopeless` gets one short try at a fit."""
    with one_thread():
        observed, fits, solutions = [], {}, []
        for name, values in groups.items():
            try:
                observed.append(Observed(values, model.items, model.missing))
                fits[name], solution = model.fit_to(observed[-1], name not in hopeless)
            except InputError as error:
                raise InputError(f"in the group {name}, {error}") from None
            solutions += [solution] if solution else []

        together, everything = GroupModel(model, observed), np.ones(len(model.items), bool)
        metric, scalar = Shared(everything), Shared(everything, everything)
        size = together.n / len(groups)
        steps = {
            name: Indices(together.df(shared), size)
            for name, shared in (("configural", None), ("metric", metric), ("scalar", scalar))
        }
        if len(solutions) < len(groups):
            return Invariance(fits, _table(steps))
        steps["configural"] = _apart(together, list(fits.values()))
        if hopeless or not (metric_fit := together.first_fit(metric, solutions)):
            return Invariance(fits, _table(steps))
        steps["metric"] = metric_fit.indices
        if scalar_fit := together.refit(scalar, metric_fit):
            steps["scalar"] = scalar_fit.indices
        return Invariance(fits, _table(steps), *_search(together, list(groups), metric_fit, scalar_fit))


def _apart(together: GroupModel, fits: list[Cfa]) -> Indices:
    srmr, size = 0.0, len(together.model.items)
    for weight, group, fit in zip(together.weights, together.groups, fits, strict=True):
        # In several groups lavaan counts the means, which a group with no gaps fits exactly.
        moments = size * (size + 1) / 2
        srmr += weight * fit.srmr * (1 if group.has_gaps else np.sqrt(moments / (moments + size)))
    return Indices.of(together.groups, sum(fit.chi2 for fit in fits), srmr, together.df())


def _table(steps: dict[str, Indices]) -> pd.DataFrame:
    names = ("chi2", "df", "cfi", "rmsea", "srmr")
    table = pd.DataFrame(
        [{"step": step} | {n: getattr(own, n) for n in names} for step, own in steps.items()]
    )
    added, held = table.chi2.diff(), table.df.diff()
    return table.assign(
        delta_chi2=added,
        delta_df=held,
        p=chdtrc(held.where(held > 0), added.clip(0)),
        delta_cfi=table.cfi.diff(),
    )


class _Tests(NamedTuple):
    """Of one kind of parameter. An item `is_doubtful` if it and its factor's one other anchor disagree.

    The search `is_finished` unless a model with some items let go gave no fit.
    """

    chi2: Floats
    values: Floats
    is_odd: NDArray[np.bool_]
    is_doubtful: NDArray[np.bool_]
    is_finished: bool


def _search(
    together: GroupModel, names: list[str], metric: GroupFit, scalar: GroupFit | None
) -> tuple[pd.DataFrame, Indices | None, pd.DataFrame]:
    """Loadings come first. An item whose loading differs has no one intercept, so that is let go with it."""
    last, loadings = _let_go(together, metric, "loading")
    tables = [_items(together, names, last, "loading", loadings)]
    if not loadings.is_finished:
        scalar = None
    elif not last.shared.loadings.all():
        scalar = together.refit(Shared(last.shared.loadings, last.shared.loadings), last)
    if scalar is None:
        return tables[0], None, pd.DataFrame()
    last, intercepts = _let_go(together, scalar, "intercept")
    items = pd.concat([*tables, _items(together, names, last, "intercept", intercepts)], ignore_index=True)
    if not intercepts.is_finished:
        return items, None, pd.DataFrame()
    return items, last.indices, _means(together, names, last, items)


def _let_go(together: GroupModel, fit: GroupFit, parameter: Parameter) -> tuple[GroupFit, _Tests]:
    """One odd item makes its factor's others look odd, so each round frees only the worst of each factor."""
    factor_of, size = together.model.factor_of, len(together.model.items)
    chi2, values = np.full(size, np.nan), np.full((len(together.groups), size), np.nan)
    is_freed, is_doubtful = np.zeros(size, bool), np.zeros(size, bool)
    is_finished = False
    while released := together.releases(fit, parameter):
        is_anchor = fit.shared.anchors
        anchors = np.bincount(factor_of, is_anchor)[factor_of]
        is_tested = is_anchor & (anchors >= _FEWEST_ANCHORS)
        chi2[is_tested], values[:, is_tested] = released[0][is_tested], released[1][:, is_tested]
        is_suspect = is_tested & (_p(together, chi2) <= ITEM_ALPHA)
        is_suspect &= _gaps(together, fit, parameter, values) >= LEAST_GAP
        is_pair = is_tested & (anchors == _FEWEST_ANCHORS)
        is_doubtful = is_pair & np.isin(factor_of, factor_of[is_suspect])

        worst = pd.Series(chi2)[is_suspect & ~is_pair].groupby(factor_of[is_suspect & ~is_pair]).idxmax()
        if worst.empty:
            is_finished = True
            break
        is_worst = np.isin(np.arange(size), worst)
        is_freed |= is_worst
        if (freer := together.refit(fit.shared.without(parameter, is_worst), fit)) is None:
            break
        fit = freer
        values[:, is_freed] = fit.joint.values(parameter)[:, is_freed]
    # An item that was freed early may prove slight, once worse ones are out of the way.
    is_odd = is_freed & (_gaps(together, fit, parameter, values) >= LEAST_GAP)
    return fit, _Tests(chi2, values, is_odd, is_doubtful, is_finished)


def _p(together: GroupModel, chi2: Floats) -> Floats:
    """With Bonferroni's correction for every loading and intercept."""
    return np.asarray(np.minimum(1, 2 * len(chi2) * chdtrc(len(together.groups) - 1, np.maximum(chi2, 0))))


def _factor_sds(fit: GroupFit) -> Floats:
    variances = np.mean([own.phi.diagonal() for own in fit.joint.solutions], axis=0)
    return np.asarray(np.sqrt(np.maximum(variances, 0)))


def _gaps(together: GroupModel, fit: GroupFit, parameter: Parameter, values: Floats) -> Floats:
    """From the lowest group to the highest, in SDs of the item; for a loading, at one SD of the factor."""
    gaps = np.asarray(np.ptp(values, axis=0))
    return gaps * _factor_sds(fit)[together.model.factor_of] if parameter == "loading" else gaps


def _items(
    together: GroupModel, names: list[str], fit: GroupFit, parameter: Parameter, tests: _Tests
) -> pd.DataFrame:
    model, values = together.model, tests.values
    if parameter == "loading":  # the higher loading is the one that lies further along the item's key
        values = values * model.directions(together.weights @ fit.joint.values("loading"))
    gaps = _gaps(together, fit, parameter, values)
    table = pd.DataFrame(
        {
            "item": model.items,
            "factor": np.array(model.factors)[model.factor_of],
            "parameter": parameter,
            "gap": gaps,
            "points": gaps * together.sds,
            "highest": np.array(names)[values.argmax(axis=0)],
            "lowest": np.array(names)[values.argmin(axis=0)],
            "chi2": tests.chi2,
            "p": _p(together, tests.chi2),
            "breaks": tests.is_odd | tests.is_doubtful,
            "one_of_a_pair": tests.is_doubtful,
        }
    )
    return table[table.chi2.notna()]


def _means(together: GroupModel, names: list[str], fit: GroupFit, items: pd.DataFrame) -> pd.DataFrame:
    """Blank for a factor with no two items that agree, since nothing then fixes its origin."""
    model, means = together.model, fit.joint.factor_means
    signs = model.signs(together.weights @ fit.joint.values("loading"))
    anchors = np.bincount(model.factor_of, fit.shared.anchors).astype(int)
    anchors[np.isin(model.factors, items.factor[items.one_of_a_pair])] = 0
    differences = np.where(anchors > 0, ratio((means - means[0]) * signs, _factor_sds(fit)), np.nan)
    about = {"factor": model.factors, "items": np.bincount(model.factor_of), "anchors": anchors}
    tables = [
        pd.DataFrame(about | {"group": name, "reference": names[0], "difference": own})
        for name, own in zip(names[1:], differences[1:], strict=True)
    ]
    return pd.concat(tables, ignore_index=True)
