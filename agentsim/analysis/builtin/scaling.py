"""The scaling law: do richer profiles give steadier, more distinct and more human personas?"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.finding import Outcome
from agentsim.analysis.measures.age_curves import UNITS, Curves, draw_curves, fit_all
from agentsim.analysis.measures.baselines import Baseline, baseline_for
from agentsim.analysis.measures.distinctness import MOST_CLUSTERED, distinctness, scores_by_id
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.measures.faults import NARROW, faults_of
from agentsim.analysis.measures.pairing import (
    RICHER,
    differences,
    has_copied_repeats,
    has_no_persona,
    profile_words,
    shared_rows,
)
from agentsim.analysis.measures.people import people_for
from agentsim.analysis.measures.spread import MOSTLY_NOISE, Sample
from agentsim.analysis.measures.steadiness import between_sd, persona_share, steadiness
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.options import HumanBaseline, Level, Resamples
from agentsim.errors import listing
from agentsim.results.responses import Responses
from agentsim.stats.clustering import REFITTING, Clustering
from agentsim.stats.dispersion import trait_variances
from agentsim.stats.inference import (
    Floats,
    interval,
    jackknife_interval,
    mean,
    mean_interval,
    ratio,
    variance,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GROUPS = 20


class _Measure(NamedTuple):
    title: str
    better: int
    changes: dict[int, str]


_MEASURES = {
    "persona_share": _Measure(
        "persona's share of the variance",
        1,
        {
            1: "Personas stood out more from the noise",
            -1: "Personas stood out less from the noise",
            0: "Signal and noise did not clearly change",
        },
    ),
    "ari": _Measure(
        "adjusted Rand index",
        1,
        {
            1: "Personas got more distinct",
            -1: "Personas got less distinct",
            0: "Distinctness did not clearly change",
        },
    ),
    "distance": _Measure(
        "distance from people",
        -1,
        {1: "The curves came closer", -1: "The curves moved away", 0: "The curves did not clearly move"},
    ),
}


@analysis(needs=Needs(scales=True), question="Does more detail in the profile help?")
def scaling(
    run: Snapshot, *, baseline: HumanBaseline = None, level: Level = None, draws: Resamples = 200
) -> Result:
    """Stability, identifiability and distance from people along the ladder of profile detail."""

    def together(parts: list[Responses]) -> Result:
        parts = sorted((part.answering() for part in parts), key=profile_words)
        rungs = [part for part in parts if profile_words(part)]
        if not rungs or profile_words(rungs[-1]) < RICHER * profile_words(rungs[0]):
            raise NotApplicable("conditions whose profiles differ in length")
        try:
            fitted = fit_all(rungs, baseline_for(baseline, rungs[0], level), draws, at_shared_ages=True)[0]
        except NotApplicable:
            if baseline:
                raise
            fitted = []
        curves = {one.part.condition.name: one for one in fitted}
        table = pd.DataFrame([_rung(part, parts, curves.get(part.condition.name), level) for part in parts])
        steps = pd.DataFrame(
            [
                _step(poor, rich, curves, level, draws)
                for poor, rich in combinations(rungs, 2)
                if profile_words(rich) >= RICHER * profile_words(poor)
            ]
        )
        verdicts = [_judge(step) for _, step in steps.iterrows() if not step.also_differs]
        if not verdicts:
            evidence = "No two conditions differ in their profiles alone."
            verdicts = [Finding("unclear", "It cannot be told", evidence, rungs[-1].condition.name)]
        remarks = _remarks(table, steps, fitted[0].baseline if fitted else None)
        figures: dict[str, Any] = {"progressive curves": partial(draw_curves, fitted)} if fitted else {}
        if table[list(_MEASURES)].notna().any(axis=None):
            figures["ladder"] = partial(_draw_ladder, table)
        return Result([*verdicts, *remarks], {"rungs": table, "steps": steps}, figures)

    return run.each_instrument(together)


def _remarks(table: pd.DataFrame, steps: pd.DataFrame, baseline: Baseline | None) -> list[str]:
    def by_rung(column: str) -> str:
        own = table.dropna(subset=column)
        return listing(
            (f"{name} {value:.2f}" for name, value in zip(own.condition, own[column], strict=True)), 10
        )

    remarks = [
        f"These steps change more than the profile ({others!s}), so they are no test of detail: "
        f"{listing((f'{step.poorer} to {step.richer}' for step in own.itertuples()), 10)}."
        for others, own in steps.groupby("also_differs", sort=False)
        if others
    ]
    if baseline:
        remarks.append(
            f"The curves lie this far from {baseline.title}, in {UNITS[baseline.unit]}: "
            f"{by_rung('distance')}. "
            f"Random answers would give {table.distance_random.mean():.2f}, and real people "
            f"{table.distance_floor.mean():.2f}. {baseline.caveat}".strip()
        )
    if table.from_no_persona.notna().any():
        remarks.append(
            "A persona's scores lie this far from the model's own with no persona, in scale points and net "
            f"of noise: {by_rung('from_no_persona')}."
        )
        if (table.from_no_persona > 2 * table.between_personas_sd).any():
            remarks[-1] += (
                " Much of that is a shift that all share, since personas differ from each other by an SD "
                f"of: {by_rung('between_personas_sd')}."
            )
    if len(own := table[table.wrote_and_answered].condition):
        remarks.append(
            f"One model both wrote the profiles and answered in {listing(own)}, so any bias of its own "
            "can enter twice."
        )
    return remarks


def _clustering(part: Responses, level: str | None) -> Clustering | None:
    scores = scores_by_id(part, level, MOST_CLUSTERED)
    return Clustering.of(np.array(list(scores.values())), 1) if len(scores) > 1 else None


def _jackknifed(statistic: Callable[..., float], *scores: Floats) -> tuple[float, float, float]:
    """The statistic of some arrays of the same personas, and its 95% interval."""
    groups, value = np.arange(len(scores[0])) % _GROUPS, statistic(*scores)
    left_out = [statistic(*(own[groups != group] for own in scores)) for group in np.unique(groups)]
    return value, *jackknife_interval(value, left_out)


def _bounded(name: str, value: float = np.nan, low: float = np.nan, high: float = np.nan) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _rung(
    part: Responses, parts: list[Responses], curves: Curves | None, level: str | None
) -> dict[str, Any]:
    condition, steady = part.condition, steadiness(part, level)
    row = {"condition": condition.name, "personas": len(part.personas), "words": round(profile_words(part))}
    row |= (
        _bounded("trait_sd", steady["trait_sd"], steady["low"], steady["high"])
        | _bounded("persona_share", *np.clip(_jackknifed(persona_share, traits(part, level)[1]), 0, 1))
        | _bounded("ari")
        | _bounded("distance")
    )
    if clustering := _clustering(part, level):
        distinct = distinctness(part, clustering)
        row |= _bounded("ari", distinct["ari"], distinct["low"], distinct["high"])
    row |= {name: steady[name] for name in ("between_personas_sd", "random_sd")}
    row |= {"distance_floor": np.nan, "distance_random": np.nan}
    if curves:
        row |= _bounded("distance", curves.distance[-1], *curves.bounds[:, -1]) | {
            "distance_floor": curves.floor[:, -1].mean(),
            "distance_random": curves.random[-1],
        }
    row |= _bounded("from_no_persona")
    simulated = part.simulated
    if simulated is None:
        return row | {"wrote_and_answered": False}
    model = simulated.model.name
    bare = [
        one for one in parts if has_no_persona(one) and one.simulated and one.simulated.model.name == model
    ]
    if bare and row["words"]:
        nearest = min(bare, key=lambda other: len(differences(part, other)))
        row |= _bounded("from_no_persona", *_from_baseline(part, nearest, level))
    return row | {"wrote_and_answered": simulated.writer is not None and simulated.writer.name == model}


def _from_baseline(part: Responses, bare: Responses, level: str | None) -> list[float]:
    """The root-mean-square gap to the no-persona scores, less what noise alone would put there."""
    own, base = traits(part, level)[1], traits(bare, level)[1]
    noise = sum(np.nan_to_num(ratio(variance(s, axis=1), (~np.isnan(s)).sum(axis=1))) for s in (own, base))
    squares = mean((mean(own, axis=1) - mean(base, axis=1)) ** 2 - noise, axis=1)
    return [float(np.sqrt(np.maximum(value, 0))) for value in mean_interval(squares)]


def _step(
    poor: Responses, rich: Responses, curves: dict[str, Curves], level: str | None, draws: int
) -> dict[str, Any]:
    """The change in each measure, on the personas that both conditions have."""
    here, there = shared_rows(poor, rich)
    others = differences(poor, rich)
    if len(here) < max(2, min(len(poor.personas), len(rich.personas)) / 2):
        others.append("the population")
    row: dict[str, Any] = {
        "poorer": poor.condition.name,
        "richer": rich.condition.name,
        "personas": len(here),
    }
    for name in ("trait_sd", *_MEASURES):
        row |= _bounded(name)
    if others:
        return row | {"verdict": "not comparable", "also_differs": ", ".join(others)}

    before, after = poor.take(here), rich.take(there)
    scores = [traits(part, level)[1] for part in (before, after)]
    row |= _bounded(
        "trait_sd", *mean_interval(np.sqrt(trait_variances(scores[1])) - np.sqrt(trait_variances(scores[0])))
    )
    row |= _bounded("persona_share", *_jackknifed(lambda a, b: persona_share(b) - persona_share(a), *scores))
    row |= _bounded("spread_ratio", *_jackknifed(lambda a, b: ratio(between_sd(b), between_sd(a)), *scores))
    one, other = _clustering(before, level), _clustering(after, level)
    if one and other and len(one.left_out()) == len(other.left_out()):
        gain = other.ari - one.ari
        row |= _bounded(
            "ari", gain, *jackknife_interval(gain, REFITTING * (other.left_out() - one.left_out()))
        )
    if poor.condition.name in curves and rich.condition.name in curves:
        known = curves[poor.condition.name]
        try:
            first, second = fit_all([before, after], known.baseline, draws, at_shared_ages=True)[0]
        except (NotApplicable, ValueError):  # too few of the personas are shared
            first, second = known, curves[rich.condition.name]
        change, resampled = (
            (second.distance - first.distance)[-1],
            (second.resampled - first.resampled)[:, -1],
        )
        row |= _bounded("distance", change, *interval(resampled - mean(resampled)) + change)
    return row | {"verdict": _obstacle(row, before, after, level) or _verdict(row), "also_differs": ""}


def _sign(step: Any, name: str) -> int:
    """1 for a clear improvement, -1 for the opposite, and otherwise 0."""
    if step[f"{name}_low"] > 0:
        return _MEASURES[name].better
    return -_MEASURES[name].better if step[f"{name}_high"] < 0 else 0


def _obstacle(step: dict[str, Any], poor: Responses, rich: Responses, level: str | None) -> str | None:
    """What would make a gain in steadiness no gain at all."""
    has_shrunk = step["spread_ratio"] < NARROW and step["spread_ratio_high"] < 1
    # Less spread than a caricature's is a gain, unless it goes too far.
    if has_shrunk and ("caricature" not in _faults(poor) or "collapsed" in _faults(rich)):
        return "collapsed"
    if has_copied_repeats(poor) or has_copied_repeats(rich):
        return "copied repeats"
    if _verdict(step) != "helped":
        return None
    if steadiness(rich, level)["persona_share"] < MOSTLY_NOISE:
        return "still noise"
    return "caricature" if "caricature" in _faults(rich) else None


def _faults(part: Responses) -> set[str]:
    found = faults_of(Sample.of(part), people_for(part), part.seed)
    return {fault.verdict for fault in found if fault.is_firm}


def _verdict(step: dict[str, Any]) -> str:
    """Curve distance never earns credit alone: collapsing everyone to the average shortens it too."""
    signs = {name: _sign(step, name) for name in _MEASURES}
    better, worse = max(signs["persona_share"], signs["ari"]) > 0, min(signs.values()) < 0
    if better:
        return "mixed" if worse else "helped"
    if signs["distance"] > 0:
        return "mixed" if worse else "curve only"
    return "hurt" if min(signs["persona_share"], signs["ari"]) < 0 else "not shown"


def _judge(step: "pd.Series[Any]") -> Finding:
    verdicts: dict[str, tuple[Outcome, str]] = {
        "helped": ("pass", "more detail helped"),
        "hurt": ("fail", "more detail did not help"),
        "collapsed": ("fail", "more detail made the personas more alike"),
        "copied repeats": ("unclear", "it cannot be told, since the repeats are copies of each other"),
        "still noise": ("unclear", "the personas stand out more, but their scores are still mostly noise"),
        "caricature": ("unclear", "the personas stand out more, but as caricatures"),
        "mixed": ("unclear", "the evidence is mixed"),
        "curve only": (
            "unclear",
            "the curves are the only gain, and alone they are no evidence that detail helped",
        ),
        "not shown": ("unclear", "there is no clear sign that detail helped"),
    }
    changes = [
        f"{measure.changes[_sign(step, name)]}: the {measure.title} changed by "
        f"{with_interval(step[name], step[f'{name}_low'], step[f'{name}_high'], 3)}."
        for name, measure in _MEASURES.items()
        if not np.isnan(step[name])
    ]
    if np.isnan(step.persona_share):
        changes.append("Steadiness and distinctness need repeats.")
    if step.verdict == "collapsed":
        changes.insert(0, f"The SD between personas is {step.spread_ratio:.2f} times what it was.")
    outcome, answer = verdicts[step.verdict]
    return Finding(outcome, f"From {step.poorer} to {step.richer}, {answer}", " ".join(changes), step.richer)


def _draw_ladder(table: pd.DataFrame) -> "Figure":
    shown = [name for name in _MEASURES if table[name].notna().any()]
    figure, panels = drawing.panels(
        len(shown), size=(max(3.1, 5.5 / len(shown)), 1 + 0.32 * len(table)), sharey=True
    )
    for axes, name in zip(panels, shown, strict=True):
        drawing.intervals(
            axes,
            np.arange(len(table)),
            table[name],
            table[f"{name}_low"],
            table[f"{name}_high"],
            label="estimate and 95% interval",
        )
        title, better, _ = _MEASURES[name]
        axes.set_xlabel(f"{title[0].upper()}{title[1:]}\n({'higher' if better > 0 else 'lower'} is better)")
        # Both ends are shown, so that a slight difference between rungs looks slight.
        rows = range(len(table))
        if name == "distance":
            axes.plot(table.distance_floor, rows, "|", color="black", markersize=12, label="real people")
        else:
            axes.axvline(max(better, 0), color=drawing.GREY, linewidth=0.8, label="perfect")
        chance: dict[str, Any] = {
            "persona_share": np.zeros(len(table)),
            "ari": np.zeros(len(table)),
            "distance": table.distance_random,
        }
        axes.plot(chance[name], rows, "x", color=drawing.COLOURS[1], label="random answers")
    drawing.rows_named(
        panels[0], [f"{drawing.name(row.condition, 18)} ({row.words:,})" for row in table.itertuples()]
    )
    panels[0].set_ylabel("Condition (words)")
    drawing.legend(figure)
    return figure
