"""The scaling law: do richer profiles give steadier, more distinct and more human personas?"""

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, NotApplicable, Result, Snapshot, analysis, drawing
from agentsim.analysis.finding import Outcome
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.comparison.baselines import Baseline, baseline_for
from agentsim.analysis.measures.evidence import with_interval
from agentsim.analysis.measures.pairing import RICHER, has_copied_repeats, profile_words
from agentsim.analysis.measures.profiles.age_curves import UNITS, draw_curves, fit_all
from agentsim.analysis.measures.profiles.ladder import Rung, Step
from agentsim.analysis.measures.quality.faults import NARROW
from agentsim.analysis.measures.quality.spread import MOSTLY_NOISE
from agentsim.analysis.measures.quality.steadiness import persona_share
from agentsim.analysis.options import HumanBaseline, Level, Resamples
from agentsim.errors import listing
from agentsim.results.responses import Responses

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        parts = sorted((within_arms(part.answering()) for part in parts), key=profile_words)
        profiled = [part for part in parts if profile_words(part)]
        if not profiled or profile_words(profiled[-1]) < RICHER * profile_words(profiled[0]):
            raise NotApplicable("conditions whose profiles differ in length")
        try:
            people = baseline_for(baseline, profiled[0], level)
            fitted = fit_all(profiled, people, draws, at_shared_ages=True)[0]
        except NotApplicable:
            if baseline:
                raise
            fitted = []
        curves = {one.part.condition.name: one for one in fitted}
        rungs = [Rung(part, level, curves.get(part.condition.name)) for part in parts]
        table = pd.DataFrame([rung.row(parts) for rung in rungs])
        every_step = [Step.between(poor, rich) for poor, rich in combinations(rungs, 2) if poor.words]
        steps = pd.DataFrame([_row(step, draws) for step in every_step if step.adds_detail or step.confounds])
        findings = _findings(steps)
        remarks = _remarks(table, steps, fitted[0].baseline if fitted else None)
        figures: dict[str, Any] = {"progressive curves": partial(draw_curves, fitted)} if fitted else {}
        if table[list(_MEASURES)].notna().any(axis=None):
            figures["ladder"] = partial(_draw_ladder, table)
        return Result([*findings, *remarks], {"rungs": table, "steps": steps}, figures)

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
        for others, own in steps[steps.adds_detail].groupby("also_differs", sort=False)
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


def _row(step: Step, draws: int) -> dict[str, Any]:
    """`observed` says what changed. Only `verdict` puts that down to detail."""
    row = step.row(draws)
    found = _obstacle(row, step.before, step.after) or _verdict(row)
    observed = {"helped": "better", "hurt": "worse"}.get(found, found)
    if found == "not shown":
        observed = "curve worse" if _sign(row, "distance") < 0 else "no clear change"
    return row | {
        "verdict": "not comparable" if step.confounds else found,
        "also_differs": ", ".join(step.confounds),
        "adds_detail": step.adds_detail,
        "observed": observed,
    }


def _sign(step: Any, name: str) -> int:
    """1 for a clear improvement, -1 for the opposite, and otherwise 0."""
    if step[f"{name}_low"] > 0:
        return _MEASURES[name].better
    return -_MEASURES[name].better if step[f"{name}_high"] < 0 else 0


def _obstacle(step: dict[str, Any], poor: Rung, rich: Rung) -> str | None:
    """What would make a gain in steadiness no gain at all."""
    has_shrunk = step["spread_ratio"] < NARROW and step["spread_ratio_high"] < 1
    # Less spread than a caricature's is a gain, unless it goes too far.
    if has_shrunk and ("caricature" not in poor.faults or "collapsed" in rich.faults):
        return "collapsed"
    if has_copied_repeats(poor.part) or has_copied_repeats(rich.part):
        return "copied repeats"
    if _verdict(step) != "helped":
        return None
    if persona_share(rich.scores) < MOSTLY_NOISE:
        return "still noise"
    return "caricature" if "caricature" in rich.faults else None


def _verdict(step: dict[str, Any]) -> str:
    """Curve distance never earns credit alone: collapsing everyone to the average shortens it too."""
    signs = {name: _sign(step, name) for name in _MEASURES}
    better, worse = max(signs["persona_share"], signs["ari"]) > 0, min(signs.values()) < 0
    if better:
        return "mixed" if worse else "helped"
    if signs["distance"] > 0:
        return "mixed" if worse else "curve only"
    return "hurt" if min(signs["persona_share"], signs["ari"]) < 0 else "not shown"


def _findings(steps: pd.DataFrame) -> list[Finding | str]:
    """Every step of detail alone, and for each rung that none reaches, the least confounded step to it."""
    judged = steps[steps.also_differs == ""]
    findings: list[Finding | str] = [_judge(step) for _, step in judged.iterrows()]
    for _, own in steps[~steps.richer.isin(judged.richer)].groupby("richer", sort=False):
        from_the_nearest = [step for _, step in own.iloc[::-1].iterrows()]
        findings.append(_describe(min(from_the_nearest, key=lambda step: step.also_differs.count(","))))
    if not any(isinstance(finding, Finding) for finding in findings):
        evidence = "No two conditions differ in their profiles alone."
        findings.append(Finding("unclear", "It cannot be told", evidence, steps.richer.iloc[-1]))
    return sorted(findings, key=lambda finding: not isinstance(finding, Finding))


def _describe(step: "pd.Series[Any]") -> Finding | str:
    """A confounded step as it is, with no cause given for the change."""
    warnings = {
        "copied repeats": "The repeats are copies of each other, so they show nothing of steadiness.",
        "still noise": "The scores are still mostly noise.",
        "caricature": "The personas are caricatures.",
    }
    evidence = f"{_changes(step)} {warnings.get(step.observed, '')}".strip()
    if not step.adds_detail:
        return (
            f"From {step.poorer} to {step.richer}, the profiles are about as long and something else changes "
            f"({step.also_differs}), so this is no test of detail. {evidence}"
        )
    answer = (
        f"It cannot be told whether detail helped from {step.poorer} to {step.richer}, since more than the "
        f"profile changes ({step.also_differs})"
    )
    return Finding("unclear", answer, evidence, step.richer)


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
    outcome, answer = verdicts[step.verdict]
    return Finding(outcome, f"From {step.poorer} to {step.richer}, {answer}", _changes(step), step.richer)


def _changes(step: "pd.Series[Any]") -> str:
    changes = [
        f"{measure.changes[_sign(step, name)]}: the {measure.title} changed by "
        f"{with_interval(step[name], step[f'{name}_low'], step[f'{name}_high'], 3)}."
        for name, measure in _MEASURES.items()
        if not np.isnan(step[name])
    ]
    if step.observed == "collapsed":
        changes.insert(0, f"The SD between personas is {step.spread_ratio:.2f} times what it was.")
    elif _sign(step, "distance") > 0 and not np.isnan(step.sd_ratio):
        # Curves also come closer when everyone gives the average answer.
        changes.append(f"The SD of the scores is {step.sd_ratio:.2f} times what it was.")
    if np.isnan(step.persona_share):
        changes.append("Steadiness and distinctness need repeats.")
    return " ".join(changes)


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
