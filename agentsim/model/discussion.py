"""How a condition's personas talk in groups before they answer."""

from dataclasses import dataclass, field
from typing import Any

from agentsim.model.calls import Messages
from agentsim.model.templates import Template


@dataclass(frozen=True, repr=False)
class Discussion:
    """`template` asks for a turn, and `recap` reminds a speaker of the talk when it answers."""

    topic: str | None
    questions: list[str]
    size: int
    rounds: int
    words: int
    alike: str | None
    mixed: str | None
    template: Template
    recap: Template
    example_prompt: Messages = field(default_factory=list)  # for the record

    @property
    def attribute(self) -> str | None:
        """The one by which groups are dealt."""
        return self.alike or self.mixed

    def moderator_says(self, round: int) -> list[str]:
        """Before a round, counted from 1. The rounds are shared out among the questions."""
        said = [self.topic] if self.topic and round == 1 else []
        if self.questions and (round == 1 or self._question(round) != self._question(round - 1)):
            said.append(self.questions[self._question(round)])
        return said

    def _question(self, round: int) -> int:
        return (round - 1) * len(self.questions) // self.rounds

    def dealing(self) -> dict[str, Any]:
        """What decides who sits with whom."""
        return {"size": self.size, "alike": self.alike, "mixed": self.mixed}

    def identity(self) -> dict[str, Any]:
        """All that makes one talk unlike another, besides the templates."""
        told = {"topic": self.topic, "questions": self.questions or None}
        return told | self.dealing() | {"rounds": self.rounds, "words": self.words}
