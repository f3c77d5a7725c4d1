"""The items with options of one condition, across its instruments, each with the personas' shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentsim.model.item import Item
from agentsim.results.responses import Responses
from agentsim.stats.calibration import Options
from agentsim.stats.inference import Floats, mean


@dataclass(frozen=True, eq=False)
class Question:
    """`labels` and `codes` are of all that was offered: `real` options, and then any missing ones.

    `choices` is (respondents, options), and NaN for those who gave no answer.
    """

    instrument: str
    item: Item
    labels: tuple[str, ...]
    codes: tuple[int, ...]
    real: int
    choices: Floats

    @property
    def id(self) -> str:
        return self.item.id

    @property
    def shape(self) -> tuple[bool, int]:
        """Whether its options are ordered, and how many are real."""
        return self.item.is_scored, self.real

    @property
    def answering(self) -> int:
        return int((~np.isnan(self.choices[:, 0])).sum())


def questions_of(part: Responses) -> list[Question]:
    """Those that somebody answered."""
    questions = []
    for place, item in enumerate(part.instrument.items):
        if real := len(part.instrument.labels_of(item)):
            _, labels, codes = part.instrument.offered(item)
            choices = part.offered_shares[:, place, : len(codes)]
            questions.append(Question(part.instrument.name, item, labels, codes, real, choices))
    return [question for question in questions if question.answering]


def options_of(questions: Sequence[Question]) -> Options:
    return Options(np.array([len(question.codes) for question in questions]))


def raw_shares(questions: Sequence[Question]) -> Floats:
    return np.concatenate([mean(question.choices, axis=0) for question in questions])


def real_options(questions: Sequence[Question]) -> NDArray[np.bool_]:
    return np.concatenate([np.arange(len(question.codes)) < question.real for question in questions])


class Topline(NamedTuple):
    """People's shares of a question's options. A missing option that they were not offered is NaN.

    Where nobody says how many `people` there were, they are taken to be infinitely many.
    """

    shares: Floats
    people: float
    battery: str | None = None


class Known(NamedTuple):
    """`source` names the people, to follow "from"."""

    toplines: dict[Question, Topline]
    source: str
    remarks: list[str]
