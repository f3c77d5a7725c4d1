"""Qualtrics' branch, display and skip logic as conditions."""

from collections.abc import Callable, Iterable
from typing import Any

from agentsim.model.logic import Comparison, Fact, Subject
from agentsim.model.qualtrics.conditions import Condition, all_of, any_of, negated
from agentsim.model.qualtrics.ledger import Asked, Ledger, Parts, Scope
from agentsim.model.qualtrics.locators import Locator, locator_of
from agentsim.model.qualtrics.survey import Part, Unsupported, number_in

_OPPOSITES = {
    "NotSelected": "Selected",
    "NotDisplayed": "Displayed",
    "NotEqualTo": "EqualTo",
    "Empty": "NotEmpty",
    "DoesNotContain": "Contains",
    "IsNot": "Is",
    "QuotaNotMet": "QuotaMet",
}
_ORDERINGS = {
    "GreaterThan": "above",
    "GreaterThanOrEqual": "at_least",
    "LessThan": "below",
    "LessThanOrEqual": "at_most",
}
_SOURCES = {"GeoIP": "the respondent's location", "PanelData": "a contact list", "Scoring": "a score"}


def condition_of(logic: Part, ledger: Ledger, scope: Scope) -> Condition:
    """Logic is a list of sets, each a list of tests. In both, "and" binds before "or"."""

    def one_set(tests: Part) -> Condition:
        return _joined(
            (test["Conjuction"].text == "Or", _test(test, ledger, scope))  # sic
            for test in tests.numbered()
        )

    return _joined((tests["Type"].text in ("ElseIf", "OrIf"), one_set(tests)) for tests in logic.numbered())


def _joined(tests: Iterable[tuple[bool, Condition]]) -> Condition:
    runs: list[list[Condition]] = [[]]
    for follows_or, test in tests:
        if follows_or and runs[-1]:
            runs.append([])
        runs[-1].append(test)
    return any_of(map(all_of, runs))


def _test(test: Part, ledger: Ledger, scope: Scope) -> Condition:
    source, left = test["LogicType"].text, test["LeftOperand"].text
    operator, right = test["Operator"].text, test["RightOperand"].text
    ledger.spend(left)
    if source == "Question":
        if test["LoopAndMergeLoops"].text not in ("", "current"):
            return _over_loops(test, ledger, scope)
        return answer_test(left or test["ChoiceLocator"].text, operator, right, ledger, scope)
    if source == "EmbeddedField":
        return _either_way(operator, lambda plain: _field_test(left, plain, right, ledger, scope))
    if source == "DeviceType":
        ledger.adapt("device", "personas are taken to answer on a computer")
        return (left == "other") == (operator == "Is")
    if source == "Quota" and operator in ("QuotaMet", "QuotaNotMet"):
        return operator == "QuotaNotMet"
    if source == "BooleanValue":
        return test["Value"].is_on
    if source.startswith("LoopAndMerge") and scope.loop and "Field/" in left:
        value = scope.loop.fields.get(left.rpartition("/")[2], "")
        return _either_way(operator, lambda plain: _holds(value, plain, right))
    raise Unsupported(f"has logic on {_SOURCES.get(source, source[:40] or 'nothing')}")


def _over_loops(test: Part, ledger: Ledger, scope: Scope) -> Condition:
    """A test of a question in any or all of its loop's turns, or in one of them."""
    locator, which = locator_of(test["LeftOperand"].text), test["LoopAndMergeLoops"].text
    keys = [key.partition("_")[0] for key in ledger.placed if key.partition("_")[2] == locator.question]
    if locator.loop or which in keys or not keys:
        keys = [locator.loop or which]
    elif which not in ("any", "all"):
        raise Unsupported(f"has logic on {which:.20} of a loop's turns")
    rest = f"{locator.question}/{locator.selector}/{locator.rest}"
    operator, right = test["Operator"].text, test["RightOperand"].text
    tests = [answer_test(f"q://{key}_{rest}", operator, right, ledger, scope) for key in keys]
    if which != "all":
        return any_of(tests)
    unseen = [
        answer_test(f"q://{key}_{locator.question}/QuestionDisplayed", "NotDisplayed", "", ledger, scope)
        for key in keys
    ]
    return all_of(map(any_of, zip(tests, unseen, strict=True)))


def _either_way(operator: str, test: Callable[[str], Condition]) -> Condition:
    return negated(test(_OPPOSITES[operator])) if operator in _OPPOSITES else test(operator)


def _comparison(operator: str, right: str) -> tuple[str, Any]:
    if "${" in right or "$e{" in right:
        raise Unsupported("has logic that compares two answers or fields")
    number = number_in(right)
    if operator == "NotEmpty":
        return "answered", True
    if operator == "EqualTo":
        return "is", [right if number is None else number]
    if operator == "Contains":
        return "contains", right
    if operator in _ORDERINGS and number is not None:
        return _ORDERINGS[operator], number
    raise Unsupported(f"has logic with the test {operator:.40} {right:.40}".strip())


def _compared(name: str, operator: str, right: str) -> Condition:
    test, operand = _comparison(operator, right)
    if operator == "EqualTo" and not right:
        return {name: {"answered": False}}
    return {name: operand if test == "is" else {test: operand}}


def _holds(value: str, operator: str, right: str) -> bool:
    if operator == "EqualTo" and not right:
        return not value
    fact = Fact((value,) if value else ())
    return Comparison(Subject("factors", ""), *_comparison(operator, right)).holds(lambda _: fact)


def _field_test(own: str, operator: str, right: str, ledger: Ledger, scope: Scope) -> Condition:
    fields = ledger.fields
    if fields.is_panel_id(own) and operator == "NotEmpty":
        return True
    if own in fields.by_level and own not in fields.unknowable and scope.implies(fields.by_level[own][2]):
        factor, values, _ = fields.by_level[own]
        levels = [level for level, value in values.items() if _holds(value, operator, right)]
        if len(levels) in (0, len(values)):
            return bool(levels)
        return {factor: levels}
    name = fields.name(own)
    return _compared(name, operator, right) if name else _holds("", operator, right)


def answer_test(address: str, operator: str, right: str, ledger: Ledger, scope: Scope) -> Condition:
    locator = locator_of(address)
    copies = locator.copies(ledger, scope)

    def test(plain: str) -> Condition:
        return any_of(_of_answer(locator, parts, plain, right) for parts in copies)

    return _either_way(operator, test)


def _of_answer(locator: Locator, parts: Parts, operator: str, right: str) -> Condition:
    row, _, option = locator.rest.rpartition("/")
    if operator == "Displayed":
        own = parts.get(locator.rest.partition("/")[0]) if "" not in parts else parts[""]
        return any_of({name_of(asked): {"shown": True}} for asked in ([own] if own else parts.values()))
    if operator == "Selected" and row in parts:
        return _chosen(parts[row], option)
    if operator == "Selected" and locator.selector == "SelectableAnswer" and not row:
        return any_of(_chosen(asked, option) for asked in parts.values() if asked.options)
    if entry := locator.entry(parts):
        return _compared(name_of(entry), operator, right)
    is_a_count = locator.selector in ("SelectedChoicesCount", "SelectedAnswerCount")
    counted = parts.get(locator.rest)
    if is_a_count and counted and counted.options and counted.is_selected_from:
        possible = range(len(counted.options.ids) + 1)
        return {name_of(counted): {"count": [own for own in possible if _holds(str(own), operator, right)]}}
    raise Unsupported(f"has logic on {locator.selector} of {locator.question}")


def _chosen(asked: Asked, option: str) -> Condition:
    if asked.kind == "note":  # a question with one option, which everyone picks
        return {name_of(asked): {"shown": True}}
    if asked.options is None or not asked.is_selected_from:
        raise Unsupported(f"has logic on an option of {asked.id}, which has none to select")
    return {name_of(asked): [asked.options.written(option)]} if option in asked.options.ids else False


def name_of(asked: Asked) -> str:
    return f"answers.{asked.id}" if asked.id in ("any", "all", "not") else asked.id
