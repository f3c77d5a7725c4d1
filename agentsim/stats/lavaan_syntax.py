"""Any model in lavaan's syntax, fitted by semopy and judged by the same indices as our own."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from agentsim.errors import InputError, unknown
from agentsim.stats.columns import numeric_columns
from agentsim.stats.factor_model import Cfa, Likelihood
from agentsim.stats.fiml import Moments, maximise
from agentsim.stats.fit_indices import Indices
from agentsim.stats.matrices import one_thread
from agentsim.stats.observed import Missing, Observed

_TERM = r"(?:(?:-?\d*\.?\d+|(?!NA\b)[A-Za-z]\w*) ?\* ?)?[A-Za-z_][\w.]*"
_STATEMENT = re.compile(rf"([A-Za-z_][\w.]*) ?(=~|~~|~) ?({_TERM}(?: ?\+ ?{_TERM})*)")
# semopy reports success wherever it stops, so the slope there is checked.
_STEEPEST = 5e-3


def _statements(syntax: str) -> list[re.Match[str]]:
    """Only what semopy reads as lavaan does. It would take `NA*` for a label, for instance."""
    text = re.sub(r"(?<=[+~])\s*\n|\n\s*(?=\+)", " ", re.sub(r"[#!].*", "", syntax))
    statements = []
    for line in filter(None, (" ".join(part.split()) for part in re.split(r"[\n;]", text))):
        if not (statement := _STATEMENT.fullmatch(line)):
            raise InputError(f"{line!r} is not supported; use =~, ~~ and ~, with numbers or labels before *")
        statements.append(statement)
    return statements


def _names(statement: re.Match[str]) -> list[str]:
    return [statement[1], *(term.split("*")[-1].strip() for term in statement[3].split("+"))]


def _predictors(statements: list[re.Match[str]]) -> list[str]:
    """The variables that only predict others. The model says nothing of their own covariances."""
    predicting: list[str] = []
    modelled: set[str] = set()
    for statement in statements:
        left, *right = _names(statement)
        modelled.add(left)
        if statement[2] == "~":
            predicting += right
        else:
            modelled.update(right)
    return [name for name in dict.fromkeys(predicting) if name not in modelled]


@contextmanager
def _quiet() -> Iterator[None]:
    """semopy writes to the root logger, and warns of what is reported here as a failed fit."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _at_zero(model: Any) -> Any:
    parameters = [parameter for parameter in model.parameters.values() if parameter.active]
    return (model.param_vals < 1e-8) & [parameter.bound[0] == 0 for parameter in parameters]


def _is_flat(model: Any) -> bool:
    slope = model.grad_mlw(model.param_vals)
    return bool(np.abs(np.where(_at_zero(model), np.minimum(slope, 0), slope)).max() < _STEEPEST)


def fit_syntax(
    table: pd.DataFrame, syntax: str, likelihood: Likelihood = "normal", missing: Missing = "fiml"
) -> tuple[Cfa, pd.DataFrame]:
    """The fit, and its parameters with their standardised values."""
    statements = _statements(syntax)
    latent = {statement[1] for statement in statements if statement[2] == "=~"}
    if not latent:
        raise InputError("the model has no factor; define one, as in 'warmth =~ i1 + i2 + i3'")
    for statement in statements:
        for name in _names(statement):
            if name not in latent and name not in table.columns:
                raise unknown("item in the model", name, map(str, table.columns))

    # semopy would fix these at their first values, and count them as degrees of freedom.
    predictors = _predictors(statements)
    freed = [f"{one} ~~ {other}" for one, other in combinations_with_replacement(predictors, 2)]

    with _quiet(), one_thread():
        import semopy

        model = semopy.Model("\n".join([*(statement[0] for statement in statements), *freed]))
        items = list(model.vars["observed"])
        observed = Observed(numeric_columns(table, items), items, missing)
        if observed.unpaired:
            one, other = np.argwhere(~observed.is_paired)[0]
            raise InputError(
                f"nobody answered both {items[one]} and {items[other]}; leave one out of the model"
            )

        def refit(expected: list[Moments], _: None) -> tuple[None, list[Moments]]:
            ((means, covariances),) = expected
            labelled = pd.DataFrame(covariances, index=items, columns=items)
            model.fit(cov=labelled, n_samples=observed.n, options={"ftol": 1e-12, "maxiter": 5000})
            return None, [Moments(means, model.calc_sigma()[0])]

        best = maximise([observed.answers], [observed.moments], refit, None)
        df, lost = int(semopy.stats.calc_dof(model)), int(likelihood == "wishart")
        if df < 0:
            raise InputError("the model has more parameters than the items can identify; simplify it")
        if best is None or not _is_flat(model):
            return Cfa(observed.n, Indices(df, observed.n - lost)), pd.DataFrame()
        estimates = model.inspect(std_est=True, information=None)

    names = {
        "lval": "left",
        "op": "operator",
        "rval": "right",
        "Estimate": "estimate",
        "Est. Std": "standardised",
    }
    improper = ("a variance is held at semopy's bound of 0",) if _at_zero(model).any() else ()
    means, covariances = best.implied[0].in_units(0, observed.sds)
    srmr = observed.srmr(covariances, means if observed.has_gaps else None)
    related = None
    if len(predictors) > 1:
        related = Observed(observed.values[:, [items.index(name) for name in predictors]], predictors)
    indices = Indices.of([observed], best.deviance - observed.deviance, srmr, df, lost, related)
    fit = Cfa(observed.n, indices, improper=improper, is_rough=observed.is_rough)
    return fit, estimates[list(names)].rename(columns=names)
