"""Fidelity: how closely the answers match those of real people."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.baselines import human_part
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.options import Groups, Human
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, ratio
from agentsim.stats.reliability import pairwise_covariance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {
    "tvd": "Total variation distance",
    "wasserstein": "Wasserstein distance (0 to 1)",
    "sd_ratio": "SD over people's SD",
}
_FEWEST = 20
# More people than this add little to the floor, which is rescaled to the real sizes anyway.
_MOST_SPLIT = 4_000


@analysis(needs=Needs(personas=5), question="Do the answers match real people's?")
def fidelity(
    run: Snapshot,
    *,
    human: Human = None,
    by: Groups = None,
    splits: Annotated[int, Field(ge=10, description="Random halves of the people, for the floor.")] = 40,
) -> Result:
    """Distances from a human run by item and subgroup, beside a uniform guess and people's own floor."""
    if human is None:
        raise NotApplicable("a run of people's answers to the same items, given as the option human")

    def one(part: Responses) -> Result:
        part, people = part.answering(), human_part(human, part)
        if len(people.personas) < _FEWEST:
            raise NotApplicable(f"{_FEWEST} or more people")
        if any(((side.places == 0) & ~np.isnan(side.values)).any() for side in (part, people)):
            raise NotApplicable("single answers on both sides, not averaged ones")
        items, overall = _compare(part, people, splits)
        shared = [
            name
            for name in ("age", "sex")
            if all(any(name in p.attributes for p in side.personas) for side in (part, people))
        ]
        theirs = {
            (name, group): members for name, group, members in groups(people.personas, by or shared, _FEWEST)
        }
        subgroups = [
            {"attribute": name, "group": group}
            | _compare(
                part.take(np.flatnonzero(members)), people.take(np.flatnonzero(theirs[name, group])), splits
            )[1]
            for name, group, members in groups(part.personas, by or shared, 5)
            if (name, group) in theirs
        ]
        tables = {"overall": pd.DataFrame([overall]), "items": items, "subgroups": pd.DataFrame(subgroups)}
        return Result(_judge(tables), tables, {"items": partial(_draw, items)})

    return run.each(one)


class _Sample:
    """Each item's shares of the options and its SD, and the items' correlations."""

    def __init__(self, shares: Floats, correlations: Floats) -> None:
        self.shares, self.correlations = shares, correlations
        options = np.arange(1, shares.shape[1] + 1)
        self.sd = np.sqrt(np.maximum(shares @ options**2 - (shares @ options) ** 2, 0))

    @classmethod
    def of(cls, places: Any, widest: int) -> "_Sample":
        sittings = np.where(places, places, np.nan).reshape(-1, places.shape[2])
        counts = np.stack([(sittings == option).sum(axis=0) for option in range(1, widest + 1)], axis=1)
        # An item that never varies is related to nothing.
        return cls(
            ratio(counts, counts.sum(axis=1, keepdims=True)), np.nan_to_num(pairwise_covariance(sittings)[1])
        )

    def against(self, people: "_Sample", options: Floats) -> dict[str, Any]:
        gaps, pairs = self.shares - people.shares, np.triu_indices(len(options), 1)
        return {
            "tvd": np.abs(gaps).sum(axis=1) / 2,
            "wasserstein": np.abs(gaps.cumsum(axis=1)).sum(axis=1) / (options - 1),
            "sd_ratio": ratio(self.sd, people.sd),
            "correlation_gap": np.sqrt(mean((self.correlations - people.correlations)[pairs] ** 2)),
        }


def _compare(part: Responses, people: Responses, splits: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    options = np.array([len(part.instrument.labels_of(item)) for item in part.instrument.items], dtype=float)
    widest, sizes = int(options.max()), (len(part.personas), len(people.personas))
    human = _Sample.of(people.places, widest)
    observed = _Sample.of(part.places, widest).against(human, options)
    guess = _Sample((np.arange(widest) < options[:, None]) / options[:, None], np.eye(len(options))).against(
        human, options
    )

    rng, half = np.random.default_rng(part.seed), min(sizes[1], _MOST_SPLIT) // 2
    halves = []
    for _ in range(splits):
        rows = rng.permutation(sizes[1])
        one, other = (_Sample.of(people.places[own], widest) for own in (rows[:half], rows[half : 2 * half]))
        halves.append(one.against(other, options))
    # Sampling noise goes with the root of 1/n + 1/m, so the halves' is scaled to the sizes at hand.
    scale = np.sqrt((1 / sizes[0] + 1 / sizes[1]) / (2 / half))

    items = {"item": [item.id for item in part.instrument.items]}
    overall: dict[str, Any] = {"personas": sizes[0], "people": sizes[1]}
    for name in observed:
        match = float(name == "sd_ratio")
        floor = match + scale * (np.array([own[name] for own in halves]) - match)
        averages = floor if floor.ndim == 1 else mean(floor, axis=1)
        overall |= {
            name: mean(observed[name]),
            f"{name}_floor": mean(averages),
            f"{name}_uniform": mean(guess[name]),
        }
        if not match:
            overall[f"{name}_floor_95"] = np.quantile(averages, 0.95)
        if name in _MEASURES:
            items |= {
                name: observed[name],
                f"{name}_floor": mean(floor, axis=0),
                f"{name}_uniform": guess[name],
            }
    return pd.DataFrame(items), overall


def _judge(tables: dict[str, pd.DataFrame]) -> list[Finding | str]:
    row, items, subgroups = tables["overall"].iloc[0], tables["items"], tables["subgroups"]
    evidence = (
        f"The mean total variation distance is {row.tvd:.3f}, against {row.tvd_floor:.3f} between samples of "
        f"people and {row.tvd_uniform:.3f} for a uniform guess. "
        f"Their SD is {row.sd_ratio:.2f} times people's."
    )
    if row.tvd <= row.tvd_floor_95:
        verdict = Finding("pass", "The answers are as close to people's as sampling allows", evidence)
    elif row.tvd < row.tvd_uniform:
        verdict = Finding("fail", "The answers differ from people's", evidence)
    else:
        answer = "The answers differ from people's, and are no closer than a uniform guess"
        verdict = Finding("fail", answer, evidence)
    findings: list[Finding | str] = [
        verdict,
        f"Correlations between items are off by {row.correlation_gap:.3f} (root mean square), "
        f"against {row.correlation_gap_floor:.3f} "
        f"between samples of people and {row.correlation_gap_uniform:.3f} for unrelated items.",
    ]
    if collapsed := int((items.sd_ratio < 0.7).sum()):
        findings.append(
            f"Variance has collapsed on {collapsed} of {len(items)} items, whose SD is under 0.7 of people's."
        )
    if len(subgroups) and (subgroups.tvd > subgroups.tvd_floor_95).any():
        worst = subgroups.iloc[int((subgroups.tvd - subgroups.tvd_floor).argmax())]
        findings.append(
            f"The subgroup furthest above its floor is {worst.attribute} = {worst.group}: "
            f"{worst.tvd:.3f} against {worst.tvd_floor:.3f}."
        )
    return findings


def _draw(items: pd.DataFrame) -> "Figure":
    figure, panels = drawing.panels(3, size=(3, 2.7))
    for axes, (name, title) in zip(panels, _MEASURES.items(), strict=True):
        ordered, ranks = items.sort_values(name), np.arange(1, len(items) + 1)
        axes.plot(
            ranks,
            ordered[f"{name}_uniform"],
            "x",
            color=drawing.COLOURS[1],
            markersize=3,
            alpha=0.6,
            label="uniform guess",
        )
        axes.plot(ranks, ordered[f"{name}_floor"], "_", color="black", label="other people (the floor)")
        axes.plot(
            ranks, ordered[name], "o", color=drawing.COLOURS[0], markersize=3, label="synthetic respondents"
        )
        axes.set(xlabel="Items, in order of this measure", ylabel=title, ylim=(0, None))
    drawing.legend(figure)
    return figure
