"""Effects of randomised attributes (Hainmueller, Hopkins and Yamamoto, 2014, doi:10.1093/pan/mpt024).

Each function takes a table with a row for each profile shown, and names of its columns. Errors are clustered
by `cluster`, with Stata's correction for small samples; with None, each row is its own cluster. Rows that
lack the outcome or a level are left out. The reference is a categorical's first category that occurs, or
else the first level in sorted order. What the data cannot determine is NaN, but for `amce`, which refuses.
"""

import warnings
from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from agentsim.errors import InputError, check_known, listing
from agentsim.stats.cell_model import ESTIMATES, CellModel, Observations, Term

_EFFECT = ["factor", "level", "reference"]
_OTHER = ["other_factor", "other_level", "other_reference"]


def amce(
    table: pd.DataFrame,
    outcome: str,
    attributes: Sequence[str],
    cluster: str | None,
    weights: str | None = None,
    *,
    constraints: Sequence[Sequence[str]] = (),
) -> pd.DataFrame:
    """Average marginal component effects: `factor, level, reference, estimate, se`.

    By default, from one additive least-squares fit. `constraints` lists attributes that had forbidden
    combinations, as in `[("education", "job")]`. A level is then compared with its reference only beside
    those levels of the others with which both occur, and the differences are averaged with equal weight.
    """
    effects = main_effects(table, outcome, attributes, cluster, weights, constraints=constraints)
    if len(unknowable := effects[effects.estimate.isna()]):
        raise InputError(
            f"the effects of {listing(dict.fromkeys(unknowable.factor))} cannot be told from those of other "
            "attributes, since their levels go together; drop one, or join them into one attribute"
        )
    blanks = table[pd.unique(effects.factor)].isna()
    if blanks.any(axis=None):
        warnings.warn(
            f"{blanks.any(axis=1).sum():,} rows have no level of {listing(blanks.columns[blanks.any()])} "
            'and are left out. If a level is called "None" or "NA", read with keep_default_na=False.',
            stacklevel=2,
        )
    return effects[[*_EFFECT, "estimate", "se"]]


def main_effects(
    table: pd.DataFrame,
    outcome: str,
    attributes: Sequence[str],
    cluster: str | None,
    weights: str | None = None,
    *,
    constraints: Sequence[Sequence[str]] = (),
) -> pd.DataFrame:
    """The table of `amce`, with what `CellModel.contrast` gives: a 95% interval, `p` and more."""
    data = Observations.of(table, outcome, attributes, cluster, weights)
    terms = _terms(list(data.levels), constraints)
    model, rows = CellModel(data, terms), []
    for name, levels in data.levels.items():
        term = next(term for term in terms if name in term)
        place, cells = term.index(name), set(model.cells(term))
        for level in range(1, len(levels)):
            references = {
                cell: (*cell[:place], 0, *cell[place + 1 :]) for cell in cells if cell[place] == level
            }
            matched = [cell for cell, reference in references.items() if reference in cells]
            sides = [(1, matched), (-1, [references[cell] for cell in matched])]
            rows.append(_named(data, name, level, _EFFECT) | model.contrast(term, sides))
    return pd.DataFrame(rows, columns=[*_EFFECT, *ESTIMATES, "influence"])


def marginal_means(
    table: pd.DataFrame,
    outcome: str,
    attributes: Sequence[str],
    cluster: str | None,
    weights: str | None = None,
) -> pd.DataFrame:
    """The mean outcome at each level: `factor, level, estimate, se, low, high, df, clusters`.

    They need no reference, so subgroups can be compared by them (Leeper, Hobolt and Tilley, 2020).
    """
    data, rows = Observations.of(table, outcome, attributes, cluster, weights), []
    for name, levels in data.levels.items():
        model = CellModel(data, [(name,)])
        for place, level in enumerate(levels):
            rows.append({"factor": name, "level": level} | model.contrast((name,), [(1, [(place,)])]))
    return pd.DataFrame(rows).drop(columns=["p", "influence"])


def interactions(
    table: pd.DataFrame,
    outcome: str,
    attributes: Sequence[str],
    cluster: str | None,
    weights: str | None = None,
    *,
    pairs: Sequence[Sequence[str]] | None = None,
) -> pd.DataFrame:
    """How much larger a level's effect is beside `other_level` than beside `other_reference`.

    The columns are those of `main_effects`, and `other_factor`. Each of `pairs` (by default, all) has its
    own fit, to which the remaining attributes add. A difference that needs an absent combination has no row.
    """
    data, rows = Observations.of(table, outcome, attributes, cluster, weights), []
    for pair in combinations(data.levels, 2) if pairs is None else pairs:
        check_known("attribute", pair, data.levels)
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"an interaction is of two attributes, not of {listing(pair)}")
        term = tuple(pair)
        model = CellModel(data, [term, *((name,) for name in data.levels if name not in term)])
        cells = model.cells(term)
        for level, other in cells:
            corners = {(level, other): 1, (0, other): -1, (level, 0): -1, (0, 0): 1}
            if level and other and corners.keys() <= set(cells):
                names = _named(data, term[0], level, _EFFECT) | _named(data, term[1], other, _OTHER)
                rows.append(names | model.contrast(term, [(sign, [cell]) for cell, sign in corners.items()]))
    return pd.DataFrame(rows, columns=[*_EFFECT, *_OTHER, *ESTIMATES])


def _named(data: Observations, name: str, level: int, columns: list[str]) -> dict[str, object]:
    return dict(zip(columns, (name, data.levels[name][level], data.levels[name][0]), strict=True))


def _terms(attributes: list[str], constraints: Sequence[Sequence[str]]) -> list[Term]:
    """Each attribute alone, but for those that constraints tie together, directly or through another."""
    terms: list[Term] = [(name,) for name in attributes]
    for tied in constraints:
        if isinstance(tied, str):
            raise InputError('constraints is a list of groups of attributes, as in [("education", "job")]')
        check_known("attribute in constraints", tied, attributes)
        joined = tuple(name for term in terms if not set(term).isdisjoint(tied) for name in term)
        terms = [term for term in terms if set(term).isdisjoint(tied)] + ([joined] if joined else [])
    return terms
