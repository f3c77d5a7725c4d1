"""Trait-by-age curves and their distance, as in "Scaling Law in LLM Simulated Personality"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from agentsim.errors import InputError
from agentsim.stats.columns import numeric_columns
from agentsim.stats.inference import Floats

PAPER_AGES = (20, 30, 40, 50, 60, 70)
_DEGREE = 3
_CLEAR_TREND = 1.5


@dataclass(frozen=True)
class CurveDistance:
    """Each trait's mean absolute gap at `ages`, and the Euclidean norm of those."""

    per_trait: dict[str, float]
    overall: float
    ages: list[float]


def cubic(ages: Floats, scores: Floats, at: ArrayLike) -> Floats:
    """Least-squares cubics of `scores` (people, traits) on age, evaluated `at` some ages."""
    centre, spread = ages.mean(), max(ages.std(), 1)
    design = np.vander((ages - centre) / spread, _DEGREE + 1)
    wanted = np.vander((np.asarray(at, dtype=float) - centre) / spread, _DEGREE + 1)
    return np.asarray(wanted @ np.linalg.lstsq(design.T @ design, design.T @ scores)[0])


def distance(curves: Floats, baseline: Floats) -> Floats:
    """From curves of (..., ages, traits): each trait's distance and then the overall one."""
    gaps = np.abs(curves - baseline).mean(axis=-2)
    return np.concatenate([gaps, np.linalg.norm(gaps, axis=-1, keepdims=True)], axis=-1)


def trend(scores: Floats, expected: Floats, errors: Floats) -> tuple[float, float, float]:
    """The slope of scores (personas, traits) on people's means at their ages, and its 95% interval.

    Each trait first loses its own height. `errors` holds draws of the sampling error in `expected`, which
    would flatten the slope. It is blank where people's own change with age is lost in that error.
    """
    y, x, errors = (own - own.mean(axis=-2, keepdims=True) for own in (scores, expected, errors))
    noise = np.mean(errors**2)
    signal = np.mean(x**2) - noise
    if signal <= max(_CLEAR_TREND * noise, 1e-12):
        return np.nan, np.nan, np.nan
    slope = np.mean(x * y) / signal
    leverage = (x**2).sum(axis=1) / (x**2).sum()
    # A few personas of unusual age carry the slope, so it has fewer degrees of freedom than personas.
    residuals = (x * (y - x * np.mean(x * y) / np.mean(x**2))).mean(axis=1) / np.maximum(1 - leverage, 0.1)
    of_people = (errors * (y - 2 * slope * x)).mean(axis=(1, 2)).var()
    error = np.sqrt((residuals**2).sum() / len(x) ** 2 + of_people) / signal
    margin = stdtrit(max(1 / (leverage**2).sum(), 2), 0.975) * error
    return float(slope), float(slope - margin), float(slope + margin)


def curve_distance(
    table: pd.DataFrame, baseline: pd.DataFrame, ages: Sequence[float] = PAPER_AGES
) -> CurveDistance:
    """The distance between cubics fitted to two tables, each with `age` and a column per trait.

    Rows may be people or points on a curve. Ages outside either table's range are left out.
    """
    traits = [str(name) for name in baseline.select_dtypes("number") if name != "age" and name in table]
    if not traits:
        raise InputError("the two tables share no trait; give them the same columns")
    columns = [numeric_columns(one, ["age", *traits]) for one in (table, baseline)]
    known = [
        [own[~np.isnan(own[:, [0, t]]).any(axis=1)][:, [0, t]] for t in range(1, len(traits) + 1)]
        for own in columns
    ]
    points = [one for side in known for one in side]
    if min(len(np.unique(one[:, 0])) for one in points) <= _DEGREE:
        raise InputError(f"a cubic needs scores at {_DEGREE + 1} or more different ages; add rows")
    covered = [age for age in ages if all(one[:, 0].min() <= age <= one[:, 0].max() for one in points)]
    if not covered:
        raise InputError(f"the tables do not both cover any of the ages {list(ages)}; widen them")
    ours, theirs = (np.column_stack([cubic(one[:, 0], one[:, 1], covered) for one in side]) for side in known)
    *gaps, overall = distance(ours, theirs).tolist()
    return CurveDistance(dict(zip(traits, gaps, strict=True)), overall, covered)
