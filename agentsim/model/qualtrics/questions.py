"""One question of the survey as items."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agentsim.errors import InputError
from agentsim.model.exported import ExportedItem
from agentsim.model.item import Item
from agentsim.model.qualtrics.arms import Arm, Randomisers
from agentsim.model.qualtrics.choices import Choices
from agentsim.model.qualtrics.conditions import Condition
from agentsim.model.qualtrics.ledger import Asked, Ledger, Parts, Scope, pipeable
from agentsim.model.qualtrics.options import Options
from agentsim.model.qualtrics.survey import Part, Unsupported
from agentsim.model.qualtrics.tree import Group, Node, shown_if
from agentsim.model.qualtrics.validation import Validation
from agentsim.model.qualtrics.wording import one_line, wording
from agentsim.util.settings import Keys

_NAMES_OF_TYPES = {
    "HeatMap": "a heat map",
    "HotSpot": "a hot spot",
    "DD": "a drill-down",
    "PGR": "a question to pick, group and rank",
    "FileUpload": "a file upload",
    "Draw": "a signature",
    "HL": "a text to highlight",
    "SS": "a graphic slider",
}
_FEWEST_LINES_APART = 3


class Question:
    """`nodes` makes the items. Their ids begin with `stem`, which is the export's `name` if that is free."""

    def __init__(self, source: Part, key: str, name: str, stem: str, ledger: Ledger, scope: Scope) -> None:
        self._source, self._key, self._name, self._stem = source, key, name, stem
        self._ledger, self._scope = ledger, scope
        self._selector, self._variant = source["Selector"].text, source["SubSelector"].text
        self._text = wording(source["QuestionText"].text, ledger, scope)
        self._validation = Validation(source)
        self._choices = Choices(source, ledger, scope)
        self._is_piped = key.rpartition("_")[2].partition("#")[0] in ledger.survey.piped
        self.parts: dict[str, Parts] = {key: {}}  # a side-by-side question has several
        self.items: list[tuple[Keys, ExportedItem, str]] = []  # each with all its words
        self.columns: list[str] = []
        self.remarks: list[str] = []

    def nodes(self) -> list[Node]:
        kind = self._source["QuestionType"].text
        makers: dict[str, Callable[[], list[Node]]] = {
            "MC": self._choice,
            "TE": self._entry,
            "Matrix": self._matrix,
            "SBS": self._side_by_side,
            "Slider": self._sliders,
            "RO": partial(self._per_option, "rank"),
            "CS": self._constant_sum,
        }
        if kind not in makers:
            raise Unsupported(f"is {_NAMES_OF_TYPES.get(kind, f'of the type {kind:.40}')}")
        nodes = makers[kind]()
        if kind not in ("MC", "TE") and self._source["DefaultChoices"]:
            self.remarks.append("its default answers are not shown")
        if self._validation.is_unenforced:
            self.remarks.append("its validation is not enforced")
        return nodes

    def _item(
        self,
        part: str,
        ending: str,
        source_ending: str,
        kind: str,
        text: str,
        options: Options | None = None,
        tag: str = "",
        **keys: Any,
    ) -> Keys:
        """`ending` follows the question's name in a file of responses, and `source_ending` its id."""
        name, own = self._name + ending, self._stem + ending
        if tag:  # a row's own export tag
            name = f"{self._scope.loop.key}_{tag}" if self._scope.loop else tag
            own = name if self._stem == self._name else f"{self._stem}_{tag}"
        own = pipeable(own) if self._is_piped else own
        item = {"id": own, "kind": kind, "text": " ".join(text.split()) or name}
        item |= (options.keys() if options else {}) | keys
        self._ledger.spend(item)
        self._ledger.check_count(len(self._ledger.questions) + len(self.items) + 1)
        try:
            columns = [column.id for column in Item(**item).columns()]
        except InputError as error:
            raise Unsupported(f"cannot be an item ({error})") from None
        self.columns += dict.fromkeys([own, *columns])
        exported: ExportedItem = {"id": self._key + source_ending}
        if name != own:
            exported["name"] = name
        if options:
            exported |= options.exported()
        words = f"{self._text}\n{text}" if part else self._text
        self.items.append((item, exported, words))
        self.parts[self._key][part] = Asked(own, kind, options)
        return item

    def _alone(self, item: Keys) -> list[Node]:
        """An item's text is one line, so paragraphs, lists and tables before the question stand above it."""
        lines = self._text.split("\n")
        last = max((place for place, line in enumerate(lines) if "?" in line), default=None)
        added = item["text"].removeprefix(" ".join(self._text.split()))
        if last is None or sum(map(bool, lines)) < _FEWEST_LINES_APART or added == item["text"]:
            return [item]
        above, question = lines[:last], lines[last:]
        if sum(map(bool, question)) >= _FEWEST_LINES_APART:
            above, question = lines, lines[last : last + 1]
        item["text"] = " ".join(filter(None, question)) + added
        return [Group(f"{self._stem} text", [item], {"stimulus": "\n".join(above).strip()})]

    def _flipped(self, options: Options, nodes: list[Node]) -> list[Node]:
        if not options.order.is_flipped:
            return nodes
        settings = (self._source[key] for key in ("Randomization", "AnswerRandomization"))
        coin = "together" if any(own["ConsistentScaleReversal"].is_on for own in settings) else self._stem
        return [Group(f"{self._stem} reversed", nodes, {"flip": coin})]

    def _closed(self, options: Options, is_multiple: bool, choices: Part) -> tuple[str, Keys]:
        """The kind and keys of an item with these options."""
        if not is_multiple or "" in options.ids:
            return "rating" if options.is_ordered else "choice", {}
        pairs = zip(options.ids, options.labels, strict=True)
        exclusive = [label for own, label in pairs if choices[own]["ExclusiveAnswer"].is_on]
        # People could tick any other option with the rest, so each is a column of their file.
        return "multi", {
            "exclusive": exclusive,
            "missing": [],
            **self._validation.counts(len(options.ids) - len(exclusive)),
        }

    def _choice(self) -> list[Node]:
        is_multiple = self._selector.startswith("MA") or self._selector == "MSB"
        options = self._choices.options(self._is_a_scale(is_multiple))
        kind, keys = self._closed(options, is_multiple, self._source["Choices"])
        text = self._text + self._choices.preselected(options)
        if self._selector == "NPS":
            text += self._choices.legend(self._source["ColumnLabels"], 0, 10)
        item = self._item("", "", "", kind, text, options, **keys)
        nodes = self._flipped(options, self._alone(item))
        for own, label, number in zip(options.ids, options.labels, options.numbers, strict=True):
            if self._source["Choices"][own]["TextEntry"].is_on:
                chosen = {item["id"]: [options.written(own)]}
                nodes.append(self._box(own, f"_{number}", f"{item['text']} {label}", show_if=chosen))
        return nodes

    def _is_a_scale(self, is_multiple: bool) -> bool | None:
        """None where only the labels can tell."""
        if is_multiple:
            return False
        return True if self._selector == "NPS" else None

    def _box(self, row: str, ending: str, text: str, **keys: Any) -> Keys:
        """Where an option or a row has a box to write in."""
        if f"{self._stem}{ending}_TEXT" in self.columns:
            ending = f"{ending}_{row}"
        return self._item(f"{row}/TEXT", f"{ending}_TEXT", f"_{row}_TEXT", "text", text, **keys)

    def _box_of_row(self, row: str, ending: str, text: str) -> list[Node]:
        return [self._box(row, ending, text)] if self._source["Choices"][row]["TextEntry"].is_on else []

    def _entry(self) -> list[Node]:
        if self._selector == "FORM":
            return self._rows(self._field)
        kind, keys, limit = self._validation.entry()
        text = self._text + limit + self._choices.filled_in(self._source["DefaultChoices"])
        return self._alone(self._item("", "", "_TEXT", kind, text, **keys))

    def _field(self, row: str, place: int, label: str) -> list[Node]:
        is_number = self._source["Choices"][row]["TextEntryValidation"].text == "ValidNumber"
        text = (label or self._text) + self._choices.filled_in(self._source["DefaultChoices"][row])
        return [
            self._item(row, f"_{row}", f"_{row}", "number" if is_number else "text", text, tag=self._tag(row))
        ]

    def _tag(self, row: str) -> str:
        return " ".join(self._source["ChoiceDataExportTags"][row].text.split())

    def _rows(self, make: Callable[[str, int, str], list[Node]], above: str = "") -> list[Node]:
        """The question's text stands above its rows, unless there is just one, with no words of its own."""
        rows, order = self._choices.rows()
        if len(rows) == 1 and not next(iter(rows.values())).label:
            own, row = next(iter(rows.items()))
            nodes = make(own, 1, "")
            for item in nodes:
                assert isinstance(item, dict)
                item["text"] = " ".join(f"{item['text']} {above}".split())
            return shown_if(row.condition, self._stem, nodes)

        def made(own: str, place: int, label: str, condition: Condition, _: Scope) -> list[Node]:
            return shown_if(condition, f"{self._stem} row {place}", make(own, place, label))

        arms = {
            own: Arm(f"{self._stem} row {place}", partial(made, own, place, row.label, row.condition))
            for place, (own, row) in enumerate(rows.items(), 1)
        }
        members = Randomisers(self._ledger).drawn(f"{self._stem} rows", arms, order, self._scope)
        stimulus = f"{self._text}\n{above.strip()}".strip()
        keys = {"stimulus": stimulus} if stimulus else {}
        if len(members) == 1 and isinstance(members[0], Group) and "shuffle" in members[0].keys:
            members[0].keys |= keys
            return members
        return [Group(f"{self._stem} rows", members, keys, is_kept=True)]

    def _matrix(self) -> list[Node]:
        if self._selector == "TE":
            return self._rows(self._cells)
        if self._selector not in ("Likert", "Bipolar", "Profile"):
            raise Unsupported(f"is a matrix of the type {self._selector:.40}")
        nodes = self._rows(self._statement)
        options = next((asked.options for asked in self.parts[self._key].values() if asked.options), None)
        return self._flipped(options, nodes) if options else nodes

    def _statement(self, row: str, place: int, label: str) -> list[Node]:
        """A matrix numbers its columns by their place, and other questions by their ids."""
        is_multiple = self._variant == "MultipleAnswer"
        poles = self._choices.poles(row) if self._selector == "Bipolar" else None
        options = self._choices.answers(row if self._selector == "Profile" else None, not is_multiple, poles)
        kind, keys = self._closed(options, is_multiple, self._source["Answers"])
        text = " – ".join(poles) if poles else label or self._text
        box = self._box_of_row(row, f"_{place}", text)
        return [*box, self._item(row, f"_{place}", f"_{row}", kind, text, options, self._tag(row), **keys)]

    def _cells(self, row: str, place: int, label: str) -> list[Node]:
        kind, keys, limit = self._validation.entry()
        nodes = self._box_of_row(row, f"_{place}", label)
        for number, (own, heading) in enumerate(self._choices.headings().items(), 1):
            text = " – ".join(filter(None, [label or self._text, heading])) + limit
            tag = self._tag(row) and f"{self._tag(row)}_{number}"
            nodes.append(
                self._item(f"{row}/{own}", f"_{place}_{number}", f"_{row}_{own}", kind, text, tag=tag, **keys)
            )
        return nodes

    def _side_by_side(self) -> list[Node]:
        """Each of its columns is a matrix with the same rows."""
        members: list[Node] = []
        shared = {
            key: self._source[key].value
            for key in ("Choices", "ChoiceOrder", "Randomization", "DynamicChoices")
        }
        for column in self._source["AdditionalQuestions"].numbered():
            own = {part.key: part.value for part in column} | shared | {"QuestionType": "Matrix"}
            key, name, stem = (f"{whole}#{column.key}" for whole in (self._key, self._name, self._stem))
            tags = column["ChoiceDataExportTags"]
            own["ChoiceDataExportTags"] = {tag.key: f"{name}_{tag.text}" for tag in tags}
            inner = Question(Part(own), key, name, stem, self._ledger, self._scope)
            members += inner.nodes()
            self.parts |= inner.parts
            self.parts[self._key] |= {
                f"{column.key}#{part}": asked for part, asked in inner.parts[key].items()
            }
            self.items += inner.items
            self.columns += inner.columns
            self.remarks += inner.remarks
        return [Group(self._stem, members, {"stimulus": self._text} if self._text else {})]

    def _sliders(self) -> list[Node]:
        settings = self._source["Configuration"]
        low, high = settings["CSSliderMin"].number or 0, settings["CSSliderMax"].number
        decimals = min(settings["NumDecimals"].count, 15)
        if self._selector == "STAR":
            low, high = 0, settings["StarCount"].number or 5
            decimals = {"half": 1, "continuous": 2}.get(settings["StarType"].text.lower(), 0)
        keys: Keys = {"range": [low, 100 if high is None else high], "decimals": decimals}
        if settings["NotApplicable"].is_on:
            keys["missing"] = [
                one_line(settings["NotApplicableText"].text, self._ledger, self._scope) or "Not applicable"
            ]
        return self._rows(
            partial(self._amount, keys), self._choices.legend(self._source["Labels"], *keys["range"])
        )

    def _amount(self, keys: Keys, row: str, place: int, label: str) -> list[Node]:
        box, text = self._box_of_row(row, f"_{row}", label), label or self._text
        return [*box, self._item(row, f"_{row}", f"_{row}", "number", text, tag=self._tag(row), **keys)]

    def _constant_sum(self) -> list[Node]:
        if total := self._validation.total():
            return self._per_option("allocate", total=total)
        if self._selector in ("HSLIDER", "HBAR"):
            return self._sliders()
        return self._rows(partial(self._amount, {}))

    def _per_option(self, kind: str, **keys: Any) -> list[Node]:
        options = self._choices.options(is_a_scale=False, is_recoded=False)
        if "" in options.ids:
            raise Unsupported("has only one option")
        if kind == "rank":
            keys |= self._validation.top(len(options.ids))
        item = self._item("", "", "", kind, self._text, options, missing=[], **keys)
        nodes = self._alone(item)
        for own, label, code in zip(options.ids, options.labels, options.codes, strict=True):
            self.parts[self._key][own] = Asked(f"{item['id']}_{code}", "number")
            nodes += self._box_of_row(own, f"_{own}", f"{item['text']} {label}")
        return self._flipped(options, nodes)
