"""Identifiability: whether personas can be told apart by their scores."""

import math
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_limits

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.evidence import ALPHA, p_text
from agentsim.analysis.measures.pairing import RICHER, has_copied_repeats, profile_words
from agentsim.analysis.measures.quality.distinctness import MOST_CLUSTERED, distinctness, scores_by_id
from agentsim.analysis.measures.quality.persona_pairs import (
    draw_clusters,
    draw_densities,
    examples_of,
    pairs_of,
)
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.options import Level
from agentsim.results.responses import Responses
from agentsim.stats.clustering import Clustering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PARTLY, _WHOLLY = 0.2, 0.8
_PERSONAS_COLOURED = 7


@analysis(needs=Needs(personas=2, repeats=2, scales=True), question="Can the personas be told apart?")
def identifiability(
    run: Snapshot,
    *,
    level: Level = None,
    pairs: Annotated[int, Field(ge=1, description="The most pairs that are clustered alone.")] = 45,
    personas: Annotated[
        int, Field(ge=2, description="The most personas that are clustered together.")
    ] = MOST_CLUSTERED,
) -> Result:
    """How well k-means recovers each persona from its repeats, in pairs and all together."""

    def together(parts: list[Responses]) -> Result:
        parts = list(map(within_arms, parts))
        scored = {
            part.condition.name: (part, own)
            for part in parts
            if len(own := scores_by_id(part, level, personas)) > 1
        }
        if not scored:
            raise NotApplicable("2 or more personas with all scales scored in 2 or more repeats")
        with threadpool_limits(1):  # many small fits
            clusterings = {
                name: Clustering.of(np.array(list(own.values())), part.seed)
                for name, (part, own) in scored.items()
            }
            paired = {name: pairs_of(part, own, pairs) for name, (part, own) in scored.items()}
            by_pair = pd.DataFrame([pair.row() for own in paired.values() for pair in own])
        group = pd.DataFrame([distinctness(scored[name][0], own) for name, own in clusterings.items()])
        group["mean_pair_ari"] = by_pair.groupby("condition", sort=False).ari.mean().to_numpy()
        findings: list[Finding | str] = [
            _judge(row, scored[str(row.condition)][0]).of(row.condition, len(group) > 1)
            for row in group.itertuples()
        ]
        findings += [
            f"{name}: a seeded sample of {personas:,} of the {len(part.personas):,} personas is clustered."
            for name, (part, own) in scored.items()
            if len(own) == personas < len(part.personas)
        ]
        tables = {"group": group, "pairs": by_pair}
        figures: dict[str, Any] = {
            "components": partial(
                _draw_components, clusterings, {name: list(own) for name, (_, own) in scored.items()}
            )
        }
        words = {name: profile_words(part) for name, (part, _) in scored.items()}
        ladder = sorted(words, key=words.__getitem__)
        examples = examples_of([paired[name] for name in ladder])
        figures["pair clusters"] = partial(draw_clusters, examples)
        if all(pair.has_densities for own in examples.values() for pair in own):
            scales = traits(scored[ladder[0]][0], level)[0]
            figures["pair densities"] = partial(draw_densities, examples, scales)
        gains = _gains(by_pair, words)
        if len(gains):
            tables["marginal_utility"], figures["marginal utility"] = (gains, partial(_draw_gains, gains))
            distinct = group.condition[group.p <= ALPHA]
            findings += _gain_findings(
                gains[gains.condition.isin(distinct) | gains.condition_before.isin(distinct)]
            )
        return Result(findings, tables, figures)

    return run.each_instrument(together)


def _gains(pairs: pd.DataFrame, words: dict[str, float]) -> pd.DataFrame:
    """Each pair's gain over the condition with the shortest profiles."""
    base = min(words, key=words.__getitem__)
    richer = pairs[pairs.condition.map(words) > RICHER * words[base]]
    both = richer.merge(pairs[pairs.condition == base], on=["persona", "other"], suffixes=("", "_before"))
    both = both.assign(gain=both.ari - both.ari_before)
    return both[
        [
            "condition",
            "condition_before",
            "persona",
            "other",
            "score_distance_before",
            "ari_before",
            "ari",
            "gain",
        ]
    ]


def _judge(row: Any, part: Responses) -> Finding:
    if has_copied_repeats(part) and row.ari > 0:
        return Finding(
            "unclear",
            "The test is empty, since every repeat is a copy of the first",
            "A cache or a temperature of 0 gives that, and then even random answers fall into perfect "
            "clusters. Ask again at a temperature above 0.",
        )
    if row.p > ALPHA and row.chance_95 >= _PARTLY:
        verdict = Finding("unclear", "There are too few repeats to say")
    elif row.p > ALPHA:
        verdict = Finding("fail", "They cannot be told apart from one sitting")
    elif row.ari >= _WHOLLY:
        verdict = Finding("pass", "They can be told apart from one sitting")
    elif row.ari >= _PARTLY:
        verdict = Finding("unclear", "They can partly be told apart from one sitting")
    else:
        verdict = Finding("fail", "They can hardly be told apart from one sitting")
    others = (
        ""
        if np.isnan(row.low)
        else f" Others like them would give {row.low:z.3f} to {row.high:z.3f} (95% interval)."
    )
    return verdict.adding(
        f"The {row.personas:,} personas' clusters have "
        f"an adjusted Rand index of {row.ari:z.3f}, where 1 is perfect and chance seldom passes "
        f"{row.chance_95:z.3f} ({p_text(row.p)}).{others} Taken in pairs, they average "
        f"{row.mean_pair_ari:z.3f}."
    )


def _gain_findings(gains: pd.DataFrame) -> list[str]:
    findings = []
    for name, own in gains.groupby("condition", sort=False):
        is_close = own.score_distance_before <= own.score_distance_before.median()
        if not is_close.all():
            findings.append(
                f"From {own.condition_before.iloc[0]} to {name}, a pair's index changes by "
                f"{own.gain[is_close].mean():+z.3f} in the half of the pairs that began closest, and by "
                f"{own.gain[~is_close].mean():+z.3f} in the rest. That difference is not tested, and "
                "regression to the mean favours the close pairs."
            )
    return findings


def _draw_components(clusterings: dict[str, Clustering], ids: dict[str, list[str]]) -> "Figure":
    # A persona has the same mark in every panel.
    named = list(dict.fromkeys(one for own in ids.values() for one in own))[:_PERSONAS_COLOURED]
    width = 3.9 if len(clusterings) > 1 else 7.8
    figure, panels = drawing.panels(len(clusterings), size=(width, 3 + 1 / math.ceil(len(clusterings) / 3)))
    for axes, (name, clustering) in zip(panels, clusterings.items(), strict=True):
        points, shares = clustering.components()
        whose = np.array(ids[name])[clustering.persona]
        rest = points[~np.isin(whose, named)][:1500]
        if len(rest):
            axes.plot(*rest.T, ".", color="#CCCCCC", markersize=3, label="other personas")
        for number, persona in enumerate(named):
            drawing.sittings(axes, points[whose == persona][:300], persona, number)
        axes.set(
            title=f"{drawing.name(name)}: ARI {clustering.ari:z.3f}",
            xlabel=f"Component 1 ({shares[0]:.0%})",
            ylabel=f"Component 2 ({shares[1]:.0%})",
        )
    drawing.legend(figure, 4 if max(map(len, named)) < 8 else 2)
    return figure


def _draw_gains(gains: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(5.5, 3))
    for number, (name, own) in enumerate(gains.groupby("condition", sort=False)):
        axes.plot(
            own.score_distance_before,
            own.gain,
            **drawing.series(number, linestyle=""),
            label=drawing.name(name),
        )
    axes.axhline(0, color=drawing.GREY, linewidth=0.8)
    base = drawing.name(gains.condition_before.iloc[0])
    axes.set(
        xlabel=f"Distance between the pair's mean scores in {base}", ylabel="Gain in adjusted Rand index"
    )
    drawing.legend(figure)
    return figure
