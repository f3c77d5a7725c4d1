"""One block of the survey: its pages, skip logic, random order and loop."""

import re
from dataclasses import replace
from functools import partial

from agentsim.model.piping import Pipe
from agentsim.model.qualtrics.arms import Arm, Randomisers
from agentsim.model.qualtrics.choices import Listed, carried
from agentsim.model.qualtrics.conditions import Condition, all_of, any_of, negated
from agentsim.model.qualtrics.ledger import Ledger, Loop, Scope
from agentsim.model.qualtrics.logic import answer_test, condition_of
from agentsim.model.qualtrics.orders import order_of
from agentsim.model.qualtrics.placing import is_passed_over, placed
from agentsim.model.qualtrics.survey import Part, Unsupported, is_text
from agentsim.model.qualtrics.tree import Group, Node, shown_if, step


def name_of_block(block: Part) -> str:
    return " ".join(block["Description"].text.split()) or block["ID"].text


def block_nodes(block: Part, ledger: Ledger, scope: Scope) -> list[Node]:
    if block["SubType"].text == "Reference" or block["ReferencedBlockID"]:
        raise Unsupported("is kept in a library, and not in this file")
    if block["Options"]["Looping"].text in ("", "None", "false"):
        return _Pages(block, ledger).nodes(scope)
    return _looped(block, ledger, scope)


def _looped(block: Part, ledger: Ledger, scope: Scope) -> list[Node]:
    name, settings = name_of_block(block), block["Options"]["LoopingOptions"]
    turns = _turns(block["Options"]["Looping"].text, settings, ledger, scope)
    size = (
        settings["RandomizationSubset"].value or settings["TotalRandSubset"].value or settings["Subset"].value
    )
    order = order_of(list(turns), settings["Randomization"].text, Part({"TotalRandSubset": size}))
    is_sure = all(turn.condition is True for turn in turns.values())
    if order.pick and not is_sure:
        raise Unsupported("loops over a random subset of earlier answers")
    counter = ledger.fresh_factor(f"turn of {name}")
    total = str(order.pick or len(turns)) if is_sure else None

    def turn(key: str, place: int, inner: Scope) -> list[Node]:
        fields = {own.key: own.text for own in settings["Static"][key]}
        if turns[key].html:
            fields["1"] = turns[key].html
        number = str(place) if is_sure and not order.movable else str(Pipe("factors", counter))
        inner = replace(
            inner.given(turns[key].condition, ledger.factors), loop=Loop(key, fields, number, total)
        )
        members = [step(f"count {name} {key}", "count", counter=counter), *_Pages(block, ledger).nodes(inner)]
        return shown_if(
            turns[key].condition, f"if {name} {key}", [Group(f"{name} {key}", members, is_kept=True)]
        )

    arms = {key: Arm(f"{name} {key}", partial(turn, key, place)) for place, key in enumerate(turns, 1)}
    return Randomisers(ledger).drawn(f"turns of {name}", arms, order, scope)


def _turns(kind: str, settings: Part, ledger: Ledger, scope: Scope) -> dict[str, Listed]:
    if kind == "Static":
        ledger.check_count(len(list(settings["Static"])))
        return {own.key: Listed("", True) for own in settings["Static"]}
    address = settings["Locator"].text
    counted = re.fullmatch(r"(q://\w+)/LoopAndMerge/MergeOnNumericResponse\?v=(\d{1,9})", address)
    if not counted:
        return carried(address, ledger, scope)
    ledger.check_count(int(counted[2]))
    entry = f"{counted[1]}/ChoiceTextEntryValue"
    numbers = map(str, range(1, int(counted[2]) + 1))
    return {own: Listed(own, answer_test(entry, "GreaterThanOrEqual", own, ledger, scope)) for own in numbers}


class _Pages:
    def __init__(self, block: Part, ledger: Ledger) -> None:
        self._block, self._ledger = block, ledger
        self._name = name_of_block(block)
        self._elements = {
            one["QuestionID"].text: one for one in block["BlockElements"] if one["Type"].text == "Question"
        }
        # The skips that are under way: each one's goal and condition, or else why that is unknown.
        self._skips: list[tuple[str, Condition | Unsupported]] = []
        self._lost_text = ""  # which the next questions are about
        self._was_used = False

    def nodes(self, scope: Scope) -> list[Node]:
        options = self._block["Options"]
        kind = options["RandomizeQuestions"]
        order = order_of(list(self._elements), "All" if kind.is_on else kind.text, options["Randomization"])
        if not order.movable and order.ids == list(self._elements):
            return self._in_order(scope)
        jumps = (
            rule["SkipToDestination"].text for one in self._elements.values() for rule in one["SkipLogic"]
        )
        if order.movable and any(goal != "ENDOFSURVEY" for goal in jumps):
            raise Unsupported("skips ahead among questions in a random order")
        columns = "".join(self._name.split()) + "_DO_"
        arms = {
            own: Arm(
                self._ledger.tag(own),
                partial(self._question, own),
                order_column=columns + self._ledger.tag(own),
            )
            for own in self._elements
        }
        return Randomisers(self._ledger).drawn(f"{self._name} order", arms, order, scope)

    def _in_order(self, scope: Scope) -> list[Node]:
        nodes: list[Node] = []
        for element in self._block["BlockElements"]:
            if element["Type"].text == "Question":
                nodes += self._question(element["QuestionID"].text, scope)
                continue
            nodes.append(step("page break", "break"))
            # A text on a page of its own is what the rest of the block is about.
            if self._was_used:
                self._lost_text, self._was_used = "", False
            elif self._lost_text:
                self._skips.append(
                    ("ENDOFBLOCK", Unsupported(f"follows {self._lost_text}, and may be about it"))
                )
                self._lost_text = ""
        return nodes

    def _question(self, name: str, scope: Scope) -> list[Node]:
        ledger, source = self._ledger, self._ledger.survey.question(name)
        self._skips = [(goal, condition) for goal, condition in self._skips if goal != name]
        rules = list(self._elements[name]["SkipLogic"])
        if is_passed_over(source, ledger) and not rules:
            return []
        gate: Condition | None = None
        try:
            gate = self._gate(source, scope)
            if self._lost_text and not is_text(source):
                self._was_used = True
                raise Unsupported(f"follows {self._lost_text}, and may be about it")
            if gate is False:
                ledger.adapt(ledger.tag(name), "its display logic never holds, so it is left out")
            nodes = placed(name, gate, ledger, scope)
        except Unsupported as reason:
            ledger.skip_question(name, reason, scope.loop)
            for factor in scope.given(gate or True, ledger.factors).required:
                ledger.adapt(factor, "an arm has lost a skipped part, so its effect may not be the survey's")
            if gate is not None and is_text(source):
                self._lost_text = ledger.tag(name)
            nodes = []
        return nodes + self._jumps(name, rules, gate, scope)

    def _gate(self, source: Part, scope: Scope) -> Condition:
        skips = []
        for _, condition in self._skips:
            if isinstance(condition, Unsupported):
                raise condition
            skips.append(condition)
        logic = [
            condition_of(source[key], self._ledger, scope) for key in ("DisplayLogic", "InPageDisplayLogic")
        ]
        gate = all_of([*logic, negated(any_of(skips))])
        self._ledger.spend(gate)
        return gate

    def _jumps(self, name: str, rules: list[Part], gate: Condition | None, scope: Scope) -> list[Node]:
        """The first rule that holds is followed."""
        ledger, tag = self._ledger, self._ledger.tag(name)
        ends: list[Node] = []
        earlier: list[Condition] = []
        for rule in rules:
            goal = rule["SkipToDestination"].text
            try:
                if goal not in ("ENDOFSURVEY", "ENDOFBLOCK", *self._elements):
                    raise Unsupported("leads to a question that is not in its block")
                test = self._rule(name, rule, gate, scope)
            except Unsupported as reason:
                ledger.skip(f"The skip logic of {tag}", reason)
                if goal != "ENDOFSURVEY":
                    self._skips.append((goal, Unsupported(f"depends on the skip logic of {tag}")))
                continue
            condition = all_of([test, negated(any_of(earlier))])
            ledger.spend(condition)
            earlier.append(test)
            if goal == "ENDOFSURVEY":
                ends += shown_if(condition, f"after {tag}", [step(f"end after {tag}", "end")])
            else:
                self._skips.append((goal, condition))
        return ends

    def _rule(self, name: str, rule: Part, gate: Condition | None, scope: Scope) -> Condition:
        address, operator = rule["ChoiceLocator"].text or rule["Locator"].text, rule["Condition"].text
        if operator == "Displayed" and gate is not None:
            return gate
        test = answer_test(address, operator, rule["Value"].text, self._ledger, scope)
        if gate is True or operator in ("Selected", "NotEmpty", "NotDisplayed"):
            return test
        # A question that is not shown skips nothing.
        shown = answer_test(f"q://{name}/QuestionDisplayed", "Displayed", "", self._ledger, scope)
        return all_of([shown, test])
