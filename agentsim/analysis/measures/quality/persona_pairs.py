"""Two personas clustered alone, and the scaling-law paper's plots of such pairs."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from agentsim.analysis import drawing
from agentsim.analysis.measures.quality.distinctness import shape_of
from agentsim.results.responses import Responses
from agentsim.stats.clustering import Clustering
from agentsim.stats.inference import Floats, mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRAITS_DRAWN, _SITTINGS_DRAWN = 5, 300
_FEWEST_FOR_A_DENSITY = 5


@dataclass(frozen=True)
class Pair:
    """`scores` are (2, repeats, traits)."""

    part: Responses
    ids: tuple[str, str]
    scores: Floats
    clustering: Clustering

    @property
    def score_distance(self) -> float:
        one, other = mean(self.scores, axis=1)
        return float(np.linalg.norm(one - other))

    @property
    def has_densities(self) -> bool:
        return bool(np.bincount(self.clustering.persona).min() >= _FEWEST_FOR_A_DENSITY)

    def misplaced(self) -> Any:
        """Which sittings k-means put with the other persona. Its clusters come in either order."""
        differs = self.clustering.cluster != self.clustering.persona
        return differs if differs.mean() <= 0.5 else ~differs

    def row(self) -> dict[str, Any]:
        return {
            "condition": self.part.condition.name,
            "persona": self.ids[0],
            "other": self.ids[1],
            "ari": self.clustering.ari,
            "chance_95": np.quantile(self.clustering.by_chance(39, self.part.seed), 0.95),
            "score_distance": self.score_distance,
        } | shape_of(self.clustering)


# The same pairs in one or two conditions, by what they are chosen for.
Examples = dict[str, list[Pair]]


def pairs_of(part: Responses, scores: dict[str, Floats], most: int) -> list[Pair]:
    """Every pair if there are few enough, and otherwise a stretch of the paper's ring."""
    ids = list(scores)
    if len(ids) * (len(ids) - 1) // 2 <= most:
        chosen = list(combinations(ids, 2))
    else:
        chosen = list(zip(ids, ids[1:] + ids[:1], strict=True))[:most]
    pairs = []
    for one, other in chosen:
        own = np.array([scores[one], scores[other]])
        pairs.append(Pair(part, (one, other), own, Clustering.of(own, part.seed)))
    return pairs


def examples_of(conditions: list[list[Pair]]) -> Examples:
    """The first condition's closest pair and its median one, each beside itself in the last that has both."""
    ranked = sorted(conditions[0], key=lambda pair: pair.score_distance)
    if len(ranked) == 1:
        examples = {"The pair": [ranked[0]]}
    else:
        examples = {"Closest pair": [ranked[0]], "Median pair": [ranked[len(ranked) // 2]]}
    for pairs in reversed(conditions[1:]):
        by_ids = {pair.ids: pair for pair in pairs}
        if all(first.ids in by_ids for (first,) in examples.values()):
            return {title: [first, by_ids[first.ids]] for title, (first,) in examples.items()}
    return examples


def _numbers(examples: Examples) -> dict[str, int]:
    """A persona has the same colour in every panel of both figures."""
    ids = dict.fromkeys(persona for pairs in examples.values() for persona in pairs[0].ids)
    return {persona: number for number, persona in enumerate(ids)}


def draw_clusters(examples: Examples) -> "Figure":
    shown = [(title, pair) for title, pairs in examples.items() for pair in pairs]
    numbers = _numbers(examples)
    figure, panels = drawing.panels(len(shown), 2, size=(3.9, 2.7))
    for axes, (title, pair) in zip(panels, shown, strict=True):
        clustering = pair.clustering
        points, shares = clustering.components()
        for place, persona in enumerate(pair.ids):
            rows = np.flatnonzero(clustering.persona == place)[:_SITTINGS_DRAWN]
            drawing.sittings(axes, points[rows], persona, numbers[persona])
            if len(wrong := rows[pair.misplaced()[rows]]):
                ring: dict[str, Any] = {"color": drawing.GREY, "fillstyle": "none", "markeredgewidth": 0.7}
                axes.plot(*points[wrong].T, "o", **ring, markersize=8, label="in the other's cluster")
        centres = np.array(
            [points[clustering.cluster == cluster].mean(axis=0) for cluster in np.unique(clustering.cluster)]
        )
        axes.plot(*centres.T, "x", color="black", markersize=8, label="centre of a cluster")
        axes.set(
            title=f"{title}, {drawing.name(pair.part.condition.name, 22)}: ARI {clustering.ari:z.3f}",
            xlabel=f"Component 1 ({shares[0]:.0%})",
            ylabel=f"Component 2 ({shares[1]:.0%})",
        )
    drawing.legend(figure, 3)
    return figure


def draw_densities(examples: Examples, traits: list[str]) -> "Figure":
    numbers, traits = _numbers(examples), traits[:_TRAITS_DRAWN]
    conditions = [pair.part.condition.name for pair in next(iter(examples.values()))]
    dashes = dict(zip(reversed(conditions), ("-", "--"), strict=False))
    size = (max(1.6, 5.5 / len(traits)), 1.7)
    figure, panels = drawing.panels(len(examples) * len(traits), len(traits), size)
    for line, (title, pairs) in enumerate(examples.items()):
        row = panels[line * len(traits) :][: len(traits)]
        row[0].set_ylabel(f"{title}\n(density)")
        for column, (axes, trait) in enumerate(zip(row, traits, strict=True)):
            for pair in pairs:
                for persona, scores in zip(pair.ids, pair.scores, strict=True):
                    colour, linestyle = drawing.COLOURS[numbers[persona]], dashes[pair.part.condition.name]
                    drawing.density(axes, scores[:, column], color=colour, linestyle=linestyle)
            axes.set(xlabel=drawing.name(trait, 22), yticks=[], ylim=(0, None))
    # The legend gives colours and dashes apart, and not each of their combinations.
    for persona, number in numbers.items():
        label, mark = drawing.name(persona, 66), drawing.persona_mark(persona)
        panels[0].plot([], [], color=drawing.COLOURS[number], label=label, gid=mark)
    if len(conditions) > 1:
        for name in conditions:
            panels[0].plot([], [], color="black", linestyle=dashes[name], label=f"in {drawing.name(name)}")
    drawing.legend(figure, 3)
    return figure
