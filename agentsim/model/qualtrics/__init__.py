"""A Qualtrics survey (.qsf) as the keys of an instrument. Nothing in it is executed or fetched."""

import logging
import re
from copy import deepcopy
from functools import lru_cache
from itertools import combinations
from pathlib import Path

from agentsim.errors import InputError, listing
from agentsim.model.exported import Exported
from agentsim.model.languages import LANGUAGES
from agentsim.model.qualtrics.conditions import are_exclusive
from agentsim.model.qualtrics.ledger import Ledger, Scope
from agentsim.model.qualtrics.placing import is_passed_over
from agentsim.model.qualtrics.scripts import does_something
from agentsim.model.qualtrics.survey import Survey, survey_of, survey_text
from agentsim.model.qualtrics.tree import Flattened, Group, nodes_in, step, without_idle_values
from agentsim.model.qualtrics.walk import Walk
from agentsim.util.settings import Keys, within
from agentsim.util.text import counted

log = logging.getLogger(__name__)

_MOST_LISTED = 500


def keys_of_survey(path: Path, skip_unsupported: bool = False) -> Keys:
    return deepcopy(_keys(survey_text(path), path, skip_unsupported))


@lru_cache(maxsize=2)
def _keys(text: str, path: Path, skip_unsupported: bool) -> Keys:
    """Each condition of a study reads its instrument, and one translation and one notice serve them all."""
    with within(path):
        keys = _translated(survey_of(text), path.stem)
        skipped = keys.get("skipped", [])
        if skipped and not skip_unsupported:
            raise InputError(
                f"{counted(len(skipped), 'part')} of it cannot be reproduced; to go on without, pass "
                f"--skip-unsupported to convert or import, or set skip_unsupported = true:{_list(skipped)}"
            )
        if not keys["qualtrics"]["items"]:
            because = f" ({listing(skipped, 3)})" if skipped else ""
            raise InputError(f"its flow has no question that can be asked{because}; add one")
    for heading, lines in (("Skipped", skipped), ("Adapted", keys.get("adapted"))):
        if lines:
            log.warning("%s in %s:%s", heading, path.name, _list(lines))
    return keys


def _list(lines: list[str]) -> str:
    rest = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return "".join(f"\n  {line}" for line in [*lines[:_MOST_LISTED], *rest])


def _translated(survey: Survey, name: str) -> Keys:
    ledger = Ledger(survey)
    whole = Group(name, Walk(ledger).nodes(survey.flow, Scope()))
    _remark_on_the_whole(ledger)
    _join_outcomes(ledger)
    # A field is empty until it is set, which may be in a part that was left out.
    never_set = set(ledger.fields.names.values()) - ledger.factors.keys() - _names_set(whole)
    whole.members.insert(0, step("start", "set", values=dict.fromkeys(sorted(never_set), "")))
    used = without_idle_values(whole)
    flat = Flattened(whole, ledger.fresh)
    factors = {factor: levels for factor, levels in ledger.factors.items() if factor in used}
    keys = {
        "name": name,
        "title": " ".join(survey.title.split()),
        "language": _language(ledger),
        "memory": True,
        "skipped": list(ledger.skipped),
        "adapted": [f"{listing(names, 30)}: {remark}" for remark, names in ledger.adapted.items()],
        "factors": factors,
        "blocks": flat.blocks,
        "items": flat.items,
        "qualtrics": _exported(ledger, factors),
    }
    return {key: value for key, value in keys.items() if value}


def _language(ledger: Ledger) -> str | None:
    """That of the prompts, if it is not English. Qualtrics has codes such as DE and PT-BR."""
    code = ledger.survey.language.lower().partition("-")[0]
    if code and code not in LANGUAGES:
        ledger.adapt(
            "language", f"there are no built-in prompts in {code:.10}, so instructions are in English"
        )
    return code if code in LANGUAGES and code != "en" else None


def _names_set(whole: Group) -> set[str]:
    return {name for node in nodes_in(whole) if isinstance(node, dict) for name in node.get("values", ())}


def _remark_on_the_whole(ledger: Ledger) -> None:
    survey = ledger.survey
    for place in ("Header", "Footer"):
        scripts = re.split(r"(?i)<script\b[^<>]*>", survey.options[place].text)[1:]
        if any(does_something(script.partition("</script")[0]) for script in scripts):
            ledger.adapt(place.lower(), "its JavaScript is not run")
    if survey.has_quotas:
        ledger.adapt("quotas", "none is taken to be full")
    for question in ledger.in_flow:
        is_unreached = (
            question in ledger.unreached and question not in ledger.placed and question not in ledger.lost
        )
        if is_unreached and not is_passed_over(survey.question(question), ledger):
            ledger.adapt(ledger.tag(question), "no persona can come to it, so it is left out")


def _join_outcomes(ledger: Ledger) -> None:
    """Items in different arms are one outcome if they end in the same question, and have the same options."""
    alike: dict[str, list[Keys]] = {}
    for item, words in ledger.questions:
        asked = re.split(r"(?<=[.!])\s+|\n", words.strip())
        last = max((place for place, sentence in enumerate(asked) if "?" in sentence), default=0)
        answers = [item.get(key) for key in ("kind", "labels", "codes", "range", "total")]
        alike.setdefault(repr((" ".join(asked[last:]).split(), answers)), []).append(item)
    for items in alike.values():
        ways = [ledger.ways[item["id"]] for item in items]
        are_copies = len({ledger.exported_items[item["id"]]["id"] for item in items}) == 1
        pairs = ((one, other) for first, second in combinations(ways, 2) for one in first for other in second)
        if len(items) > 1 and (are_copies or all(are_exclusive(*pair) for pair in pairs)):
            for item in items:
                item["outcome"] = items[0]["id"]


def _exported(ledger: Ledger, factors: dict[str, list[str]]) -> Exported:
    levels = {factor: ledger.exported_levels[factor] for factor in factors}
    for item, (first, *others) in ledger.ways.items():
        for factor in first.keys() & factors.keys():
            allowed = first[factor].union(*(way.get(factor, factors[factor]) for way in others))
            if len(allowed) == len(factors[factor]):
                continue
            for level in allowed:
                levels[factor][level]["items"] = (*levels[factor][level].get("items", ()), item)
    return {"items": ledger.exported_items, "factors": levels} if levels else {"items": ledger.exported_items}
