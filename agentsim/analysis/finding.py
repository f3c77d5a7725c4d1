"""An analysis's answer to its question."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

from agentsim.errors import unknown

Outcome = Literal["pass", "fail", "unclear"]


@dataclass(frozen=True)
class Finding:
    """`answer` is a few words, the same wherever the outcome is alike, and `evidence` has the figures.

    `Snapshot.each` fills in `condition` and `instrument`, and the `label` that tells it from the others.
    """

    outcome: Outcome
    answer: str
    evidence: str = ""
    condition: str | None = None
    instrument: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if self.outcome not in get_args(Outcome):
            raise unknown("outcome", self.outcome, get_args(Outcome))

    def within(self, label: str | None, condition: str | None = None, instrument: str | None = None) -> Self:
        """The same finding, marked as that of one part of a run."""
        return replace(
            self,
            condition=self.condition or condition,
            instrument=self.instrument or instrument,
            label=": ".join(filter(None, [label, self.label])) or None,
        )

    def of(self, condition: object, is_one_of_several: bool) -> Self:
        """For an analysis that takes the conditions together, and has a finding for each."""
        return self.within(str(condition) if is_one_of_several else None, str(condition))

    def adding(self, evidence: str) -> Self:
        return replace(self, evidence=f"{self.evidence} {evidence}".strip())

    def __str__(self) -> str:
        return labelled(self.label, f"{self.answer}. {self.evidence}".strip())


def labelled(label: object, sentence: str) -> str:
    return f"{label}: {sentence}" if label else sentence
