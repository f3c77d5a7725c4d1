"""Giving a question its place and its ids in the instrument, or passing over it."""

import re
from itertools import chain, count

from agentsim.model.qualtrics.conditions import Condition
from agentsim.model.qualtrics.ledger import Asked, Ledger, Scope
from agentsim.model.qualtrics.questions import Question
from agentsim.model.qualtrics.scripts import does_something
from agentsim.model.qualtrics.survey import Part, Unsupported, is_text
from agentsim.model.qualtrics.tree import Group, Node, shown_if
from agentsim.model.qualtrics.validation import Validation
from agentsim.model.qualtrics.wording import wording

_ASKS_FOR_ID = re.compile(
    r"\byour (unique )?(prolific|m?turk|(mturk )?worker|sona|connect)( participant)? id\b", re.I
)
_LONGEST_REQUEST = 400


def is_passed_over(source: Part, ledger: Ledger) -> bool:
    return _asks_nothing(source, ledger) and not does_something(source["QuestionJS"].text)


def _asks_nothing(source: Part, ledger: Ledger) -> bool:
    """Timers, browser data and captchas, and the box for a panel's id, which would identify people."""
    kind, text = source["QuestionType"].text, source["QuestionText"].text
    if kind != "TE" or source["Selector"].text != "SL":
        return kind in ("Timing", "Meta", "Captcha")
    default = re.fullmatch(r"\$\{e://Field/(.+)\}", source["DefaultChoices"]["TEXT"]["Text"].text.strip())
    if default and ledger.fields.is_panel_id(default[1]):
        return True
    return len(text) < _LONGEST_REQUEST and _ASKS_FOR_ID.search(text) is not None


def placed(name: str, gate: Condition, ledger: Ledger, scope: Scope) -> list[Node]:
    source = ledger.survey.question(name)
    prefix = f"{scope.loop.key}_" if scope.loop else ""
    key, tag = prefix + name, prefix + ledger.tag(name)
    if gate is False:
        ledger.placed.setdefault(key, [])
        return []
    if does_something(source["QuestionJS"].text):
        raise Unsupported("has JavaScript that does more than style the page")
    if source["Graphics"] or (is_text(source) and source["Selector"].text in ("GRB", "FLB")):
        raise Unsupported("has an image or a file")
    if _asks_nothing(source, ledger):
        return []
    scope = scope.given(gate, ledger.factors)
    if is_text(source) or _leaves_no_choice(source):
        nodes = _note(source, key, tag, ledger, scope)
    else:
        nodes = _question(source, key, tag, ledger, scope)
    return shown_if(gate, f"if {tag}", [Group(tag, nodes)] if nodes else [])


def _leaves_no_choice(source: Part) -> bool:
    """As does a consent form whose one option is "I agree"."""
    choices = list(source["Choices"])
    if source["QuestionType"].text != "MC" or len(choices) != 1 or source["DynamicChoices"]:
        return False
    is_a_box = source["Selector"].text.startswith("MA") and not Validation(source).is_forced
    return not is_a_box and not choices[0]["TextEntry"].is_on


def _note(source: Part, key: str, tag: str, ledger: Ledger, scope: Scope) -> list[Node]:
    text = wording(source["QuestionText"].text, ledger, scope)
    if not is_text(source):
        option = wording(next(iter(source["Choices"]))["Display"].text, ledger, scope)
        text = f"{text}\n\n[x] {option}".strip()
        ledger.adapt(tag, "it has one option, so it is shown as a text, with that option chosen")
    copies = ledger.placed.setdefault(key, [])
    if not text:
        return []
    own = ledger.fresh(tag)
    copies.append({"": Asked(own, "note")})
    return [{"id": own, "kind": "note", "text": text}]


def _question(source: Part, key: str, tag: str, ledger: Ledger, scope: Scope) -> list[Node]:
    """Qualtrics lets two questions have one name. The later gets its own id added."""
    longer = f"{tag}_{key.rpartition('_')[2]}"
    for attempt, stem in enumerate(chain([tag, longer], (f"{longer}_{number}" for number in count(2)))):
        question = Question(source, key, tag, stem, ledger, scope)
        nodes = question.nodes()
        if ledger.are_free(question.columns):
            break
        if attempt and ledger.are_free(set(question.columns)):
            raise Unsupported("has two rows with one export tag")
    ledger.take(question.columns)
    if key in ledger.placed:
        ledger.adapt(tag, "earlier answers decide where it is asked, so it has an item for each place")
    elif stem != tag:
        ledger.adapt(stem, "an earlier question has its name, so its id is added")
    for own, parts in question.parts.items():
        ledger.placed.setdefault(own, []).append(parts)
    for item, exported, words in question.items:
        ledger.exported_items[item["id"]] = exported
        ledger.questions.append((item, words))
        ledger.ways[item["id"]] = [scope.required]
    for remark in question.remarks:
        ledger.adapt(tag, remark)
    return nodes
