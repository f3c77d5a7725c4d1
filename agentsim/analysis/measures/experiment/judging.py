"""What an experiment's estimates come to, in words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.finding import Finding
from agentsim.analysis.measures.evidence import ALPHA, with_interval
from agentsim.analysis.measures.experiment.agreement import FEWEST_FOR_R, Agreement
from agentsim.analysis.measures.experiment.contrasts import FEWEST
from agentsim.analysis.measures.experiment.estimates import Estimates
from agentsim.errors import listing
from agentsim.stats.inference import Bounded
from agentsim.util.text import cell, counted

# Our judgement. The first two are in SDs of single answers.
_TRIFLING, _SMALL = 0.05, 0.2
_CLOSE = 0.5  # of the error of guessing that nothing has an effect
_TOLD = 3

MODEL_ONLY = (
    "The intervals are about this model with these prompts, and not about people, whose effects can differ "
    "in size and even in sign. Give a run of people as the option human to compare."
)


def by_itself(effects: pd.DataFrame, whose: str) -> Finding:
    tests = _tests(effects)
    if tests.empty:
        evidence = f"An interval needs {FEWEST} or more respondents at each level, and answers that can vary."
        return Finding("unclear", "There are too few answers to tell", evidence)
    clear = tests[tests.q < ALPHA]
    count = _how_many(len(clear), len(tests), "effect")
    if len(tests) > 1:
        count += ", allowing for the number of tests"
    evidence = f"{_largest(clear, _effect) if len(clear) else _largest(tests, _effect, 1)} {count}."
    if (clear.in_sds.abs() >= _TRIFLING).any():
        return Finding("pass", f"The factors change the {whose} answers", evidence)
    if (np.maximum(-tests.low, tests.high) < _SMALL * tests.sd).all():
        return Finding("fail", f"No factor changes the {whose} answers by as much as {_SMALL} SD", evidence)
    return Finding("unclear", "No effect of note is clear, but the sample cannot rule one out", evidence)


def beside_people(agreement: Agreement) -> Finding:
    evidence = " ".join(_agreement(agreement))
    error, size = agreement.error, agreement.exaggeration
    if agreement.wrong_signs.low:
        return Finding("fail", "Some of the people's effects are reversed in the personas", evidence)
    if error.low > _CLOSE:
        if size.low > 1:
            return Finding("fail", "The personas' effects are larger than the people's", evidence)
        if size.high < 1:
            return Finding("fail", "The personas' effects are smaller than the people's", evidence)
        return Finding("fail", "The personas' effects differ from the people's", evidence)
    if error.value <= _CLOSE and error.high < 1:
        return Finding("pass", "The personas' effects are close to the people's", evidence)
    if not agreement.clear:
        return Finding("unclear", "The people show no clear effect for the personas to match", evidence)
    return Finding("unclear", "It is open whether the personas' effects are close to the people's", evidence)


def _agreement(agreement: Agreement) -> Iterator[str]:
    if agreement.count < FEWEST_FOR_R:
        for row in agreement.table.dropna(subset="unit").itertuples():
            theirs = with_interval(row.people_estimate, row.people_low, row.people_high)  # type: ignore[arg-type]
            yield f"In the personas, {_effect(row)}; in the people, by {theirs}."
        yield f"A correlation needs {FEWEST_FOR_R} effects."
    elif np.isnan(agreement.observed_r):
        yield f"The {agreement.count:,} effects are all alike in one sample, so they have no correlation."
    else:
        net = "noise could account for all their spread in one sample"
        if not np.isnan(agreement.r.value):
            net = f"net of sampling noise, {with_interval(*agreement.r)}"
        observed = f"{agreement.observed_r:z.2f}"
        yield f"The {agreement.count:,} effects correlate {observed} with the people's; {net}."
    wrong, surely, perhaps = agreement.wrong_signs
    if agreement.clear and not perhaps:
        yield f"The personas have the right sign on the people's {counted(agreement.clear, 'clear effect')}."
    elif agreement.clear:
        yield (
            f"Of the people's {counted(agreement.clear, 'clear effect')}, the personas have the wrong sign "
            f"on {wrong} (surely on {surely}, and perhaps on {perhaps})."
        )
    if np.isfinite(agreement.exaggeration.value):
        yield f"Their effects are {_times(agreement.exaggeration)} as large as the people's."
        yield f"Their error is {_times(agreement.error)} that of guessing that nothing has an effect."
    else:
        yield "The people's effects are no larger than noise, so exaggeration has no figure."


def _times(ratio: Bounded) -> str:
    ends = f"{ratio.low:.2f} to {ratio.high:.2f}" if np.isfinite(ratio.high) else f"{ratio.low:.2f} and up"
    return f"{ratio.value:.2f} times (95% interval {ends})"


def on_interactions(table: pd.DataFrame) -> list[str]:
    def words(row: Any) -> str:
        return (
            f"the effect of {_contrast(row)} on {_outcome(row)} changes by {_figure(row)} as "
            f"{row.other_factor} goes from {_level(row.other_reference)} to {_level(row.other_level)}"
        )

    tests = _tests(table)
    if tests.empty:
        return []
    clear = tests[tests.q < ALPHA]
    count = f"{_how_many(len(clear), len(tests), 'interaction')}."
    if clear.empty:
        return [f"{count} An interaction takes far more respondents to find than a main effect does."]
    return [f"{count} {_largest(clear, words, 1)}"]


def on_subgroups(table: pd.DataFrame) -> list[str]:
    def words(row: Any) -> str:
        return (
            f"the effect of {_contrast(row)} on {_outcome(row)} changes by "
            f"{with_interval(row.gap, row.gap_low, row.gap_high)} as {row.attribute} goes from "
            f"{_level(row.compared_with)} to {_level(row.group)}"
        )

    tests = table if table.empty else _tests(table).dropna(subset="gap_q")
    if tests.empty:
        return ["The subgroups are too small for their effects to be compared."]
    clear = tests[tests.gap_q < ALPHA]
    count = _how_many(len(clear), len(tests), "difference")
    largest = _largest(clear.assign(in_sds=clear.gap / clear.sd), words, 1) if len(clear) else ""
    return [f"{count}, comparing the subgroups' effects. {largest}".strip()]


def remarks_on(estimates: Estimates, whose: str) -> Iterator[str]:
    """What was left out, and what could make an estimate mislead."""
    sample, effects = estimates.sample, estimates.effects
    yield from sample.remarks
    for name, values in sample.strangers.items():
        yield f"Some {whose} are left out of {name}, since {listing(sorted(values))} is not a level of it."
    if absent := [name for name, levels in sample.given.items() if not levels.any()]:
        yield f"None of the {whose} has a level of {listing(absent)}."
    uneven = [own.outcome.name for own in estimates.trials if any(own.unevenly_answered())]
    if uneven:
        yield (
            f"More of the {whose} answered {listing(dict.fromkeys(uneven))} at one level than at another. "
            "Those who did may differ from the start, so these effects may be biased."
        )
    if effects.empty:
        return
    if tangled := list(effects.factor[effects.estimate.isna()].unique()):
        yield f"Some effects of {listing(tangled)} are blank: the {whose} have too few of the combinations."
    if bare := int((effects.estimate.notna() & effects.low.isna()).sum()):
        yield (
            f"For the {whose}, {counted(bare, 'effect')} cannot be given an interval: a level has under "
            f"{FEWEST} respondents, or a number with no range was always the same."
        )


def remarks_on_design(estimates: Estimates) -> Iterator[str]:
    design = estimates.sample.design
    if design.undeclared:
        yield (
            f"The instrument does not deal out {listing(design.undeclared)}. Its differences are effects "
            "only if it was assigned at random."
        )
    if design.unused:
        yield f"No text or condition names {listing(design.unused)}, so no persona saw a difference."
    if estimates.one_armed:
        factors, outcomes = (listing(dict.fromkeys(own)) for own in zip(*estimates.one_armed, strict=True))
        yield (
            f"Only one arm of {factors} answered {outcomes}, so those arms cannot be compared there. If "
            "items are one question in different arms, say so, as in same.NAME=ID,ID."
        )
    for reason in estimates.refused:
        yield f"Left out: {reason}."


def _tests(table: pd.DataFrame) -> pd.DataFrame:
    return table if table.empty else table[table.low.notna() & ~table.mirrors]


def _largest(table: pd.DataFrame, words: Callable[[Any], str], most: int = _TOLD) -> str:
    rows = table.sort_values("in_sds", key=abs, ascending=False, kind="stable").head(most)
    return f"The largest: {'; '.join(map(words, rows.itertuples()))}."


def _effect(row: Any) -> str:
    return f"{_contrast(row)} moves {_outcome(row)} by {_figure(row)}"


def _contrast(row: Any) -> str:
    return f"{row.factor} {_level(row.level)} against {_level(row.reference)}"


def _outcome(row: Any) -> str:
    if row.is_conjoint:
        return f"a profile's chance in {row.outcome}"
    return f"the share of {_level(row.option)} in {row.outcome}" if row.option else str(row.outcome)


def _figure(row: Any) -> str:
    return with_interval(row.estimate, row.low, row.high)


def _level(name: str) -> str:
    return f"“{cell(name, 40)}”"


def _how_many(clear: int, tests: int, noun: str) -> str:
    if tests == 1:
        return f"The one {noun} {'is' if clear else 'is not'} clear of chance"
    return f"{clear:,} of {tests:,} {noun}s {'is' if clear == 1 else 'are'} clear of chance"
