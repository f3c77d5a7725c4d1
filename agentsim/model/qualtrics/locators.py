"""Qualtrics' addresses of answers, such as q://QID4/SelectableChoice/2."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from agentsim.model.qualtrics.ledger import Asked, Ledger, Parts, Scope
from agentsim.model.qualtrics.survey import Unsupported

_LOCATOR = re.compile(r"q://(?:(\w{1,9})_)?(QID\d+(?:#\d+)?)/(\w+)/?([^?]*)(?:\?.*)?")


class Locator(NamedTuple):
    loop: str
    question: str
    selector: str
    rest: str

    def copies(self, ledger: Ledger, scope: Scope) -> list[Parts]:
        return ledger.find(self.question, self.loop or (scope.loop.key if scope.loop else ""))

    def entry(self, parts: Parts) -> Asked | None:
        """The item that holds the text or number that it points to."""
        if self.selector == "ChoiceTextEntryValue" and f"{self.rest}/TEXT" in parts:
            return parts[f"{self.rest}/TEXT"]
        found = parts.get(self.rest)
        if self.selector in ("ChoiceTextEntryValue", "ChoiceNumericEntryValue") and found:
            return found if found.kind in ("text", "number") else None
        return None


def locator_of(text: str) -> Locator:
    found = _LOCATOR.fullmatch(unquote(text))
    if not found:
        raise Unsupported(f"has incomplete logic ({text:.60})")
    return Locator(found[1] or "", found[2], found[3], found[4])
