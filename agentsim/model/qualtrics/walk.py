"""The survey flow: blocks, branches, randomisers, embedded data and ends."""

import json
import re
from dataclasses import dataclass
from functools import partial

from agentsim.model.qualtrics.arms import Arm, Randomisers
from agentsim.model.qualtrics.conditions import are_exclusive
from agentsim.model.qualtrics.ledger import Ledger, Scope, values_set_by
from agentsim.model.qualtrics.logic import condition_of
from agentsim.model.qualtrics.orders import order_of
from agentsim.model.qualtrics.pages import block_nodes, name_of_block
from agentsim.model.qualtrics.placing import is_passed_over
from agentsim.model.qualtrics.survey import Part, Unsupported, elements_of, is_block
from agentsim.model.qualtrics.tree import Group, Node, shown_if, step
from agentsim.model.qualtrics.wording import wording

_RANDOM_NUMBER = re.compile(r"\$\{rand://int/(-?\d{1,9}):(-?\d{1,9})\}")
_MOST_RANDOM_LEVELS = 101
_UNNAMED_GROUPS = ("", "New Group", "Untitled Group")
_PASSED_THROUGH = {
    "Authenticator": "personas are taken to pass the authenticator",
    "TableOfContents": "the blocks of the table of contents are asked in their order",
}


@dataclass
class _Made:
    """A block with questions, and the places where it has stood so far."""

    group: Group
    scopes: list[Scope]
    items: list[str]


class Walk:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._survey = ledger, ledger.survey
        self._randomisers = Randomisers(ledger)
        self._made: dict[str, _Made] = {}

    def nodes(self, parent: Part, scope: Scope) -> list[Node]:
        nodes: list[Node] = []
        for element in parent["Flow"]:
            is_end = element["Type"].text == "EndSurvey"
            if not is_end or scope.depth:
                nodes += self._element(element, scope)
            if is_end:
                break
        return nodes

    def _element(self, element: Part, scope: Scope) -> list[Node]:
        self._ledger.spend(element.key)
        try:
            return self._translated(element, scope)
        except Unsupported as reason:
            self._drop(element, reason)
            return []

    def _translated(self, element: Part, scope: Scope) -> list[Node]:
        kind, name = element["Type"].text, element["FlowID"].text or "flow"
        if is_block(element):
            return self._block(self._survey.block(element), scope)
        if kind == "EmbeddedData":
            return [
                node for own, value in values_set_by(element).items() for node in self._set(own, value, scope)
            ]
        if kind == "EndSurvey":
            return [step(f"end {name}", "end")]
        if kind == "Branch":
            return self._branch(element, name, scope.deeper())
        if kind in ("BlockRandomizer", "Randomizer"):
            return self._randomiser(element, name, scope)
        if kind in _PASSED_THROUGH:
            self._ledger.adapt(name, _PASSED_THROUGH[kind])
        elif kind != "Group":
            raise Unsupported("calls a web service" if kind == "WebService" else f"is of the type {kind:.40}")
        return self.nodes(element, scope.deeper())

    def _drop(self, element: Part, reason: Unsupported) -> None:
        ledger = self._ledger
        name = f"element {element['FlowID'].text:.40} of the flow"
        if is_block(element):
            name = f"block {name_of_block(self._survey.block(element))}"
        ledger.skip(f"The {name}", reason)
        for question in self._survey.questions_under(element):
            if question not in ledger.placed and not is_passed_over(self._survey.question(question), ledger):
                ledger.skip_question(question, f"is in the {name}")
        for one in elements_of(element):
            fields = [*values_set_by(one), *(own["value"].text for own in one["ResponseMap"])]
            ledger.fields.unknowable |= dict.fromkeys(fields, f"the {name}")

    def _branch(self, element: Part, name: str, scope: Scope) -> list[Node]:
        if not element["Flow"]:
            return []
        if not element["BranchLogic"].numbered():
            raise Unsupported("is a branch without a condition")
        condition = condition_of(element["BranchLogic"], self._ledger, scope)
        if condition is not False:
            return shown_if(
                condition, name, self.nodes(element, scope.given(condition, self._ledger.factors))
            )
        self._ledger.unreached.update(self._survey.questions_under(element))
        return []

    def _block(self, block: Part, scope: Scope) -> list[Node]:
        """A block that stands at several places keeps its ids, unless answers decide between the places."""
        ledger, name = self._ledger, name_of_block(block)
        made = self._made.get(block["ID"].text)
        earlier = made.scopes if made else []
        rivals = [own for own in earlier if not are_exclusive(own.required, scope.required)]
        if made and all(_is_foreseeable(own, scope) for own in rivals):
            if rivals:
                ledger.adapt(
                    name, "the flow can come to this block twice, and it is asked only the first time"
                )
            made.scopes.append(scope)
            for item in made.items:
                ledger.ways[item].append(scope.required)
            return [step(f"show {name}", "show", shows=made.group)]
        before = len(ledger.questions)
        group = Group(name, block_nodes(block, ledger, scope.deeper()), is_kept=True)
        if items := [item["id"] for item, _ in ledger.questions[before:]]:
            self._made.setdefault(block["ID"].text, _Made(group, [scope], items))
        return [group]

    def _set(self, field: str, value: str, scope: Scope) -> list[Node]:
        fields = self._ledger.fields
        random = _RANDOM_NUMBER.fullmatch(value.strip())
        if random and 0 < int(random[2]) - int(random[1]) < _MOST_RANDOM_LEVELS:
            numbers = map(str, range(int(random[1]), int(random[2]) + 1))
            arms = [Arm(own, partial(self._set, field, own), values={field: own}) for own in numbers]
            fields.times_set[field] += len(arms) - 1
            return self._randomisers.one_of(field, arms, scope)
        try:
            text = wording(value, self._ledger, scope)
        except Unsupported as reason:
            fields.unknowable[field] = f"a value that {reason}"
            return []
        name = fields.name_to_set(field)
        return [] if name in self._ledger.factors else [step(f"set {name}", "set", values={name: text})]

    def _randomiser(self, element: Part, name: str, scope: Scope) -> list[Node]:
        members = {one.key: one for one in element["Flow"]}
        pick = element["SubSet"].count
        if members and element["SubSet"].number is None:
            raise Unsupported("is a randomiser that does not say how many of its elements to show")
        if not pick and members:
            self._ledger.adapt(name, "this randomiser is set to show none of its elements")
            self._ledger.unreached.update(self._survey.questions_under(element))
        if not pick:
            return []
        if pick < len(members) and any(one["Type"].text == "Branch" for one in members.values()):
            raise Unsupported("draws among branches")
        arms = {key: self._arm(one, name) for key, one in members.items()}
        order = order_of(list(arms), "SubSet", Part({"TotalRandSubset": pick}))
        return self._randomisers.drawn(name, arms, order, scope.deeper() if len(arms) == 1 else scope)

    def _arm(self, element: Part, randomiser: str) -> Arm:
        name = exported = element["FlowID"].text
        if is_block(element):
            name = name_of_block(self._survey.block(element))
            exported = "".join(name.split())
        elif element["Type"].text == "Group" and element["Description"].text not in _UNNAMED_GROUPS:
            name = element["Description"].text
        inside = list(elements_of(element))
        content = [(one["Type"].text, one["ID"].text, values_set_by(one)) for one in inside]
        is_plain = all(is_block(one) or one["Type"].text in ("Group", "EmbeddedData") for one in inside)
        values: dict[str, str] = {}
        for one in [element, *(element["Flow"] if element["Type"].text == "Group" else ())]:
            values |= values_set_by(one)
        identity = json.dumps(content) if is_plain else ""
        return Arm(name, partial(self._element, element), identity, values, f"{randomiser}_DO_{exported}")


def _is_foreseeable(earlier: Scope, later: Scope) -> bool:
    """Whether factors alone decide at which of two places a respondent first comes to a block."""
    return earlier.turns == later.turns or (earlier.turns < later.turns and not later.is_shuffled)
