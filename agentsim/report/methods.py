"""The methods record: what a reader needs to judge and to repeat a run.

It follows the parts of the GUIDE-LLM checklist (llm-checklist.com) that a run can fill in.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from agentsim.model.condition import Condition
from agentsim.results.responses import conditions_of
from agentsim.results.status import Status
from agentsim.store.reader import Reader
from agentsim.util.text import counted

_METHODS = {
    "choice": (
        "The model wrote each answer, in sheets of up to {size} items. Repeats were sampled separately."
    ),
    "probabilities": (
        "The probability of each option was read from the model's tokens, one "
        "item at a time. Repeats are seeded draws from those."
    ),
    "stated": (
        "The model stated a probability for each option, in sheets of up to {size} "
        "items. Repeats are seeded draws from those."
    ),
}
_SOURCES = {
    "file": "A table of personas",
    "objects": "Personas defined in Python",
    "census": "Census skeletons drawn by weight",
    "nemotron": "NVIDIA's synthetic Nemotron-Personas (CC BY 4.0)",
    "wikidata": "Fictional characters from Wikidata (CC0), with their Wikipedia articles (CC BY-SA 4.0)",
    "none": "No persona: the model's own baseline",
}
_FOR_THE_AUTHOR = [
    ("Purpose", "Why a model was used, and how much of the work was automated."),
    ("Customisation", "Any fine-tuning of the model."),
    ("Personal data", "Whether profiles held any, and how it was protected."),
    ("Human validation", "How the synthetic answers were checked against people."),
    ("Code and data", "Where the study file and the run file can be had."),
    ("Interests", "Funding and competing interests."),
]


@dataclass(frozen=True)
class Section:
    """Facts as names and sentences, and texts that are shown to the letter."""

    title: str
    facts: list[tuple[str, str]]
    verbatim: list[tuple[str, str]] = field(default_factory=list)


def methods_of(store: Reader, status: Status) -> list[Section]:
    conditions = conditions_of(store)
    asked = {tally.condition for tally in status.tallies}
    sections = [_overview(store, conditions, status)]
    sections += [_condition(store, condition, status) for condition in conditions if condition.name in asked]
    for instrument in {one.name: one for condition in conditions for one in condition.instruments}.values():
        options = "; ".join(
            f"{number} = {label}" for number, label in enumerate(instrument.labels, 1) if label
        )
        facts = [("Title", instrument.title), ("Items", f"{len(instrument.items):,}"), ("Options", options)]
        facts += [
            (
                "Scoring",
                "A scale is the mean of its keyed items, if at least two thirds of them are answered.",
            )
        ] * bool(instrument.key())
        facts += [("Citation", instrument.citation), ("Terms", instrument.terms)]
        sections.append(
            Section(f"Instrument: {instrument.name}", [(name, text) for name, text in facts if text])
        )
    return [*sections, Section("For the author to add", _FOR_THE_AUTHOR)]


def _overview(store: Reader, conditions: list[Condition], status: Status) -> Section:
    software = dict.fromkeys(", ".join(map(" ".join, versions.items())) for versions in store.versions())
    if all(condition.imported_from for condition in conditions):
        facts = [("Respondents", "The answers were imported. The run does not record who or what gave them.")]
    else:
        facts = [
            (
                "Respondents",
                "Synthetic: a language model answered in the role of each persona. No person took part.",
            ),
            ("Usage and cost", status.usage),
        ]
    if not all(condition.imported_from or condition.scores_in_process for condition in conditions):
        reading = (
            f"By agentsim's reader, version {store.reader_version()}. A reply that did not state exactly "
            "one valid option was recorded as missing, and its item was asked again. Nothing was imputed."
        )
        facts.append(("Reading of replies", reading))
    return Section("Overview", [*facts, ("Software", "; then ".join(software))])


def _condition(store: Reader, condition: Condition, status: Status) -> Section:
    tallies = [tally for tally in status.tallies if tally.condition == condition.name]
    facts = [
        ("Size", f"{counted(tallies[0].personas, 'respondent')}, {counted(condition.repeats, 'repeat')} each")
    ]
    verbatim: list[tuple[str, str]] = []
    if condition.imported_from:
        facts.append(("Imported from", condition.imported_from))
    else:
        asking = condition.asking
        facts += [
            ("Personas", _personas(condition)),
            *_calls(store, condition, "Model", of_profiles=False),
            *(_calls(store, condition, "Writer of profiles", of_profiles=True) if condition.writer else []),
            (
                "Method",
                _METHODS[asking.method].format(size=asking.items_per_request)
                + " Each came with a reason." * asking.reason,
            ),
            ("Order", f"Items {asking.item_order}, options {asking.option_order}"),
            (
                "Memory",
                "The model saw its own earlier answers in the same repeat."
                if asking.memory
                else "None: each request stood alone.",
            ),
            ("Seed", str(condition.seed)),
        ]
        for name, messages in condition.example_prompts.items():
            verbatim += [
                (f"First prompt for {name}: {message['role']} message", message["content"])
                for message in messages
            ]
        for prompt in filter(None, (condition.prompt, condition.writing_prompt)):
            verbatim += [
                (f"Template {name}", source)
                for name, source in {prompt.name: prompt.source, **prompt.includes}.items()
            ]
    for tally in tallies:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.missing.most_common()) or "none"
        again = (
            f" {tally.asked_again:,} were asked again, in at most {condition.asking.attempts} attempts a run."
            if tally.asked_again
            else ""
        )
        facts.append(
            (
                f"Missing data ({tally.instrument})",
                f"{tally.answered:,} of {tally.expected:,} answers were given. Missing: {reasons}.{again}",
            )
        )
    return Section(f"Condition: {condition.name}", facts, verbatim)


def _personas(condition: Condition) -> str:
    settings = condition.personas
    text = _SOURCES[settings.source]
    if settings.is_adult:
        text += " from the US workforce of 1994 (UCI Adult, doi:10.24432/C5XW20)"
    elif origin := settings.population:
        text += f" ({origin if isinstance(origin, str) else ', '.join(origin)})"
    details = {"where": settings.where, "quotas": settings.stored().get("quotas"), "profile": settings.write}
    if settings.traits:
        details["planted traits"] = (
            "Big Five levels, drawn with the means, SDs and correlations of Johnson's IPIP-NEO-120 "
            "volunteers (osf.io/tbmh5) and stated in each profile"
        )
    if condition.writer:
        details |= {"words asked for": settings.target_words, "fewest words accepted": settings.least_words}
    details["ages as of"] = settings.as_of.isoformat() if settings.source == "wikidata" else None
    return "; ".join([text, *(f"{name}: {_plain(value)}" for name, value in details.items() if value)])


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _calls(store: Reader, condition: Condition, title: str, of_profiles: bool) -> list[tuple[str, str]]:
    backend = condition.writer if of_profiles else condition.backend
    assert backend
    groups = store.call_groups(condition.name, of_profiles)
    if not groups:
        return [(title, f"{backend.model}, not yet called")]
    models = ", ".join(dict.fromkeys(str(group.model or "no name") for group in groups))
    first, last = min(group.first for group in groups), max(group.last for group in groups)
    sent: dict[str, Counter[str]] = {}
    for group in groups:
        for name, value in group.parameters.items():
            sent.setdefault(name, Counter())[_plain(value)] += group.calls
    calls = sum(group.calls for group in groups)
    parameters = [
        f"{name} = {' or '.join(list(values)[:4])}{' and others' * (len(values) > 4)}"
        + (f" (in {values.total():,} of {calls:,} calls)" if values.total() < calls else "")
        for name, values in sent.items()
    ]
    if condition.asking.method == "probabilities" and not of_profiles:
        parameters.append(
            f"draws at temperature {1 if backend.temperature is None else backend.temperature:g}"
        )
    elif "temperature" not in sent:
        parameters.append("temperature was the provider's default")
    return [
        (title, f"{backend.model}, through the {backend.kind} backend, which reported itself as {models}"),
        (f"{title}: dates", f"{first} to {last} (UTC)"),
        (f"{title}: parameters", "; ".join(parameters)),
    ]


def as_markdown(sections: list[Section]) -> str:
    def inert(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>&$|~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))

    lines = ["# Methods record"]
    for section in sections:
        lines += [
            "",
            f"## {inert(section.title)}",
            "",
            *(f"- **{inert(name)}:** {inert(text)}" for name, text in section.facts),
        ]
        for caption, text in section.verbatim:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            lines += ["", f"{inert(caption)}:", "", f"{fence}text", text.rstrip(), fence]
    return "\n".join([*lines, ""])
