"""Any model in lavaan's syntax, fitted by semopy and judged by the same indices as our own."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from agentsim.errors import InputError, unknown
from agentsim.stats.factor_model import Cfa, Likelihood, correlations_of, numeric_columns, one_thread
from agentsim.stats.fit_indices import Indices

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


def fit_syntax(
    table: pd.DataFrame, syntax: str, likelihood: Likelihood = "normal"
) -> tuple[Cfa, pd.DataFrame]:
    """The fit, and its parameters with their standardised values."""
    statements = _statements(syntax)
    latent = {statement[1] for statement in statements if statement[2] == "=~"}
    if not latent:
        raise InputError("the model has no factor; define one, as in 'warmth =~ i1 + i2 + i3'")
    for statement in statements:
        for name in [statement[1], *(term.split("*")[-1].strip() for term in statement[3].split("+"))]:
            if name not in latent and name not in table.columns:
                raise unknown("item in the model", name, map(str, table.columns))

    with _quiet(), one_thread():
        import semopy

        model = semopy.Model("\n".join(statement[0] for statement in statements))
        items = list(model.vars["observed"])
        correlations, sds, n = correlations_of(numeric_columns(table, items), items)
        sample = correlations * np.outer(sds, sds)
        covariances = pd.DataFrame(sample, index=items, columns=items)
        model.fit(cov=covariances, n_samples=n, options={"ftol": 1e-12, "maxiter": 5000})
        df, size = int(semopy.stats.calc_dof(model)), n - (likelihood == "wishart")
        if df < 0:
            raise InputError("the model has more parameters than the items can identify; simplify it")

        implied = model.calc_sigma()[0]
        parameters = [parameter for parameter in model.parameters.values() if parameter.active]
        at_zero = (model.param_vals < 1e-8) & [parameter.bound[0] == 0 for parameter in parameters]
        slope = model.grad_mlw(model.param_vals)
        is_flat = np.abs(np.where(at_zero, np.minimum(slope, 0), slope)).max() < _STEEPEST
        if not is_flat or np.linalg.eigvalsh(implied)[0] <= 0:
            return Cfa(n, Indices(df, size)), pd.DataFrame()
        quotient = np.linalg.solve(implied, sample)
        discrepancy = quotient.trace() - np.linalg.slogdet(quotient)[1] - len(items)
        estimates = model.inspect(std_est=True, information=None)

    names = {
        "lval": "left",
        "op": "operator",
        "rval": "right",
        "Estimate": "estimate",
        "Est. Std": "standardised",
    }
    improper = ("a variance is held at semopy's bound of 0",) if at_zero.any() else ()
    fit = Cfa(n, Indices.of(sample, implied, discrepancy, df, size), improper=improper)
    return fit, estimates[list(names)].rename(columns=names)
