"""Position bias: whether an option is chosen for its place in the list."""

from itertools import permutations

import numpy as np
import pandas as pd

from agentsim.analysis.measures.independence import cautious_design_effect
from agentsim.analysis.measures.pairing import differences, option_order, shared_rows
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, against_zero, mean, q_values, ratio


def positions_of(parts: list[Responses]) -> dict[str, pd.DataFrame]:
    """A table for each shuffled condition, and for each reversed one whose fixed twin is there.

    Answering by meaning spreads shuffled places evenly, and two mirrored orders symmetrically.
    """
    parts = [part.sittings for part in parts if part.instrument.labels]
    tables = {}
    for part in parts:
        if option_order(part) == "shuffled":
            shares = _shares(part)
            tables[part.condition.name] = _table(part, shares, np.full_like(shares, 1 / shares.shape[1]))
    for one, other in permutations(parts, 2):
        is_mirror = (option_order(one), option_order(other)) == ("fixed", "reversed")
        if is_mirror and differences(one, other, with_profiles=True) == ["asking.option_order"]:
            here, there = shared_rows(one, other)
            shares = (_shares(one)[here] + _shares(other)[there]) / 2
            table = _table(other, shares, (shares + shares[:, ::-1]) / 2, cautious_design_effect(other))
            tables[other.condition.name] = table.assign(mirror_of=one.condition.name)
    return tables


def _shares(part: Responses) -> Floats:
    """Each persona's share of answers at each place in the list, on the instrument's own options."""
    usual = [place for place, item in enumerate(part.instrument.items) if not item.labels]
    chosen = part.shown_places()[..., usual]
    counts = np.stack(
        [(chosen == place).sum(axis=(1, 2)) for place in range(1, len(part.instrument.labels) + 1)], axis=1
    )
    return np.asarray(ratio(counts, counts.sum(axis=1, keepdims=True)))


def _table(part: Responses, shares: Floats, expected: Floats, design_effect: float = 1) -> pd.DataFrame:
    """Each persona has its own shuffles, so only mirrored orders need a `design_effect`."""
    places = np.arange(1, shares.shape[1] + 1)
    excess = against_zero(shares - expected, design_effect)
    pull = against_zero((shares - expected) @ places, design_effect)
    return pd.DataFrame(
        {
            "condition": part.condition.name,
            "position": places,
            "share": mean(shares, axis=0),
            "by_meaning": mean(expected, axis=0),
            "excess": excess.pop("shift"),
            **excess,
            "q": q_values(excess["p"]),
            "pull": pull["shift"],
            "pull_low": pull["low"],
            "pull_high": pull["high"],
        }
    )
