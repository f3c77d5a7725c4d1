"""The tables of `pci`: the test of grounding, and PCI by item, persona, subgroup and attribute."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from agentsim.analysis.embedding import Embedder
from agentsim.analysis.measures.evidence import ALPHA
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.profiles.grounding import Grounding, densities, top
from agentsim.analysis.snapshot import Snapshot
from agentsim.errors import unknown
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, p_at_least, q_values, ratio
from agentsim.stats.moran import Deviations, Graph, Pci

_QUADRANTS = ("high-high", "low-low", "high-low", "low-high")
_SMALLEST_GROUP = 10


def grounding_table(result: Pci, test: Grounding, k: int, embedder: str) -> pd.DataFrame:
    row = {
        "personas": len(result.z),
        "k": k,
        "isolated": int(result.isolated.sum()),
        "tested": len(test.rows),
        "moran_i": test.moran_i,
        "null_mean": mean(test.null_i),
        "null_95": np.nanquantile(test.null_i, 0.95),
        "p": test.p,
        "embedder": embedder,
    }
    return pd.DataFrame([row])


def _item_tests(part: Responses, test: Grounding) -> dict[str, Any]:
    return {
        "item": [item.id for item in part.instrument.items],
        "scale": [item.scale for item in part.instrument.items],
        "moran_i": test.observed.global_i,
        "null_95": np.quantile(test.null.global_i, 0.95, axis=0),
        "p": test.item_p,
        "q": test.item_q,
        "grounded": test.item_q <= ALPHA,
    }


def items_table(part: Responses, result: Pci, test: Grounding) -> pd.DataFrame:
    quadrants = result.quadrants
    shares = {name.replace("-", "_"): (quadrants == name).mean(axis=0) for name in _QUADRANTS}
    return pd.DataFrame(_item_tests(part, test) | {"pci": mean(np.maximum(result.local, 0), axis=0)} | shares)


def personas_table(part: Responses, result: Pci, ranked: Any, kept: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "persona": [part.personas[row].id for row in ranked],
            "rank": np.arange(1, len(ranked) + 1),
            "pci": result.scores[ranked],
            "discordant_share": (result.local < 0).mean(axis=1)[ranked],
            "isolated": result.isolated[ranked],
            "selected": np.arange(len(ranked)) < kept,
        }
    )


def local_table(part: Responses, result: Pci) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([[p.id for p in part.personas], [i.id for i in part.instrument.items]])
    table = cells.to_frame(index=False, name=["persona", "item"])
    return table.assign(local_i=result.local.ravel(), quadrant=result.quadrants.ravel())


def sweep_table(
    deviations: Deviations, vectors: Floats, reference: Pci, k: int, kept: int, seed: int
) -> pd.DataFrame:
    rows = []
    for other in densities(len(vectors), k):
        scores = reference.scores if other == k else deviations.on(Graph(vectors, other)).scores
        overlap = np.isin(top(scores, kept, seed), top(reference.scores, kept, seed)).mean()
        spearman = pd.DataFrame({"own": scores, "reference": reference.scores}).corr("spearman").iloc[0, 1]
        rows.append({"k": other, "mean_pci": scores.mean(), "spearman": spearman, "cohort_overlap": overlap})
    return pd.DataFrame(rows)


def subgroups_table(part: Responses, test: Grounding, by: list[str] | None) -> pd.DataFrame:
    """A group's mean local I must differ both from its shuffles and, by a t-test, from 0.

    The shuffles alone would flag chance too often where the other personas are grounded.
    """
    signed = mean(test.observed.local, axis=1)
    rows = []
    for attribute, group, members in groups(
        [part.personas[row] for row in test.rows], by, _SMALLEST_GROUP, assigned=part.condition.assigned_names
    ):
        own, null = signed[members], test.null.signed[:, members].mean(axis=1)
        t = ratio(own.mean(), own.std(ddof=1) / np.sqrt(len(own)))
        sides = [
            np.maximum(p_at_least(side * own.mean(), side * null), stdtr(len(own) - 1, -side * t))
            for side in (1, -1)
        ]
        rows.append(
            (
                attribute,
                group,
                len(own),
                test.observed.scores[members].mean(),
                own.mean(),
                null.mean(),
                *sides,
            )
        )
    table = pd.DataFrame(
        rows, columns=["attribute", "group", "n", "pci", "local_i", "null_mean", "p", "p_below"]
    )
    below = q_values(table.pop("p_below")) <= ALPHA
    table["q"] = q_values(table["p"])
    return table.assign(
        verdict=np.where(table["q"] <= ALPHA, "grounded", np.where(below, "discordant", "weak"))
    )


def field_table(
    run: Snapshot, part: Responses, name: str, embedder: Embedder, k: int, permutations: int
) -> pd.DataFrame:
    """The tests of each item on a graph of one attribute alone."""
    rows = np.flatnonzero([name in persona.attributes for persona in part.personas])
    if len(rows) < 3:
        raise unknown("field", name, dict.fromkeys(key for p in part.personas for key in p.attributes))
    own = part.take(rows)
    values = pd.Series([persona.attributes[name] for persona in own.personas])
    if values.dtype.kind in "if":
        # On a quarter circle, the cosine falls as two ranks move apart.
        angles = values.rank(pct=True).to_numpy() * np.pi / 2
        vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    elif values.value_counts().median() >= 5:  # categories, which are either the same or not
        vectors = pd.get_dummies(values.astype(str)).to_numpy(dtype=float)
    else:
        vectors = run.embed(own.personas, embedder, name)
    test = Grounding.test(own, vectors, round(k * len(rows) / len(part.personas)), permutations)
    deviation = (test.observed.global_i - test.null.global_i.mean(axis=0)) / np.where(
        test.varies, test.null.global_i.std(axis=0) + 1e-12, np.nan
    )
    return pd.DataFrame({"field": name, **_item_tests(own, test), "z": deviation, "field_p": test.p})
