"""What the page calls those who answered. Imported answers may be people's, who are no personas."""

import re
from dataclasses import dataclass
from typing import Self

from agentsim.results.responses import Responses

_PERSONA = r"(?<![\w/])[Pp]ersona(?=s?\b)(?!-Conditioned)"


@dataclass(frozen=True)
class Wording:
    pattern: re.Pattern[str] | None

    @classmethod
    def of(cls, parts: list[Responses]) -> Self:
        if any(part.simulated for part in parts):
            return cls(None)
        # The user's own names stay as they are, even where they hold the word.
        names = {
            name
            for part in parts
            for name in (
                part.condition.name,
                part.instrument.name,
                *part.instrument.key(),
                *(persona.id for persona in part.personas),
            )
            if re.search(_PERSONA, name)
        }
        kept = sorted(names | {name.replace("_", " ") for name in names}, key=len, reverse=True)
        return cls(re.compile("|".join([*map(re.escape, kept), f"(?P<word>{_PERSONA})"])))

    def __call__(self, text: str) -> str:
        return self.pattern.sub(_respondent, text) if self.pattern else text


def _respondent(found: re.Match[str]) -> str:
    if not found["word"]:
        return found[0]
    return "Respondent" if found[0].istitle() else "respondent"
