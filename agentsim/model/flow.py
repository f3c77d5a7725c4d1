"""An instrument's logic, checked and made ready: what each item's rules and pipes refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agentsim.errors import InputError, check_known, unknown
from agentsim.model.blocks import enclosing
from agentsim.model.kinds.steps import Count, Note, SetValues, Show
from agentsim.model.logic import Group, Subject, test_of
from agentsim.model.piping import Pipe, has_escapes, pipes_in
from agentsim.util.settings import within
from agentsim.util.tables import column_name

if TYPE_CHECKING:
    from agentsim.model.instrument import Instrument


@dataclass(frozen=True)
class Gate:
    """The logic of an item or a block."""

    test: Group | None
    pipes: dict[Pipe, Subject]
    has_escapes: bool = False
    is_foreseeable: bool = True  # its test rests on factors and attributes alone

    @property
    def piped_answers(self) -> list[Subject]:
        return [subject for subject in self.pipes.values() if subject.source == "answers"]


class Flow:
    """Without `has_pipes`, braces are text, as they were for conditions that an earlier release began."""

    def __init__(self, instrument: "Instrument", has_pipes: bool = True) -> None:
        self._has_pipes = has_pipes
        self.around = [enclosing(item.block, instrument.blocks) for item in instrument.items]
        self.blocks: dict[str, Gate] = {}
        self.items: list[Gate] = []
        self.other_places: dict[str, list[int]] = {}  # of the steps that show a block
        names = _Names(instrument)
        with within("instructions"):
            self.instructions = self._gate(None, [instrument.instructions], names)
        for place, (item, around) in enumerate(zip(instrument.items, self.around, strict=True)):
            names.levels = item.levels or {}
            for name in around:
                if name not in self.blocks:
                    block = instrument.blocks[name]
                    with within(f"block {name!r}"):
                        self.blocks[name] = self._gate(block.show_if, [block.stimulus], names)
            with within(f"item {item.id!r}"):
                texts = [*item.piped_texts(), *instrument.offered(item).labels]
                self.items.append(self._gate(item.show_if, texts, names))
                if isinstance(item, Show):
                    self._add_place(item.shows, place)
            names.pass_item()

        self.follows_answers = any(subject.source == "answers" for subject in names.used)
        self.attributes = {subject.name for subject in names.used if subject.source == "persona"} - {"id"}
        are_questions = all(item.is_question and not item.assigned_names() for item in instrument.items)
        has_logic = any(gate.test or gate.has_escapes for gate in (self.instructions, *self.items))
        has_logic = has_logic or bool(names.used or self.blocks)
        self.is_plain = are_questions and not has_logic
        # Equal for items that may share a sheet.
        self.sheet_kinds = [
            repr((item.layout(), item.placement(), instrument.missing_of(item), gate.piped_answers))
            for item, gate in zip(instrument.items, self.items, strict=True)
        ]

    def tests_of(self, place: int) -> list[Group]:
        """All that must hold for an item to be shown: its own rule, and those of its blocks."""
        gates = [self.items[place], *(self.blocks[name] for name in self.around[place])]
        return [gate.test for gate in gates if gate.test]

    def places_tested(self, place: int) -> set[int]:
        """Those of the items on whose answers it depends whether this one is shown."""
        subjects = (subject for test in self.tests_of(place) for subject in test.subjects())
        return {subject.place for subject in subjects if subject.source == "answers"}

    def _add_place(self, block: str, place: int) -> None:
        if block not in self.blocks or block in self.around[place]:
            raise InputError(f"{block!r} is no earlier block; name one that has ended by here")
        if any(block in self.around[step] for steps in self.other_places.values() for step in steps):
            raise InputError(f"the block {block!r} itself shows another; give each its own step here")
        self.other_places.setdefault(block, []).append(place)

    def _gate(self, show_if: Mapping[str, Any] | None, texts: Sequence[str | None], names: "_Names") -> Gate:
        pipes = {}
        for pipe in pipes_in(texts) if self._has_pipes else ():
            with within(pipe):
                pipes[pipe] = names.of_source(*pipe)
        with within("show_if"):
            test = test_of(show_if, names) if show_if else None
        is_foreseeable = test is None or all(map(names.is_known_ahead, test.subjects()))
        return Gate(test, pipes, self._has_pipes and has_escapes(texts), is_foreseeable)


class _Names:
    """The names that may be used at one point in an instrument."""

    def __init__(self, instrument: "Instrument") -> None:
        self._instrument, self._place = instrument, 0
        self._answers: dict[str, Subject] = {}
        self._copies: dict[str, list[Subject]] = {}  # by outcome
        self._set = {name for item in instrument.items if isinstance(item, SetValues) for name in item.values}
        self._set |= {item.counter for item in instrument.items if isinstance(item, Count)}
        self._between = set(instrument.between())
        self.levels: Mapping[str, str] = {}
        self.used: set[Subject] = set()

    def pass_item(self) -> None:
        item = self._instrument.items[self._place]
        for number, column in enumerate(item.columns()):
            self._answers[column.id] = Subject("answers", column.id, self._place, number)
        if item.is_question or isinstance(item, Note):
            self._answers[item.id] = Subject("answers", item.id, self._place)
            if item.outcome and item.levels:
                self._copies.setdefault(item.outcome, []).append(self._answers[item.id])
        self._place += 1

    def is_known_ahead(self, subject: Subject) -> bool:
        if subject.source == "factors":
            return subject.name in self._between and subject.name not in self._set
        return subject.source == "persona"

    def subject(self, name: str) -> Subject:
        source, _, rest = name.partition(".")
        if name not in self._answers and source in ("persona", "answers", "factors"):
            return self.of_source(source, rest)
        if name not in self._answers and (name in self._instrument.factors or name in self._set):
            return self.of_source("factors", name)
        if not self._answer(name):
            raise InputError(f"{name!r} is no earlier item and no factor; name one, or write persona.{name}")
        return self.of_source("answers", name)

    def of_source(self, source: str, name: str) -> Subject:
        subject: Subject | None = Subject(source, column_name(name) if source == "persona" else name)
        if source == "answers":
            subject = self._answer(name)
        elif source == "factors":
            self._check_factor(name)
        if subject is None:
            if not self._answers:
                raise InputError(f"{name!r} is no earlier item; move that item before this one")
            raise unknown("earlier item", name, self._answers)
        self.used.add(subject)
        return subject

    def _answer(self, name: str) -> Subject | None:
        """Among the copies that `within` makes, a name means the copy in the same cell."""
        for copy in reversed(self._copies.get(name, ())):
            if (self._instrument.items[copy.place].levels or {}).items() <= self.levels.items():
                return copy
        return self._answers.get(name)

    def _check_factor(self, name: str) -> None:
        factors = self._instrument.factors
        if name not in factors and name not in self._set:
            if not factors:
                raise InputError(f"there is no factor {name!r}; add it under [factors]")
            raise unknown("factor", name, [*factors, *sorted(self._set)])
        if name not in self._between and name not in self.levels and name not in self._set:
            raise InputError(f'the factor {name!r} varies within personas; add within = "{name}" here too')
        if name in factors:  # a level's text may name the persona's attributes
            for pipe in pipes_in(factors[name].values()):
                if pipe.source != "persona":
                    raise InputError(f"a level of {name!r} has {pipe}; only attributes can be piped there")
                self.of_source(*pipe)

    def value_of(self, subject: Subject, written: float | str) -> float | str:
        if subject.source == "factors" and subject.name not in self._set:
            check_known(f"level of {subject.name}", [str(written)], self._instrument.factors[subject.name])
        if subject.source != "answers":
            return written
        item = self._instrument.items[subject.place]
        if subject.column is not None:
            item = item.columns()[subject.column]
        _, labels, codes = self._instrument.offered(item)
        if not item.has_options or not codes or written in codes:
            return written
        check_known(f"option of {subject.name}", [written], labels)
        return codes[labels.index(str(written))]
