"""What a translation has met so far, and where in the flow it stands."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self, TypeAlias

from agentsim.errors import InputError
from agentsim.model.exported import ExportedItem, ExportedLevel
from agentsim.model.qualtrics.conditions import Condition, Required, levels_required, names_in
from agentsim.model.qualtrics.scripts import fields_set_by
from agentsim.model.qualtrics.survey import Part, Survey, Unsupported, elements_of, is_text
from agentsim.util import limits
from agentsim.util.settings import Keys
from agentsim.util.tables import column_name

if TYPE_CHECKING:
    from agentsim.model.qualtrics.options import Options

_MOST_CHARACTERS = 20_000_000
_DEEPEST = limits.BLOCK_DEPTH - 15  # a question's own blocks lie within those of the flow
# Words of conditions, and columns that tables have of their own.
_RESERVED = {"any", "all", "not", "id", "age", "sex", "gender", "name", "condition", "persona", "profile"}
_RESERVED |= {"repeat", "instrument", "item", "value"}
PANEL_ID = re.compile(
    r"(prolific|m?turk|worker|assignment|hit|study|session|participant|project|response|sona|p|r)[_ ]?p?id",
    re.I,
)


@dataclass(frozen=True)
class Loop:
    """One turn of a loop. `number` and `total` are as a text would quote them, or None if that cannot be."""

    key: str
    fields: Mapping[str, str]
    number: str
    total: str | None


@dataclass(frozen=True)
class Scope:
    """What holds for all who come to a point of the flow."""

    required: Required = field(default_factory=dict)
    turns: frozenset[str] = frozenset()  # the conditions on the way that rest on more than factors
    is_certain: bool = True  # everyone who has not left comes here
    is_shuffled: bool = False
    depth: int = 0
    loop: Loop | None = None

    def deeper(self) -> Self:
        if self.depth >= _DEEPEST:
            raise InputError(f"its flow is nested over {_DEEPEST} deep; simplify it")
        return replace(self, depth=self.depth + 1)

    def implies(self, other: "Scope") -> bool:
        """Whether all who come here meet the conditions on the way to the other."""
        narrower = (
            name in self.required and self.required[name] <= own for name, own in other.required.items()
        )
        return other.turns <= self.turns and all(narrower)

    def given(self, condition: Condition, factors: Mapping[str, object]) -> Self:
        if isinstance(condition, bool):
            return self
        required = dict(self.required)
        for name, levels in levels_required(condition, factors).items():
            required[name] = levels & required.get(name, levels)
        turns = self.turns if names_in(condition) <= factors.keys() else self.turns | {repr(condition)}
        return replace(self, required=required, turns=turns, is_certain=False)


@dataclass(frozen=True)
class Asked:
    """An item, or a column of one, as logic and pipes refer to it."""

    id: str
    kind: str
    options: "Options | None" = None

    @property
    def is_selected_from(self) -> bool:
        """As the options of a ranking or an allocation are not."""
        return self.kind in ("choice", "rating", "multi")


# A question's items, by what its locators end in: "" for the whole, "3" for a row, "3/TEXT" for a box.
Parts: TypeAlias = dict[str, Asked]


class Ledger:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.in_flow = dict.fromkeys(survey.questions_under(survey.flow))
        # By a question's id, after any loop's key: its items at each place where it has ids of its own.
        self.placed: dict[str, list[Parts]] = {}
        self.lost: set[str] = set()
        self.unreached: set[str] = set()  # in branches that no persona takes
        self.skipped: dict[str, None] = {}
        self.adapted: dict[str, dict[str, None]] = {}  # the names that each remark concerns
        self.factors: dict[str, list[str]] = {}
        self.exported_items: dict[str, ExportedItem] = {}
        self.exported_levels: dict[str, dict[str, ExportedLevel]] = {}
        self.questions: list[tuple[Keys, str]] = []  # each item, with its question's whole text
        self.ways: dict[str, list[Required]] = {}  # to each item
        self.check_count(len(self.in_flow) // 2)  # a timer may stand beside each question
        self.fields = Fields(self)
        tags = (self.tag(name) for name in self.in_flow if not is_text(survey.question(name)))
        self._tags = set(map(column_name, tags))
        self._taken: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._characters = self._pieces = 0

    def tag(self, question: str) -> str:
        return " ".join(self.survey.question(question)["DataExportTag"].text.split())[:200] or question

    def skip(self, name: str, reason: object) -> None:
        self.skipped[f"{name} {reason}"] = None

    def skip_question(self, question: str, reason: object, loop: Loop | None = None) -> None:
        self.lost.add(f"{loop.key}_{question}" if loop else question)
        self.skip(f"{self.tag(question)} ({question})", reason)

    def adapt(self, name: str, remark: str) -> None:
        self.adapted.setdefault(remark, {})[name] = None

    def spend(self, made: object) -> None:
        """Loops and repeats multiply what a small file holds, so all that is made is counted."""
        self._pieces += 1
        self._characters += len(str(made))
        if self._characters > _MOST_CHARACTERS or self._pieces > 100 * limits.ITEMS:
            raise InputError("it is too large once its loops and repeats are written out; shorten it")

    def check_count(self, items: int) -> None:
        if items > limits.ITEMS:
            raise InputError(f"it has over {limits.ITEMS:,} items, with every row and loop; shorten it")

    def are_free(self, names: Iterable[str]) -> bool:
        own = list(map(column_name, names))
        return self._taken.isdisjoint(own) and len(set(own)) == len(own)

    def take(self, names: Iterable[str]) -> None:
        self._taken.update(map(column_name, names))

    def fresh(self, name: str) -> str:
        """A name for what is no question. Questions have the first claim to theirs."""
        stem = found = " ".join(name.split())[:60].strip() or "block"
        while column_name(found) in self._tags or not self.are_free([found]):
            self._numbers[stem] += 1
            found = f"{stem}_{self._numbers[stem] + 1}"
        self.take([found])
        return found

    def fresh_factor(self, name: str) -> str:
        name = pipeable(name)
        is_used = column_name(name) in _RESERVED | self._tags or not self.are_free([name])
        return self.fresh(f"{name}_arm" if is_used else name)

    def find(self, question: str, loop: str) -> list[Parts]:
        """None are found for a question that nobody is asked."""
        whole = question.partition("#")[0]
        for prefix in (f"{loop}_", ""):
            if self.placed.get(prefix + question):
                return self.placed[prefix + question]
            if prefix + whole in self.lost:
                raise Unsupported(f"depends on {self.tag(whole)}")
            if prefix + whole in self.placed:
                return []
        if whole in self.in_flow and whole not in self.unreached:
            raise Unsupported(
                f"refers to {self.tag(whole)}, which comes later, is in a loop or is passed over"
            )
        return []


def pipeable(name: str) -> str:
    return re.sub(r"[^\w.#-]+", "_", name)


class Fields:
    """Embedded data."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        survey = ledger.survey
        self.times_set: Counter[str] = Counter()
        self.declared: set[str] = set()
        self.unknowable: dict[str, str] = {}  # each with where its value comes from
        self.times_given: Counter[tuple[str, str]] = Counter()  # for each field and value
        # Those that follow from one factor alone: it, their value at each level, and who has them set.
        self.by_level: dict[str, tuple[str, dict[str, str], Scope]] = {}
        self.names: dict[str, str] = {}  # in the instrument
        for element in elements_of(survey.flow):
            self.times_set.update(values_set_by(element).keys())
            self.times_given.update(values_set_by(element).items())
            self.declared.update(one["Field"].text for one in element["EmbeddedData"])
        scripts = [survey.options["Header"].text, survey.options["Footer"].text]
        for name in ledger.in_flow:
            scripts += [survey.question(name)[key].text for key in ("QuestionJS", "QuestionText")]
        for script in scripts:
            self.unknowable |= dict.fromkeys(fields_set_by(script), "JavaScript")

    def name(self, own: str) -> str | None:
        """None for a field that is always empty."""
        if own in self.unknowable:
            raise Unsupported(f"depends on the field {own}, which comes from {self.unknowable[own]}")
        if self.times_set[own]:
            return self.name_to_set(own)
        if own in self.declared or own.startswith("Q_"):
            raise Unsupported(f"depends on the field {own}, which comes from the link or a contact list")
        self._ledger.adapt(own, "the survey never sets this field, so it is taken to be empty")
        return None

    def name_to_set(self, own: str) -> str:
        if own not in self.names:
            self.names[own] = self._ledger.fresh_factor(own)
        return self.names[own]

    def is_panel_id(self, own: str) -> bool:
        return not self.times_set[own] and PANEL_ID.fullmatch(own) is not None


def values_set_by(element: Part) -> dict[str, str]:
    """A field that is listed without a value only asks for it to be saved."""
    listed = ((one["Field"].text, one["Value"].text, one["Type"].text) for one in element["EmbeddedData"])
    return {name: value for name, value, kind in listed if name and value and kind != "Recipient"}
