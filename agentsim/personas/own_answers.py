"""A person's own answers, put into words for their twin."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

from agentsim.model.answers import Answer, Missing
from agentsim.model.blocks import enclosing
from agentsim.model.instrument import Instrument, Sex
from agentsim.model.item import Item
from agentsim.model.kinds.number import Number
from agentsim.model.piping import Pipe, piped
from agentsim.util.tables import cell_text, column_name

_UNTOLD = "…"
_FIRST_OPENING = "These are answers that you gave earlier."
_LATER_OPENING = "These are other answers that you gave."


class AnswerWords:
    """`items` are those of `instrument` that are shown, each with its text."""

    def __init__(self, instrument: Instrument, items: Sequence[Item]) -> None:
        self._instrument = instrument
        self._items = {item.id: item for item in items}
        self._offers = {item.id: instrument.offered(item) for item in items}
        self._scales = {item.id: instrument.codes_of(item) for item in items}
        self._preambles = {item.id: _preamble(instrument, item) for item in items}

    def of(self, answers: Mapping[str, Answer], sex: Sex | None, known: Mapping[str, object]) -> str:
        """A line for each answer, under the instructions that it was given with. Gaps are left out.

        `known` holds the attributes that the twin is told, and what an experiment assigned to its person.
        """
        rows = []
        for item in self._items.values():
            if not isinstance(answers[item.id], Missing):
                fill = partial(self._piped_in, item, answers, known)
                text = item.text_female if sex == "female" and item.text_female else item.text
                line = f'- "{piped(text or "", fill)}" {self._answer(item, answers, known)}'
                rows.append((piped(self._preambles[item.id], fill), line))
        lines: list[str] = []
        for preamble, own in groupby(rows, lambda row: row[0]):
            opening = _LATER_OPENING if lines else _FIRST_OPENING
            lines.append(f"{opening} You were asked: {preamble}" if preamble else opening)
            lines += [line for _, line in own]
        return "\n".join(lines)

    def _answer(self, item: Item, answers: Mapping[str, Answer], known: Mapping[str, object]) -> str:
        answer, (_, labels, codes) = answers[item.id], self._offers[item.id]
        if isinstance(answer, str):
            return f'"{" ".join(answer.split())}"'
        assert not isinstance(answer, tuple)  # an imported run has an answer for each column
        drawn = item.assigned_names()
        were_drawn = bool(drawn) and all(name in known for name in drawn)
        if were_drawn:
            labels = item.labels_for(labels, known)
        label_of: dict[float, str] = dict(zip(codes, labels, strict=True))
        scale = self._scales[item.id]
        words = label_of.get(answer) or _as_number(item, answer, scale, label_of)
        if were_drawn and answer in scale:  # a choice between profiles says little without the others
            words += f" (rather than {' or '.join(label_of[code] for code in scale if code != answer)})"
        return piped(words, partial(self._piped_in, item, {}, known))

    def _piped_in(
        self, item: Item, answers: Mapping[str, Answer], known: Mapping[str, object], pipe: Pipe
    ) -> str:
        """A question must not give away an answer or an attribute that the profile does not show."""
        if pipe.source == "answers":
            if isinstance(answers.get(pipe.name, Missing.SKIPPED), Missing):
                return _UNTOLD
            return self._answer(self._items[pipe.name], answers, known)
        value = cell_text(known.get(column_name(pipe.name)))
        if pipe.source == "factors":
            level = (item.levels or {}).get(pipe.name, value)
            text = self._instrument.factors.get(pipe.name, {}).get(level, _UNTOLD)
            return piped(text, partial(self._piped_in, item, {}, known))
        return value or _UNTOLD


def _preamble(instrument: Instrument, item: Item) -> str:
    """What stood before the item. "Agree" may say little without it. The plainest default is left out."""
    parts = [instrument.blocks[name].stimulus for name in enclosing(item.block, instrument.blocks)]
    if instrument.instructions or (item.is_rating and not item.labels and not item.block):
        parts.append(instrument.instructions_for(item))
    return " ".join(" ".join(filter(None, parts)).split())


def _as_number(item: Item, answer: float, scale: Sequence[int], labels: Mapping[float, str]) -> str:
    """An option without a label, or an average of options, means something only beside the ends."""
    number = cell_text(round(float(answer), 6))
    if isinstance(item, Number) and item.range:
        return f"{number}, in a range from {cell_text(item.range[0])} to {cell_text(item.range[1])}"
    if not scale:
        return number
    if not item.is_scored:  # such as a place in a ranking, where more is not better
        return f"number {number} of {len(scale)}"
    low, high = (
        f"{code} ({labels[code]})" if labels[code] else str(code) for code in (min(scale), max(scale))
    )
    return f"{number}, on a scale from {low} to {high}"
