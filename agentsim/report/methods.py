"""The methods record: what a reader needs to judge and to repeat a run.

It follows the parts of the GUIDE-LLM checklist (llm-checklist.com) that a run can fill in.
"""

import json
import re
from collections import Counter
from itertools import count
from typing import Any

from agentsim.asking.methods import method_of
from agentsim.model.condition import Condition, Imported, Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.languages import LANGUAGES
from agentsim.model.twin import kinds_of_showing
from agentsim.report.design_methods import design_facts, stimuli
from agentsim.report.discussion_methods import discussion_record
from agentsim.report.facts import Facts, Topic, prompt_texts, template_texts
from agentsim.results.status import Status, Tally
from agentsim.store.reader import Reader
from agentsim.util.text import counted

FOR_THE_AUTHOR = Topic(
    "For the author to add",
    [
        ("Purpose", "Why a model was used, and how much of the work was automated."),
        ("Customisation", "Any fine-tuning of the model."),
        ("Personal data", "Whether profiles held any, and how it was protected."),
        ("Human validation", "How the synthetic answers were checked against people."),
        ("Code and data", "Where the study file and the run file can be had."),
        ("Interests", "Funding and competing interests."),
    ],
)


def methods_of(store: Reader, status: Status) -> list[Topic]:
    """How the answers were collected."""
    conditions = store.conditions()
    asked = {tally.condition for tally in status.tallies}
    topics = [_overview(store, conditions, status)]
    topics += [_condition(store, condition, status) for condition in conditions if condition.name in asked]
    instruments = {one.name: one for condition in conditions for one in condition.instruments}
    fielded = {one.name for own in conditions if isinstance(own, Simulated) for one in own.instruments}
    return [*topics, *(_instrument(one, one.name in fielded, conditions) for one in instruments.values())]


def _language(instrument: Instrument, conditions: list[Condition]) -> str | None:
    if not any(
        isinstance(one, Simulated) and one.template.phrases_for(instrument.language) for one in conditions
    ):
        return None
    return f"{LANGUAGES[instrument.language]}, model-translated and not checked by a native speaker."


def _instrument(instrument: Instrument, was_fielded: bool, conditions: list[Condition]) -> Topic:
    options = zip(instrument.codes or count(1), instrument.labels, strict=False)
    scoring = "A scale is the mean of its keyed items, if at least two thirds of them are answered."
    facts = [
        ("Title", instrument.title),
        ("Items", f"{sum(item.is_question for item in instrument.items):,}"),
        ("Options", "; ".join(f"{code} = {label}" for code, label in options if label)),
        ("Language of the built-in prompts", _language(instrument, conditions)),
        ("Scoring", scoring if instrument.key() else None),
        ("Skipped from the survey", "; ".join(instrument.skipped or ())),
        ("Adapted from the survey", "; ".join(instrument.adapted or ())),
        ("Citation", instrument.citation),
        ("Terms", instrument.terms),
    ]
    given = [(name, text) for name, text in facts if text]
    design = design_facts(instrument, was_fielded)
    return Topic(f"Instrument: {instrument.name}", [*given, *design], stimuli(instrument))


def _overview(store: Reader, conditions: list[Condition], status: Status) -> Topic:
    software = dict.fromkeys(", ".join(map(" ".join, versions.items())) for versions in store.versions())
    if status.is_imported:
        facts = [("Respondents", "The answers were imported. The run does not record who or what gave them.")]
    else:
        who = "Synthetic: a language model answered in the role of each persona. No person took part."
        if any(isinstance(one, Simulated) and one.population.source == "run" for one in conditions):
            who = (
                "Synthetic: a language model answered in the role of each persona. Twins were made from "
                "real people's data, which was given to the model and is kept in the run."
            )
        facts = [("Respondents", who), ("Usage and cost", status.usage)]
    if any(isinstance(one, Simulated) and method_of(one).reads_text for one in conditions):
        version = " and ".join(map(str, store.reader_versions())) or "none yet"
        reading = (
            f"By agentsim's reader, version {version}. A reply that did not state exactly "
            "one valid option was recorded as missing, and its item was asked again. Nothing was imputed."
        )
        facts.append(("Reading of replies", reading))
    return Topic("Overview", [*facts, ("Software", "; then ".join(software))])


def _condition(store: Reader, condition: Condition, status: Status) -> Topic:
    tallies = [tally for tally in status.tallies if tally.condition == condition.name]
    size = f"{counted(tallies[0].personas, 'respondent')}, {counted(condition.repeats, 'repeat')} each"
    facts, verbatim = [("Size", size)], []
    if isinstance(condition, Imported):
        facts.append(("Imported from", condition.origin))
    elif isinstance(condition, Simulated):
        facts += _simulation(store, condition)
        verbatim = _prompts(condition)
    facts += [(f"Missing data ({tally.instrument})", _missing(tally, condition)) for tally in tallies]
    of_the_talk, its_prompts = discussion_record(store, condition, status)
    return Topic(f"Condition: {condition.name}", facts + of_the_talk, verbatim + its_prompts)


def _simulation(store: Reader, condition: Simulated) -> Facts:
    asking = condition.asking
    facts = [("Personas", _personas(condition)), *_shown(store, condition)]
    facts += _calls(store, condition, "Model", of_profiles=False)
    if condition.writer:
        facts += _calls(store, condition, "Writer of profiles", of_profiles=True)
    method = method_of(condition).description.format(size=asking.items_per_request)
    if asking.reason:
        method += " Each came with a reason."
    memory = "None: each request stood alone."
    if asking.memory:
        memory = "The model saw its own earlier answers in the same repeat."
    order = f"Items {asking.item_order}, options {asking.option_order}"
    return [*facts, ("Method", method), ("Order", order), ("Memory", memory), ("Seed", str(condition.seed))]


def _shown(store: Reader, condition: Simulated) -> Facts:
    """What twins were told of their people."""
    if condition.population.source != "run":
        return []
    told = kinds_of_showing(member.persona for member in store.members(condition.name))
    attributes = dict.fromkeys(name for one in told for name in one.attributes)
    items = dict.fromkeys(name for one in told for name in one.answers)
    answers = "None"
    if items:
        answers = f"{', '.join(items)} of {told[0].instrument}. These are not scored as predictions."
    return [("Attributes shown", ", ".join(attributes) or "None"), ("Own answers shown", answers)]


def _prompts(condition: Simulated) -> Facts:
    texts = []
    for name, messages in condition.example_prompts.items():
        texts += prompt_texts(f"First prompt for {name}", messages)
    templates = [condition.template, condition.profile_template] if condition.writer else [condition.template]
    return texts + template_texts(templates)


def _missing(tally: Tally, condition: Condition) -> str:
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in tally.missing.most_common()) or "none"
    text = f"{tally.answered:,} of {tally.expected:,} answers were given. Missing: {reasons}."
    if tally.asked_again and isinstance(condition, Simulated):
        text += (
            f" {tally.asked_again:,} were asked again, in at most {condition.asking.attempts} attempts a run."
        )
    return text


def _personas(condition: Simulated) -> str:
    population = condition.population
    parts = [population.description]
    if population.write:
        parts.append(f"profile: {population.write}")
    if population.traits:
        parts.append(
            "planted traits: Big Five levels, drawn with the means, SDs and correlations of Johnson's "
            "IPIP-NEO-120 volunteers (osf.io/tbmh5) and stated in each profile"
        )
    if condition.writer:
        parts += [f"words asked for: {population.words}", f"fewest words accepted: {population.least_words}"]
    return "; ".join(parts)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _calls(store: Reader, condition: Simulated, title: str, of_profiles: bool) -> Facts:
    model = condition.writer if of_profiles else condition.model
    assert model
    groups = store.call_groups(condition.name, of_profiles)
    if not groups:
        return [(title, f"{model.name}, not yet called")]
    models = ", ".join(dict.fromkeys(str(group.model or "no name") for group in groups))
    first, last = min(group.first for group in groups), max(group.last for group in groups)
    sent: dict[str, Counter[str]] = {}
    for group in groups:
        for name, value in group.parameters.items():
            sent.setdefault(name, Counter())[_plain(value)] += group.calls
    calls = sum(group.calls for group in groups)
    parameters = [_parameter(name, values, calls) for name, values in sent.items()]
    if condition.asking.method == "probabilities" and not of_profiles:
        parameters.append(f"draws at temperature {model.settings.get('temperature', 1):g}")
    elif "temperature" not in sent:
        parameters.append("temperature was the provider's default")
    return [
        (title, f"{model.name}, through the {model.kind} backend, which reported itself as {models}"),
        (f"{title}: dates", f"{first} to {last} (UTC)"),
        (f"{title}: parameters", "; ".join(parameters)),
    ]


def _parameter(name: str, values: Counter[str], calls: int) -> str:
    text = f"{name} = {' or '.join(list(values)[:4])}"
    if len(values) > 4:
        text += " and others"
    if values.total() < calls:
        text += f" (in {values.total():,} of {calls:,} calls)"
    return text


def as_markdown(topics: list[Topic]) -> str:
    def inert(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>&$|~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))

    lines = ["# Methods record"]
    for topic in topics:
        lines += [
            "",
            f"## {inert(topic.title)}",
            "",
            *(f"- **{inert(name)}:** {inert(text)}" for name, text in topic.facts),
        ]
        for caption, text in topic.verbatim:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            lines += ["", f"{inert(caption)}:", "", f"{fence}text", text.rstrip(), fence]
    return "\n".join([*lines, ""])
