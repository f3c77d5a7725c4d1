"""Persona-Conditioned Informativeness."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import stdtr

from agentsim.analysis import Finding, Needs, Result, Snapshot, analysis, drawing
from agentsim.analysis.embedding import Embedder, embedder_name
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.profiles.explained import by_attributes, by_profiles
from agentsim.analysis.measures.profiles.grounding import (
    FEWEST_PROFILES,
    Grounding,
    densities,
    distinct_rows,
    embedded,
    top,
)
from agentsim.analysis.options import Groups, Neighbours, Permutations, ProfileEmbedder
from agentsim.errors import listing, unknown
from agentsim.results.frames import persona_table
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, p_at_least, q_values, ratio
from agentsim.stats.moran import Deviations, Graph, Pci
from agentsim.util.settings import Names
from agentsim.util.text import cell, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_QUADRANTS = ("high-high", "low-low", "high-low", "low-high")
_SMALLEST_GROUP = 10
_SLIGHT = 0.05  # of the variance; our judgement


@analysis(
    needs=Needs(personas=FEWEST_PROFILES, profiles=True),
    question="Do the profiles drive the answers?",
    basis="expected",
)
def pci(
    run: Snapshot,
    *,
    k: Neighbours = None,
    keep: Annotated[float, Field(gt=0, le=1, description="The share of personas in the cohort.")] = 0.1,
    embedder: ProfileEmbedder = "minilm",
    fields: Annotated[Names | None, Field(description="Attributes to test, each on its own graph.")] = None,
    by: Groups = None,
    permutations: Permutations = 999,
    sweep: Annotated[bool, Field(description="Also rank the personas at other values of k.")] = True,
) -> Result:
    """Whether similar personas answer alike, and which personas, items and groups carry that."""

    def one(part: Responses) -> Result:
        part, vectors = embedded(run, part, embedder)
        n, seed = len(part.personas), part.seed
        neighbours, deviations = k or n // 2, Deviations(part.means)
        result = deviations.on(Graph(vectors, neighbours))
        test = Grounding.test(part, vectors, neighbours, permutations)
        tested = part.take(test.rows)
        ranked = top(result.scores, n, seed)
        cohort = ranked[: max(1, round(keep * n))]

        tables = {
            "grounding": _grounding(result, test, neighbours, embedder_name(embedder)).assign(
                profiles=len(distinct_rows(part)), explained=by_profiles(tested, vectors[test.rows])
            ),
            "attributes": by_attributes(tested, by, permutations),
            "items": _items(part, result, test),
            "subgroups": _subgroups(part, test, by),
            "cohort": persona_table([part.personas[row] for row in cohort]),
            "personas": _personas(part, result, ranked, len(cohort)),
            "local": _local(part, result),
        }
        if sweep:
            tables["sweep"] = _sweep(deviations, vectors, result, neighbours, len(cohort), seed)
        figures = {
            "grounding": partial(_draw_grounding, test, result.scores, result.scores[cohort[-1]]),
            "items": partial(_draw_items, tables["items"]),
        }
        if fields:
            tables["fields"] = pd.concat(
                _field(run, part, name, embedder, neighbours, permutations) for name in fields
            )
            figures["fields"] = partial(_draw_fields, tables["fields"])
        return Result(_judge(tables), tables, figures)

    return run.each(one)


def _grounding(result: Pci, test: Grounding, k: int, embedder: str) -> pd.DataFrame:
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


def _items(part: Responses, result: Pci, test: Grounding) -> pd.DataFrame:
    quadrants = result.quadrants
    shares = {name.replace("-", "_"): (quadrants == name).mean(axis=0) for name in _QUADRANTS}
    return pd.DataFrame(_item_tests(part, test) | {"pci": mean(np.maximum(result.local, 0), axis=0)} | shares)


def _personas(part: Responses, result: Pci, ranked: Any, kept: int) -> pd.DataFrame:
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


def _local(part: Responses, result: Pci) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([[p.id for p in part.personas], [i.id for i in part.instrument.items]])
    table = cells.to_frame(index=False, name=["persona", "item"])
    return table.assign(local_i=result.local.ravel(), quadrant=result.quadrants.ravel())


def _sweep(
    deviations: Deviations, vectors: Floats, reference: Pci, k: int, kept: int, seed: int
) -> pd.DataFrame:
    rows = []
    for other in densities(len(vectors), k):
        scores = reference.scores if other == k else deviations.on(Graph(vectors, other)).scores
        overlap = np.isin(top(scores, kept, seed), top(reference.scores, kept, seed)).mean()
        spearman = pd.DataFrame({"own": scores, "reference": reference.scores}).corr("spearman").iloc[0, 1]
        rows.append({"k": other, "mean_pci": scores.mean(), "spearman": spearman, "cohort_overlap": overlap})
    return pd.DataFrame(rows)


def _subgroups(part: Responses, test: Grounding, by: list[str] | None) -> pd.DataFrame:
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


def _field(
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


def _verdict(row: Any, items: pd.DataFrame, attributes: pd.DataFrame) -> Finding:
    # Either test can pass a condition, so they share the 5%.
    level = ALPHA / 2 if len(attributes) else ALPHA
    telling = attributes[attributes.p <= level]
    evidence = (
        f"The profiles' embeddings predict {row.explained:.0%} of the variance between personas' scores. "
        f"Neighbours' agreement (mean Moran's I) is {row.moran_i:z.3f}, against {row.null_mean:z.3f} with "
        f"the profiles shuffled ({p_text(row.p)}), and shows on {items.grounded.sum()} of {len(items)} items."
    )
    if len(telling):
        shares = (f"{one.attribute} {one.explained:.0%}" for one in telling.itertuples())
        evidence += f" Beyond chance, single attributes explain: {listing(shares, 3)}."
    elif len(attributes):
        evidence += f" No attribute explains more than chance ({listing(attributes.attribute, 3)})."

    if row.p <= level and row.explained >= _SLIGHT:
        return Finding("pass", "Similar personas answer alike", evidence)
    if (telling.explained >= _SLIGHT).any():
        return Finding("pass", "Personas with the same attributes answer alike", evidence)
    if row.p <= level or len(telling):
        return Finding("unclear", "Similar personas answer alike, though only slightly", evidence)
    return Finding("fail", "There is no sign that similar personas answer alike", evidence)


def _judge(tables: dict[str, pd.DataFrame]) -> list[Finding | str]:
    row, items = tables["grounding"].iloc[0], tables["items"]
    is_grounded = row.p <= ALPHA
    findings: list[Finding | str] = [_verdict(row, items, tables["attributes"])]
    if row.profiles < row.personas:
        findings.append(
            f"The {row.personas:,} personas have {row.profiles:,} different profiles. The tests use one "
            "persona for each, since copies of a text may agree for no other reason."
        )
    if row.tested < row.profiles:
        findings.append(f"The tests use a random {row.tested:,} of the {row.profiles:,} profiles.")
    if row.isolated:
        findings.append(f"PCI is 0 for {counted(row.isolated, 'persona')} with no mutual neighbour.")
    weak = items[~items.grounded].sort_values("moran_i")["item"]
    if is_grounded and 0 < len(weak) < len(items):
        findings.append(
            f"Of the items that do not show it, check the weakest with people first: {', '.join(weak[:10])}."
        )
    if is_grounded and items.grounded.any():
        findings += _subgroup_remarks(tables["subgroups"])
    caveat = (
        "PCI also favours extreme responders"
        if is_grounded
        else "With no agreement, PCI merely finds extreme responders"
    )
    findings.append(f"The cohort of highest PCI holds {counted(len(tables['cohort']), 'persona')}. {caveat}.")
    if "fields" in tables:
        findings += _field_remarks(tables["fields"])
    return findings


def _subgroup_remarks(subgroups: pd.DataFrame) -> list[str]:
    remarks = []
    meanings = {
        "discordant": "answer against their neighbours",
        "weak": "show no clear agreement, which may be only for lack of personas",
    }
    for kind, meaning in meanings.items():
        own = subgroups[subgroups.verdict == kind].sort_values("local_i")
        if len(own):
            names = [f'{a} "{cell(g, 60)}"' for a, g in zip(own.attribute, own.group, strict=True)]
            remarks.append(
                f"{len(own)} of {len(subgroups)} subgroups {meaning}. The lowest: {'; '.join(names[:3])}."
            )
    return remarks


def _field_remarks(fields: pd.DataFrame) -> list[str]:
    remarks = []
    for name, own in fields.groupby("field", sort=False):
        driven = own[own.grounded].sort_values("z", ascending=False)["item"]
        most = f", most clearly {listing(driven, 5)}" if len(driven) else ""
        remarks.append(
            f"The field {name} goes with {len(driven)} of {len(own)} single items{most}. "
            f"Over all items together, {p_text(own.field_p.iloc[0])}."
        )
    return remarks


def _draw_grounding(test: Grounding, scores: Floats, threshold: float) -> "Figure":
    figure, (left, right) = drawing.panels(2, size=(3.9, 2.7))
    left.hist(test.null_i, bins=30, color=drawing.GREY, edgecolor=drawing.GREY, label="profiles shuffled")
    left.axvline(test.moran_i, color=drawing.COLOURS[1], linewidth=2, label="observed")
    left.set(xlabel="Mean Moran's I over items", ylabel="Shuffles")
    left.locator_params(axis="x", nbins=5)
    right.hist(scores, bins=30, color=drawing.COLOURS[0])
    right.axvline(threshold, color="black", linestyle="--", label="the cohort begins")
    right.set(xlabel="PCI", ylabel="Personas")
    drawing.legend(figure)
    return figure


def _draw_items(items: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(7.8, 2.8))
    items = items.sort_values("moran_i", ascending=False).reset_index()
    for number, (label, own) in enumerate(
        (("grounded", items[items.grounded]), ("not shown to be grounded", items[~items.grounded]))
    ):
        axes.plot(own.index, own.moran_i, **drawing.series(number, linestyle=""), label=label)
    axes.plot(items.index, items.null_95, "_", color="black", label="95% of shuffles fall below")
    named = items["item"].iloc[:: -(-len(items) // 60)]
    axes.set_xticks(named.index, [drawing.name(item, 10) for item in named], rotation=90, fontsize=7)
    axes.set(xlabel="Item", ylabel="Moran's I")
    drawing.legend(figure)
    return figure


def _draw_fields(fields: pd.DataFrame) -> "Figure":
    z, grounded = (
        fields.set_index(["field", "item"])[name].unstack(sort=False) for name in ("z", "grounded")
    )
    figure, (axes,) = drawing.panels(size=(8.5, 1.2 + 0.3 * len(z)))
    cells = axes.imshow(z.to_numpy(dtype=float).clip(0), aspect="auto", cmap="cividis")
    axes.plot(
        *np.nonzero(grounded.to_numpy(dtype=bool))[::-1],
        ".",
        color="white",
        markeredgecolor="black",
        markeredgewidth=0.4,
    )
    drawing.rows_named(axes, list(z.index))
    step = -(-z.shape[1] // 60)
    axes.set_xticks(
        range(0, z.shape[1], step), [drawing.name(i, 10) for i in z.columns[::step]], rotation=90, fontsize=7
    )
    axes.set(xlabel="Item (a dot marks q ≤ 0.05)", ylabel="Field")
    figure.colorbar(cells, label="SDs above the shuffles")
    return figure
