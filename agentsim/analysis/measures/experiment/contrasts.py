"""An outcome's effects, means and interactions, with intervals that hold in small and uniform samples too."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.experiment.trials import CLUSTER, VALUE, WEIGHT, Trials
from agentsim.stats import effects as kernels

FEWEST = 3  # respondents on each side of a contrast, for an interval
_ROWS_PER_COEFFICIENT = 3
_FEW_FACTORS = 3
_ROUNDING = 1e-9

Row = dict[str, Any]


def effects_of(trials: Trials) -> list[Row]:
    rows = []
    for table, own in _samples(trials):
        varying = _varying(table, trials.factors)
        fits = [varying] if _has_room(trials, table, varying) else [[name] for name in own]
        for fitted in fits:
            tied = [[name for name in names if name in fitted] for names in trials.constraints]
            found = kernels.main_effects(table, VALUE, fitted, CLUSTER, WEIGHT, constraints=tied)
            rows += [row for row in _finished(trials, found) if row["factor"] in own]
    return sorted(rows, key=lambda row: trials.factors.index(row["factor"]))


def means_of(trials: Trials) -> list[Row]:
    rows = []
    for table, own in _samples(trials):
        rows += _finished(trials, kernels.marginal_means(table, VALUE, own, CLUSTER, WEIGHT))
    return sorted(rows, key=lambda row: trials.factors.index(row["factor"]))


def interactions_of(trials: Trials, wanted: bool | Sequence[str] | None) -> list[Row]:
    """Of the factors that are `wanted`. By default, those of an outcome that has few."""
    answered, rows = trials.table.dropna(subset=VALUE), []
    for pair in _pairs(_varying(answered, trials.factors, may_be_blank=True), trials.moderators, wanted):
        table = answered.dropna(subset=list(pair))
        fitted = _varying(table, list(dict.fromkeys([*pair, *trials.factors])))
        if set(pair) <= set(fitted) and table[CLUSTER].nunique() > 1:
            if not _has_room(trials, table, fitted):
                fitted = list(pair)
            rows += _finished(
                trials, kernels.interactions(table, VALUE, fitted, CLUSTER, WEIGHT, pairs=[pair])
            )
    return rows


def _pairs(
    factors: list[str], moderators: list[str], wanted: bool | Sequence[str] | None
) -> list[tuple[str, str]]:
    own, moderated = list(combinations(factors, 2)), list(product(factors, moderators))
    if wanted is None:
        if len(factors) > _FEW_FACTORS:
            own = []
        if len(moderators) > _FEW_FACTORS:
            moderated = []
        return own + moderated
    if isinstance(wanted, bool):
        return own + moderated if wanted else []
    return [pair for pair in own + moderated if set(pair) <= set(wanted)]


def _varying(table: pd.DataFrame, factors: Sequence[str], may_be_blank: bool = False) -> list[str]:
    """The factors with two or more levels in the table. A blank has the code -1, and so sorts first."""
    places = {name: np.unique(table[name].array.codes) for name in factors}
    return [name for name, own in places.items() if (own >= 0).sum() > 1 and (may_be_blank or own[0] >= 0)]


def _samples(trials: Trials) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """The answers that have a level of a factor, with all the factors of which just those have one."""
    answered = trials.table.dropna(subset=VALUE)
    alike: dict[bytes, list[str]] = {}
    for name in _varying(answered, trials.factors, may_be_blank=True):
        alike.setdefault(answered[name].isna().to_numpy().tobytes(), []).append(name)
    for own in alike.values():
        if (table := answered.dropna(subset=own[0]))[CLUSTER].nunique() > 1:
            yield table, own


def _has_room(trials: Trials, table: pd.DataFrame, factors: list[str]) -> bool:
    """For one fit of them all. Factors are dealt independently, so each can also be fitted alone."""
    if trials.constraints:
        return True
    sizes = {name: table[name].nunique() - 1 for name in factors}
    between = sum(size for name, size in sizes.items() if name in trials.between)
    room = min(len(table) / (1 + sum(sizes.values())), table[CLUSTER].nunique() / (1 + between))
    return room >= _ROWS_PER_COEFFICIENT


def _finished(trials: Trials, found: pd.DataFrame) -> list[Row]:
    outcome = trials.outcome
    shared = {"outcome": outcome.name, "option": outcome.option or "", "sd": trials.sd}
    shared |= {"mirrors": outcome.mirrors, "is_conjoint": outcome.conjoint is not None}
    rows = [dict(zip(found.columns, values, strict=True)) for values in found.to_numpy(dtype=object)]
    return [shared | row | _widened(trials, row) for row in rows]


def _widened(trials: Trials, row: Row) -> Row:
    """The interval, with room for answers that the sample may have missed.

    If all of n answers agree, up to about 3/n of the population may still answer otherwise. A clustered
    error knows nothing of that, and would be 0.
    """
    n, df = row["clusters"], row["df"]
    estimate = 0.0 if abs(row["estimate"]) < _ROUNDING else row["estimate"]
    if np.isnan(df) or n < FEWEST or np.isinf(trials.step):
        return {"estimate": estimate, "n": n} | dict.fromkeys(["se", "low", "high", "p"], np.nan)
    margin = np.hypot(row["high"] - row["estimate"], trials.step * (1 - ALPHA ** (1 / n)))
    low, high = estimate - margin, estimate + margin
    if "reference" not in row:
        low, high = np.clip([low, high], *trials.outcome.bounds)
    p = 2 * stdtr(df, -abs(estimate) / margin * stdtrit(df, 1 - ALPHA / 2))
    return {"estimate": estimate, "low": low, "high": high, "p": p, "n": n}
