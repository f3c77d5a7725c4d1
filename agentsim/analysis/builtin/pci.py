"""Persona-Conditioned Informativeness."""

import math
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, Result, Snapshot, analysis, drawing
from agentsim.analysis.embedding import embedder_name
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.profiles.explained import by_attributes, by_profiles
from agentsim.analysis.measures.profiles.grounding import (
    FEWEST_PROFILES,
    Grounding,
    distinct_rows,
    embedded,
    top,
)
from agentsim.analysis.measures.profiles.pci_tables import (
    field_table,
    grounding_table,
    items_table,
    local_table,
    personas_table,
    subgroups_table,
    sweep_table,
)
from agentsim.analysis.options import Groups, Neighbours, Permutations, ProfileEmbedder
from agentsim.errors import listing
from agentsim.results.frames import persona_table
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.stats.moran import Deviations, Graph
from agentsim.util.settings import Names
from agentsim.util.text import cell, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ITEMS_NAMED = 60  # on the axis of a figure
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
            "grounding": grounding_table(result, test, neighbours, embedder_name(embedder)).assign(
                profiles=len(distinct_rows(part)), explained=by_profiles(tested, vectors[test.rows])
            ),
            "attributes": by_attributes(tested, by, permutations),
            "items": items_table(part, result, test),
            "subgroups": subgroups_table(part, test, by),
            "cohort": persona_table([part.personas[row] for row in cohort]),
            "personas": personas_table(part, result, ranked, len(cohort)),
            "local": local_table(part, result),
        }
        if sweep:
            tables["sweep"] = sweep_table(deviations, vectors, result, neighbours, len(cohort), seed)
        figures = {
            "grounding": partial(_draw_grounding, test, result.scores, result.scores[cohort[-1]]),
            "items": partial(_draw_items, tables["items"]),
        }
        if fields:
            tables["fields"] = pd.concat(
                field_table(run, part, name, embedder, neighbours, permutations) for name in fields
            )
            figures["fields"] = partial(_draw_fields, tables["fields"])
        return Result(_judge(tables), tables, figures)

    return run.each(one)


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
    caveat = "With no agreement, PCI merely finds extreme responders"
    if is_grounded:
        caveat = "PCI also favours extreme responders"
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
    named = items["item"].iloc[:: math.ceil(len(items) / _ITEMS_NAMED)]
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
    step = math.ceil(z.shape[1] / _ITEMS_NAMED)
    axes.set_xticks(
        range(0, z.shape[1], step), [drawing.name(i, 10) for i in z.columns[::step]], rotation=90, fontsize=7
    )
    axes.set(xlabel="Item (a dot marks q ≤ 0.05)", ylabel="Field")
    figure.colorbar(cells, label="SDs above the shuffles")
    return figure
