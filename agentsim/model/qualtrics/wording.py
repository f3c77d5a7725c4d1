"""A text of the survey as a text of the instrument: plain, and with our pipes in place of Qualtrics'."""

import re

from agentsim.model.piping import Pipe, escaped
from agentsim.model.qualtrics.ledger import Ledger, Parts, Scope
from agentsim.model.qualtrics.locators import Locator, locator_of
from agentsim.model.qualtrics.markup import plain_text
from agentsim.model.qualtrics.survey import Unsupported

_PIPED = re.compile(r"\$\{(\w{1,9})://([^{}]{0,300})\}")
_SLOT = "\x00"  # which no text of the survey has


def wording(html: str, ledger: Ledger, scope: Scope) -> str:
    ledger.spend(html)
    # What is the same for everyone goes in first, since it may itself be HTML, with pipes.
    text = plain_text(_PIPED.sub(lambda found: _fixed(found, ledger, scope), html))
    if "$e{" in text:
        raise Unsupported("has a formula")
    pipes = [_pipe(source, path, ledger, scope) for source, path in _PIPED.findall(text)]
    filled = iter(filter(None, pipes))
    slots = iter(_SLOT if pipe else "" for pipe in pipes)
    text = escaped(_PIPED.sub(lambda _: next(slots), text))
    return re.sub(_SLOT, lambda _: next(filled), text).strip()


def one_line(html: str, ledger: Ledger, scope: Scope) -> str:
    return " ".join(wording(html, ledger, scope).split())


def _fixed(found: re.Match[str], ledger: Ledger, scope: Scope) -> str:
    source, path = found.groups()
    text = found[0]
    if source == "lm" and path.startswith("Field/"):
        text = scope.loop.fields.get(path.removeprefix("Field/"), "") if scope.loop else ""
    elif source == "q" and re.search("/(QuestionText|ChoiceDescription/.+)$", path):
        locator = locator_of(f"q://{path}")
        if question := ledger.survey.questions.get(locator.question):
            choice = question["Choices"][locator.rest]["Display"]
            text = choice.text if locator.rest else question["QuestionText"].text
    ledger.spend(text)
    return text


def _pipe(source: str, path: str, ledger: Ledger, scope: Scope) -> str:
    if source == "e":
        return _field(path.removeprefix("Field/"), ledger)
    if source == "lm" and scope.loop is None:
        return ""
    if source == "lm" and scope.loop:
        known = {"CurrentLoopNumber": scope.loop.number, "TotalLoops": scope.loop.total}
        if text := known.get(path):
            return text
    if source == "q":
        locator = locator_of(f"q://{path}")
        quoted = [_quoted(locator, parts) for parts in locator.copies(ledger, scope)]
        if all(quoted):
            return "".join(str(Pipe("answers", name)) for name in quoted)
    raise Unsupported(f"pipes in {source}://{path:.60}")


def _field(own: str, ledger: Ledger) -> str:
    fields = ledger.fields
    if fields.is_panel_id(own):
        return ""
    name = fields.name(own)
    return str(Pipe("factors", name)) if name else ""


def _quoted(locator: Locator, parts: Parts) -> str:
    found = locator.entry(parts)
    group, _, row = locator.rest.partition("/")
    if locator.selector == "ChoiceGroup" and group in ("SelectedChoices", "SelectedChoicesTextEntry"):
        quotes_boxes = group != "SelectedChoices" and any(key.endswith("/TEXT") for key in parts)
        found = None if quotes_boxes else parts.get("")
    elif locator.selector == "ChoiceGroup" and group == "SelectedAnswers":
        found = parts.get(row)
    elif locator.selector == "SelectedAnswer":
        found = parts.get(locator.rest)
    return found.id if found and found.kind != "note" else ""
