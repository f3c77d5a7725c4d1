"""What a question lists. Qualtrics' `Choices` are its options or its rows, and `Answers` a matrix's scale."""

from dataclasses import replace
from typing import NamedTuple

from agentsim.model.qualtrics.conditions import Condition, all_of, negated
from agentsim.model.qualtrics.ledger import Ledger, Scope
from agentsim.model.qualtrics.locators import locator_of
from agentsim.model.qualtrics.logic import answer_test, condition_of
from agentsim.model.qualtrics.markup import plain_text
from agentsim.model.qualtrics.options import Options, options_of
from agentsim.model.qualtrics.orders import Order, order_of
from agentsim.model.qualtrics.survey import Part, Unsupported
from agentsim.model.qualtrics.wording import one_line

UNTICKED = "Leave it blank"


class Listed(NamedTuple):
    html: str
    condition: Condition


class Row(NamedTuple):
    label: str
    condition: Condition


def listed(entries: Part, order: Part, ledger: Ledger, scope: Scope) -> dict[str, Listed]:
    known = {entry.key: entry for entry in entries}
    ledger.check_count(len(known))
    found = {}
    for own in [own for own in order.texts if own in known] or known:
        if known[own]["Image"] or known[own]["GraphicID"]:
            raise Unsupported("has an image")
        found[own] = Listed(
            known[own]["Display"].text, condition_of(known[own]["DisplayLogic"], ledger, scope)
        )
    return found


def carried(address: str, ledger: Ledger, scope: Scope) -> dict[str, Listed]:
    """The choices of an earlier question that are carried forward, or looped over."""
    locator = locator_of(address)
    locator.copies(ledger, scope)
    source = ledger.survey.questions.get(locator.question, Part())
    group, _, answer = locator.rest.partition("/")
    if source["DynamicChoices"] or not source["Choices"]:
        raise Unsupported(f"takes over the choices of {locator.question}, which has none of its own")
    start = f"q://{locator.loop}_{locator.question}" if locator.loop else f"q://{locator.question}"

    def test(ending: str, operator: str) -> Condition:
        return answer_test(f"{start}/{ending}", operator, "", ledger, scope)

    found = {}
    for own, entry in listed(source["Choices"], source["ChoiceOrder"], ledger, scope).items():
        shown = test(f"ChoiceDisplayed/{own}", "Displayed")
        selected = f"SelectableChoice/{own}/{answer}" if answer else f"SelectableChoice/{own}"
        if group == "AllChoices":
            condition: Condition = True
        elif group in ("DisplayedChoices", "NotDisplayedChoices"):
            condition = shown if group == "DisplayedChoices" else negated(shown)
        elif group in ("SelectedChoices", "SelectedChoicesTextEntry", "SelectedChoicesForAnswer"):
            condition = test(selected, "Selected")
        elif group in ("UnselectedChoices", "UnselectedChoicesForAnswer"):
            condition = all_of([shown, test(selected, "NotSelected")])
        else:
            raise Unsupported(f"takes over the {group:.40} of {locator.question}")
        html = entry.html
        if group.endswith("TextEntry") and source["Choices"][own]["TextEntry"].is_on:
            html = f"${{{start}/ChoiceTextEntryValue/{own}}}"
        found[own] = Listed(html, condition)
    return found


class Choices:
    def __init__(self, source: Part, ledger: Ledger, scope: Scope) -> None:
        self._source, self._ledger, self._scope = source, ledger, scope

    def _words(self, html: str) -> str:
        return one_line(html, self._ledger, self._scope)

    def _choices(self) -> dict[str, Listed]:
        found = {}
        if address := self._source["DynamicChoices"]["Locator"].text:
            found = {f"x{own}": entry for own, entry in carried(address, self._ledger, self._scope).items()}
        return found | listed(self._source["Choices"], self._source["ChoiceOrder"], self._ledger, self._scope)

    def _order(self, ids: list[str], key: str) -> Order:
        return order_of(ids, self._source[key]["Type"].text, self._source[key])

    def rows(self) -> tuple[dict[str, Row], Order]:
        rows = {own: Row(self._words(entry.html), entry.condition) for own, entry in self._choices().items()}
        order = self._order(list(rows), "Randomization")
        if order.is_flipped:
            raise Unsupported("shows its rows in reverse to some")
        if not rows:
            raise Unsupported("has no rows")
        return rows, order

    def options(self, is_a_scale: bool | None, is_recoded: bool = True) -> Options:
        entries = self._choices()
        if any(self._source["Choices"][own]["TextEntry"].is_on for own in entries):
            is_a_scale = False
        return self._options(entries, "Randomization", is_a_scale, is_recoded)

    def answers(self, row: str | None, is_a_scale: bool, poles: tuple[str, str] | None) -> Options:
        """With `row`, those of a matrix in which each row has its own."""
        if self._source["DynamicAnswers"]:
            raise Unsupported("offers different options to different respondents")
        answers = self._source["Answers"] if row is None else self._source["Answers"][row]
        entries = listed(answers, self._source["AnswerOrder"], self._ledger, self._scope)
        return self._options(entries, "AnswerRandomization", is_a_scale, poles=poles)

    def _options(
        self,
        entries: dict[str, Listed],
        order_key: str,
        is_a_scale: bool | None,
        is_recoded: bool = True,
        poles: tuple[str, str] | None = None,
    ) -> Options:
        if not all(isinstance(entry.condition, bool) for entry in entries.values()):
            raise Unsupported("offers different options to different respondents")
        entries = {own: entry for own, entry in entries.items() if entry.condition}
        labels = {own: self._words(entry.html) for own, entry in entries.items()}
        # A file with labels has them as they were typed, pipes and all.
        names = {own: " ".join(plain_text(entry.html).split()) for own, entry in entries.items()}
        names |= {
            own.key: " ".join(plain_text(own.text).split())
            for own in self._source["VariableNaming"]
            if own.text
        }
        recodes = {own.key: own.text.strip() for own in self._source["RecodeValues"] if is_recoded}
        order = self._order(list(labels), order_key)
        if poles and order.ids:
            for own, pole in zip((order.ids[0], order.ids[-1]), poles, strict=True):
                labels[own] = f"{labels[own]} ({pole})" if labels[own] else pole
        if len(order.ids) == 1:
            # A lone box is a choice between ticking it and not.
            labels[""], recodes[""] = UNTICKED, "0"
            order, is_a_scale = replace(order, ids=[*order.ids, ""]), False
        unscored = [own.key for own in self._source["AnalyzeChoices"] if own.text == "No"]
        return options_of(labels, order, recodes, names, unscored, is_a_scale)

    def headings(self) -> dict[str, str]:
        entries = listed(self._source["Answers"], self._source["AnswerOrder"], self._ledger, self._scope)
        if not all(entry.condition is True for entry in entries.values()):
            raise Unsupported("shows different columns to different respondents")
        return {own: self._words(entry.html) for own, entry in entries.items()}

    def poles(self, row: str) -> tuple[str, str] | None:
        left, _, right = self._words(self._source["Choices"][row]["Display"].text).partition(":")
        return (left.strip(), right.strip()) if left.strip() and right.strip() else None

    def legend(self, labels: Part, low: float, high: float) -> str:
        """The words along a slider, of which only those at its ends have an exact place."""
        words = [
            self._words(own.text if isinstance(own.value, str) else own["Display"].text) for own in labels
        ]
        if len(words) > 1:
            for place, end in ((0, low), (-1, high)):
                if words[place]:
                    words[place] = f"{end} = {words[place]}"
        return f" ({' … '.join(filter(None, words))})" if any(words) else ""

    def preselected(self, options: Options) -> str:
        """A default may be the very thing that an experiment varies."""
        defaults = self._source["DefaultChoices"]
        pairs = zip(options.ids, options.labels, options.codes, strict=True)
        chosen = [label or str(code) for own, label, code in pairs if defaults[own]["Selected"].is_on]
        return f" (Already selected: {'; '.join(chosen)})" if chosen else ""

    def filled_in(self, default: Part) -> str:
        text = self._words(default["TEXT"]["Text"].text)
        return f" (Already filled in: {text})" if text else ""
