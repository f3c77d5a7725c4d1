"""A person's own answers, put into words for their twin."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument, Sex
from agentsim.model.item import Item
from agentsim.util.tables import cell_text


class AnswerWords:
    """`items` are those of `instrument` that are shown, each with its text."""

    def __init__(self, instrument: Instrument, items: Sequence[Item]) -> None:
        self._items = items
        self._labels = {item.id: _labels(instrument, item) for item in items}
        self._instructions = {item.id: _instructions(instrument, item) for item in items}

    def of(self, answers: Mapping[str, Answer], sex: Sex | None) -> str:
        """A line for each answer, under the instructions that it was given with. Gaps are left out."""
        answered = [item for item in self._items if not isinstance(answers[item.id], Missing)]
        lines: list[str] = []
        for instructions, items in groupby(answered, lambda item: self._instructions[item.id]):
            opening = (
                "These are other answers that you gave."
                if lines
                else "These are answers that you gave earlier."
            )
            lines.append(f"{opening} You were asked: {instructions}" if instructions else opening)
            for item in items:
                text = item.text_female if sex == "female" and item.text_female else item.text
                lines.append(f'- "{text}" {_in_words(answers[item.id], self._labels[item.id])}')
        return "\n".join(lines)


def _labels(instrument: Instrument, item: Item) -> dict[float, str]:
    return dict(zip(instrument.codes_of(item), instrument.labels_of(item), strict=True))


def _instructions(instrument: Instrument, item: Item) -> str:
    """Without them "Very Accurate" may say little. Those of a plain question add nothing."""
    if instrument.instructions or (item.is_scored and item.has_options and not item.labels):
        return " ".join(instrument.instructions_for(item).split())
    return ""


def _in_words(answer: Answer, labels: Mapping[float, str]) -> str:
    if isinstance(answer, str):
        return f'"{" ".join(answer.split())}"'
    assert not isinstance(answer, tuple)  # an imported run has an answer for each column
    if label := labels.get(answer):
        return label
    number = cell_text(round(float(answer), 6))
    if not labels:
        return number
    # An option without a label, or an average of options, means something only beside the ends.
    low, high = (
        f"{code} ({labels[code]})" if labels[code] else str(code) for code in (min(labels), max(labels))
    )
    return f"{number}, on a scale from {low} to {high}"
