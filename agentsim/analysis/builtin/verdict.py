"""One word for each condition: how far its answers can be trusted, and for what."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis
from agentsim.analysis.finding import Outcome
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.independence import cautious_design_effect, talk_remarks
from agentsim.analysis.measures.pairing import has_no_persona
from agentsim.analysis.measures.quality.faults import USUAL_ITEM_R, USUAL_SD, faults_of, mean_gaps, peoples_sd
from agentsim.analysis.measures.quality.people import People, people_for, people_in
from agentsim.analysis.measures.quality.spread import Sample
from agentsim.analysis.measures.traits import has_planted_traits
from agentsim.analysis.options import Human
from agentsim.stats.inference import mean
from agentsim.store.reader import open_reader
from agentsim.util.text import counted

_FEWEST_TO_FAIL, _FEWEST_TO_PASS = 8, 20


class _Advice(NamedTuple):
    outcome: Outcome
    meaning: str
    use_for: str
    not_for: str
    try_next: str


_ADVICE = {
    "noise": _Advice(
        "fail",
        "the answers have little to do with who is answering",
        "Checking that the study runs and that its replies can be read.",
        "Any claim about personas, groups or scales.",
        'Use a stronger model, or give the personas a character, as traits = "big-five" does.',
    ),
    "caricature": _Advice(
        "fail",
        "the answers are more extreme or more consistent than people's",
        "Checking which way an item or a scale points.",
        "Effect sizes, reliabilities, correlations or power analyses, which will all be too good.",
        "Describe lives rather than listing traits, and include mild and mixed characters.",
    ),
    "collapsed": _Advice(
        "fail",
        "the respondents are far more alike than people are",
        "Seeing what the model takes a typical answer to be.",
        "Spreads, shares of options, differences between groups or power analyses.",
        'Make the profiles differ in what you ask about, as traits = "big-five" does for personality.',
    ),
    "skewed": _Advice(
        "fail",
        "the mean scores are far from people's",
        "Comparing personas or conditions with each other, as a pilot.",
        "Means, shares or norms of any population.",
        'Try prompt = "antialign", or correct the means with some people\'s answers and rectify.',
    ),
    "plausible": _Advice(
        "pass",
        "the answers show none of the usual faults",
        "Piloting items, scales and analyses, and finding hypotheses to test on people.",
        "Estimates about any real population.",
        "Ask some real people the same items, and give their run as the option human.",
    ),
    "untested": _Advice(
        "unclear",
        "there are too few respondents to judge",
        "Checking that the study runs, and reading single answers.",
        "Any claim that the answers are like people's.",
        f"Ask more personas. A pass takes at least {_FEWEST_TO_PASS}.",
    ),
}
_NO_SIGNAL_TEST = _ADVICE["untested"]._replace(
    meaning="nothing here can tell signal from noise",
    try_next="Ask twice or more at a temperature above 0, give the items scales, or read fidelity.",
)
_NO_PERSONA = _ADVICE["untested"]._replace(
    meaning="this is the model with no persona",
    use_for="A baseline for the conditions that have personas.",
    try_next="Read the verdicts of the conditions that have personas.",
)


@dataclass(frozen=True)
class _Case:
    """`faults` names the figures behind each fault that is beyond chance, the gravest first."""

    part: Responses
    sample: Sample
    people: People | None
    figures: dict[str, float]
    faults: dict[str, list[str]]
    doubts: list[str]


@analysis(needs=Needs(draws=True), question="How far can these answers be trusted?", allows_for_talk=True)
def verdict(run: Snapshot, *, human: Human = None) -> Result:
    """Noise, caricature, collapsed, skewed, plausible or untested, with what the answers are good for."""

    def one(part: Responses) -> Result:
        people, remarks = people_for(part), []
        if human is not None:
            try:
                both = beside_people(human, part)
                part, people, remarks = both.part, people_in(both.people, human), both.remarks
            except NotApplicable as error:  # the run may hold people for only some of the instruments
                remarks = [f"The run of people is not used: that needs {error.need}."]
        case = _measure(part, people)
        word, advice = _judge(case)
        finding = Finding(advice.outcome, f"{word.capitalize()}: {advice.meaning}", _evidence(case, word))
        row = {"verdict": word, "use_for": advice.use_for, "not_for": advice.not_for}
        row |= {"try_next": advice.try_next} | _columns(case) | _cost(run.path, part)
        next_steps = f"Use for: {advice.use_for} Not for: {advice.not_for} Try next: {advice.try_next}"
        tables = {"verdict": pd.DataFrame([row]), "scales": _scales(case)}
        return Result([finding, next_steps, *remarks, *talk_remarks([part])], tables)

    return run.each(one)


def _measure(part: Responses, people: People | None) -> _Case:
    sample = Sample.of(within_arms(part))
    found = (
        faults_of(sample, people, part.seed, cautious_design_effect(part))
        if len(sample) >= _FEWEST_TO_FAIL
        else []
    )
    faults: dict[str, list[str]] = {}
    for fault in found:
        if fault.is_firm:
            faults.setdefault(fault.verdict, []).append(fault.figure)
    doubts = [fault.verdict for fault in found if not fault.is_firm]
    return _Case(part, sample, people, sample.figures(), faults, doubts)


def _judge(case: _Case) -> tuple[str, _Advice]:
    if case.faults:
        word = next(iter(case.faults))
        return word, _fitted(_ADVICE[word], case)
    if has_no_persona(case.part):
        return "untested", _NO_PERSONA
    if case.doubts or len(case.sample) < _FEWEST_TO_PASS:
        return "untested", _ADVICE["untested"]
    if np.isnan(case.figures["persona_share"]) and np.isnan(case.figures["item_r"]):
        return "untested", _NO_SIGNAL_TEST
    return "plausible", _fitted(_ADVICE["plausible"], case)


def _fitted(advice: _Advice, case: _Case) -> _Advice:
    """The advice, less what this run has done already."""
    has_people = case.people is not None and case.people.has_same_items
    if advice.outcome == "pass" and has_people:
        advice = advice._replace(try_next="Read fidelity, which sets each item beside the people's answers.")
    elif advice.outcome == "pass" and not case.part.simulated:  # imported answers may be people's own
        advice = advice._replace(
            not_for="Estimates about any real population, if a model gave the answers.",
            try_next="If a model gave them, compare them with a sample of people, as the option human.",
        )
    if not has_planted_traits(case.part):
        return advice
    if advice.outcome == "pass":
        return advice._replace(
            use_for="Piloting items, scales and analyses on respondents whose traits are known.",
            not_for="Estimates about any real population, or findings about the planted traits.",
        )
    return advice._replace(try_next="Try another model or prompt, and read adherence.")


def _evidence(case: _Case, word: str) -> str:
    has_share = not np.isnan(case.figures["persona_share"])
    usual = ["persona_share" if has_share else "item_r", "sd", "item_r"]
    if word == "plausible" and case.people:
        usual[-1] = "means"
    deciding = [figure for figures in case.faults.values() for figure in figures]
    if word == "noise":  # the spread of noise means nothing
        deciding, usual = case.faults["noise"], ["persona_share", "item_r"]
    described = (_described(figure, case) for figure in dict.fromkeys([*deciding, *usual]))
    sentences = list(filter(None, described))[:3]

    if word == "untested":
        sentences.insert(0, f"It has {counted(len(case.sample), 'respondent')} with scores.")
        if case.doubts:
            sentences.append(f"That points to the verdict {case.doubts[0]}, but could be chance.")
    elif word != "noise" and (others := list(case.faults)[1:]):
        sentences.append(f"They would also fail as {' and as '.join(others)}.")
    if case.people and any("people's" in sentence for sentence in sentences):
        sentences.append(f"People's figures are from {case.people.title}.")
    if word == "plausible":
        if not case.people:
            sentences.append("The means are not checked, for lack of a sample to compare them with.")
        sentences.append("This shows no match to any real population.")
    return " ".join(sentences)


def _described(figure: str, case: _Case) -> str | None:
    """A figure beside people's, unless it could not be measured."""
    sample, people = case.sample, case.people
    if figure == "means":
        assert people
        gaps = np.nan_to_num(mean_gaps(sample, people))
        worst = int(np.abs(gaps).argmax())
        return (
            f"The mean furthest from people's is that of {sample.scales[worst]}: "
            f"{sample.lowest[worst] + sample.width[worst] * sample.means[worst]:z.2f} against "
            f"{people.means[worst]:z.2f}, a gap of {abs(gaps[worst]):.1f} of their SDs."
        )
    value = case.figures[figure]
    if np.isnan(value):
        return None
    if figure == "persona_share":
        usual = "" if sample.has_single_items else "; a retest of people is expected to reach 70%"
        return f"Of the variance of scores, {value:.0%} comes back when a persona is asked again{usual}."
    if figure == "sd" and sample.has_single_items and not people:
        return f"The SD of answers is {value:.0%} of their range."
    if figure == "sd":
        theirs = f"{USUAL_SD[0]:.0%} to {USUAL_SD[1]:.0%} on other questionnaires"
        if people:
            theirs = f"{peoples_sd(sample, people):.0%}"
        return f"The SD of scores is {value:.0%} of their range, against people's {theirs}."
    if figure == "item_r":
        theirs = f"{USUAL_ITEM_R[0]} to {USUAL_ITEM_R[1]} on other questionnaires"
        if people:
            theirs = f"{people.item_r:z.2f}"
        return f"Items of one scale correlate {value:z.2f}, against people's {theirs}."
    if people:
        return f"Different scales correlate {value:.2f} in size, against people's {people.scale_r:.2f}."
    return f"Different scales correlate {value:.2f} in size, as if they were one."


def _columns(case: _Case) -> dict[str, Any]:
    sample, people, figures = case.sample, case.people, case.figures
    return {
        "personas": len(sample),
        "persona_share": figures["persona_share"],
        "item_r": figures["item_r"],
        "people_item_r": people.item_r if people else np.nan,
        "sd_of_range": figures["sd"],
        "people_sd_of_range": peoples_sd(sample, people) if people else np.nan,
        "scale_r": figures["scale_r"],
        "people_scale_r": people.scale_r if people else np.nan,
        "mean_gap": np.sqrt(mean(mean_gaps(sample, people) ** 2)) if people else np.nan,
        "outer_share": sample.outer,
    }


def _scales(case: _Case) -> pd.DataFrame:
    sample, people = case.sample, case.people
    return pd.DataFrame(
        {
            "scale": sample.scales,
            "mean": sample.lowest + sample.width * sample.means,
            "sd": sample.width * sample.sds,
            "people_mean": people.means if people else np.nan,
            "people_sd": people.sds if people else np.nan,
            "gap_in_sds": mean_gaps(sample, people) if people else np.nan,
        }
    )


def _cost(path: Path, part: Responses) -> dict[str, Any]:
    """Of the whole condition. A reply that conditions share counts for the one that asked for it."""
    if not part.simulated:
        return {"calls": np.nan, "tokens": np.nan, "cost_usd": np.nan}
    with open_reader(path) as store:
        spent = store.spending(part.condition.name)
    return {
        "calls": spent.calls,
        "tokens": spent.input_tokens + spent.output_tokens,
        "cost_usd": np.nan if spent.unpriced else spent.usd,
    }
