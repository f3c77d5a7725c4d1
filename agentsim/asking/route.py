"""One sitting's way through an instrument: which items are shown, and in what words."""

from collections.abc import Mapping
from typing import NamedTuple

from agentsim.asking.layout import Layout
from agentsim.model.answers import Answer, Missing
from agentsim.model.flow import Gate
from agentsim.model.instrument import Sex
from agentsim.model.item import Item, cells_of
from agentsim.model.kinds.steps import Count, End, Note, SetValues
from agentsim.model.logic import Fact, Subject
from agentsim.model.persona import Persona
from agentsim.model.piping import Pipe, piped
from agentsim.util.tables import cell_text, column_name


class Scene(NamedTuple):
    """An item as it is put. `passages` are the notes and stimuli that stand above its sheet."""

    passages: tuple[str, ...]
    instructions: str
    text: str
    labels: tuple[str, ...]


class Route:
    """It goes no further than it is asked to, so `answers` need hold only those to the sheets before.

    With memory each passage is shown once. Without, a request repeats the notes so far and its own stimuli.
    """

    def __init__(
        self, layout: Layout, persona: Persona, sex: Sex, answers: Mapping[int, Answer], may_end: bool = True
    ) -> None:
        self._layout, self._instrument, self._flow = layout, layout.instrument, layout.flow
        self._persona, self._answers, self._may_end = persona, answers, may_end
        self._texts = self._instrument.texts(sex)
        self._scenes: dict[int, Scene | None] = {}
        self._is_open: dict[str, bool] = {}
        self._values: dict[str, str] = {}
        self._levels: Mapping[str, str] = {}
        self._passages: list[tuple[str | None, str]] = []  # each with the block that it is confined to
        self._last_sheet: tuple[int, ...] = ()
        self._passages_sent = 0
        self._has_ended = False
        layout.place_blocks(self._may_enter)
        self._groups = iter(layout.groups)

    def scene(self, place: int) -> Scene | None:
        """None if the item is not shown."""
        while place not in self._scenes:
            self._pass(next(self._groups))
        return self._scenes[place]

    def _pass(self, group: tuple[int, ...]) -> None:
        place = group[0]
        item, gate = self._instrument.items[place], self._flow.items[place]
        self._levels = item.levels or {}
        self._scenes |= dict.fromkeys(group)
        if self._has_ended or place in self._layout.left_out or not self._enters(place):
            return
        if not self._passes(gate) or not self._has_its_answers(item, gate):
            return
        if isinstance(item, End):
            self._has_ended = self._may_end
        elif isinstance(item, SetValues):
            for name, value in item.values.items():
                self._values[name] = self._in_words(value, gate)
        elif isinstance(item, Count):
            so_far = self._values.get(item.counter, "")
            self._values[item.counter] = str(int(so_far) + 1 if so_far.isdecimal() else 1)
        elif isinstance(item, Note):
            self._passages.append((None, self._in_words(self._texts[place], gate)))
        elif item.is_question:
            self._show(group)
            return
        self._scenes[place] = Scene((), "", "", ())

    def _may_enter(self, block: str) -> bool:
        """As far as is known before any answer."""
        gate = self._flow.blocks[block]
        return not gate.is_foreseeable or self._passes(gate)

    def _enters(self, place: int) -> bool:
        """A block's condition is tested once, on the way in."""
        for name in self._layout.around[place]:
            if name not in self._is_open:
                gate, stimulus = self._flow.blocks[name], self._instrument.blocks[name].stimulus
                self._is_open[name] = self._passes(gate)
                if self._is_open[name] and stimulus:
                    self._passages.append((name, self._in_words(stimulus, gate)))
            if not self._is_open[name]:
                return False
        return True

    def _passes(self, gate: Gate) -> bool:
        return gate.test is None or gate.test.holds(self._fact)

    def _has_its_answers(self, item: Item, gate: Gate) -> bool:
        """A follow-up on answers that were never given would make no sense."""
        quoted = gate.piped_answers
        return not item.is_question or not quoted or any(self._fact(subject).values for subject in quoted)

    def _show(self, group: tuple[int, ...]) -> None:
        if self._layout.asking.memory:
            # A sheet with no answer is left out of the history, and its passages with it.
            if any(not isinstance(self._answers.get(place), Missing) for place in self._last_sheet):
                del self._passages[: self._passages_sent]
            self._last_sheet, self._passages_sent = group, len(self._passages)
        in_view = (None, *self._layout.around[group[0]])
        passages = tuple(text.strip() for block, text in self._passages if block in in_view and text.strip())
        instructions = self._in_words(self._instrument.instructions or "", self._flow.instructions)
        for place in group:
            item, gate = self._instrument.items[place], self._flow.items[place]
            labels = item.labels_for(self._instrument.offered(item).labels, self._persona.attributes)
            lines = [" ".join(self._in_words(text, gate).split()) for text in (self._texts[place], *labels)]
            self._scenes[place] = Scene(passages, instructions, lines[0], tuple(lines[1:]))

    def _in_words(self, text: str, gate: Gate) -> str:
        if not gate.pipes and not gate.has_escapes:
            return text
        return piped(text, lambda pipe: self._words(gate.pipes[pipe]))

    def _words(self, subject: Subject) -> str:
        if subject.source == "answers":
            item, answer = self._answer(subject)
            scene = self._scenes.get(subject.place)
            if isinstance(answer, Missing) or not scene:
                return ""
            offer = self._instrument.offered(item)
            if subject.column is None:
                offer = offer._replace(labels=scene.labels)
            # On one line, so that a model's words cannot pose as another item or option.
            return " ".join(item.in_words(answer, offer).split())
        value = "".join(map(cell_text, self._fact(subject).values))
        if subject.source == "factors" and subject.name not in self._values and value:
            return piped(self._instrument.factors[subject.name][value], self._attribute)
        return value

    def _attribute(self, pipe: Pipe) -> str:
        return self._words(Subject("persona", column_name(pipe.name)))

    def _answer(self, subject: Subject) -> tuple[Item, Answer]:
        item = self._instrument.items[subject.place]
        answer: Answer = Missing.NOT_SHOWN
        if self._scenes.get(subject.place):
            answer = self._answers.get(subject.place, Missing.NOT_ASKED)
        if subject.column is None:
            return item, answer
        columns = item.columns()
        return columns[subject.column], cells_of(answer, len(columns))[subject.column]

    def _fact(self, subject: Subject) -> Fact:
        if subject.source == "answers":
            item, answer = self._answer(subject)
            if isinstance(answer, Missing):
                return Fact((), answer is not Missing.NOT_SHOWN, answer is Missing.DECLINED)
            is_declined = answer in self._instrument.missing_of(item).values()
            return Fact(item.values_in(answer, self._instrument.offered(item)), True, is_declined)
        name, attributes = subject.name, self._persona.attributes
        if subject.source == "persona":
            value = self._persona.id if name == "id" else attributes.get(name)
        elif name in self._values or name not in self._instrument.factors:
            value = self._values.get(name)
        else:
            value = self._levels.get(name) or attributes.get(column_name(name))
        return Fact(() if value is None or value == "" else (value,))
