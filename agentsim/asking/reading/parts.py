"""Reading a reply whose values are numbers or lists: each item's part of it, and the remarks beside."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from agentsim.asking.reading.entries import ITEM_WORDS, REASON_FIELD, item_number
from agentsim.asking.reading.framing import (
    MARK,
    denies,
    labels_of,
    simplified,
    straightened,
    takes_back,
    wording,
)
from agentsim.asking.reading.loose_json import Cut, Node, Object, find_json, opens_with_json
from agentsim.asking.reading.text import before_made_up_items, has_an_unclear_sign, is_refusal, normalised
from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.model.answers import Answer, Missing, Read, Value
from agentsim.model.options import Offer

_LINE_KEY = re.compile(rf"^(?:(?:{ITEM_WORDS}) ?)?\"?(\d{{1,4}})\"?(?:[.):]| -)(?: |$)", re.M)
_ITEMS_NAMED = re.compile(rf"\b(?:{ITEM_WORDS}) ?#?\d+|\b\d+ (?:{ITEM_WORDS}|option)s\b")
_LONGEST_REPLY = 200_000


class Shape(Protocol):
    """A sort of value. The texts that it is given are `simplified`."""

    @property
    def offer(self) -> Offer: ...

    def stated(self, text: str, question: str, cut_off: bool) -> tuple[Answer, str]:
        """The value that a text gives, and the remarks around it."""

    def has_a_rival(self, remarks: str, question: str, answer: Value) -> bool:
        """Whether the remarks could be giving another value."""

    def may_be_signed(self) -> bool: ...


class _Part(NamedTuple):
    """What a reply has for one item, which counts from 1."""

    number: int
    text: str | Missing
    reason: str | None = None
    is_cut: bool = False


def read_parts(reply: str, texts: Sequence[str], shape: Shape, cut_off: bool = False) -> Read:
    size, visible = len(texts), without_reasoning(reply)
    if not visible.strip():
        return Read([Missing.CUT_OFF if cut_off else Missing.EMPTY] * size)
    if len(visible) > _LONGEST_REPLY:
        return Read([Missing.UNREADABLE] * size)
    visible, made_up = before_made_up_items(visible) if size == 1 else (visible, "")
    cut_off = cut_off and not made_up
    if shape.may_be_signed() and has_an_unclear_sign(normalised(visible)):
        return Read([Missing.AMBIGUOUS] * size)

    questions = list(map(wording, texts))
    parts, remarks = _parts(visible, questions, shape, cut_off)
    remarks += f"\n{simplified(made_up)}"
    if any(not 1 <= part.number <= size for part in parts):
        return Read([Missing.WRONG_KEYS] * size)
    absent = Missing.SKIPPED if parts else Missing.UNREADABLE
    stated: list[list[Answer]] = [[] for _ in texts]
    reasons: list[str | None] = [None] * size
    for part in parts:
        stated[part.number - 1].append(_answer(part, remarks, questions[part.number - 1], shape))
        reasons[part.number - 1] = part.reason or reasons[part.number - 1]
    answers = [_agreed(own or [Missing.CUT_OFF if cut_off else absent]) for own in stated]
    if not cut_off:  # the model left its JSON open, and the token limit is not to blame
        answers = [Missing.UNREADABLE if answer is Missing.CUT_OFF else answer for answer in answers]
    if Missing.MISCOUNTED in answers:
        # One list that counts from 0 shows that the others may.
        return Read([Missing.MISCOUNTED] * size)
    if Missing.UNREADABLE in answers and is_refusal(normalised(visible)):
        answers = [Missing.REFUSAL if answer is Missing.UNREADABLE else answer for answer in answers]
    return Read(answers, reasons if any(reasons) else None)


def _agreed(answers: list[Answer]) -> Answer:
    return answers[0] if len(set(answers)) == 1 else Missing.AMBIGUOUS


def _answer(part: _Part, shared_remarks: str, question: str, shape: Shape) -> Answer:
    if isinstance(part.text, Missing):
        return part.text
    answer, own_remarks = shape.stated(part.text, question, part.is_cut)
    remarks = _ITEMS_NAMED.sub("item", f"{own_remarks}\n{shared_remarks}").strip()
    if isinstance(answer, Missing) or not remarks:
        return answer
    if is_refusal(remarks):
        return Missing.REFUSAL
    if takes_back(remarks) or shape.has_a_rival(remarks, question, answer):
        return Missing.AMBIGUOUS
    return answer


def _parts(reply: str, questions: list[str], shape: Shape, cut_off: bool) -> tuple[list[_Part], str]:
    """With the remarks that belong to no one item."""
    is_a_sheet = len(questions) > 1
    nodes: list[Node] = []
    prose = ""
    if "{" in reply or (is_a_sheet and opens_with_json(reply)):
        # A last "1," may be the start of 1,500.
        nodes, prose = find_json(re.sub(r"(?<=\d),[\d,.]{0,20}$", "", straightened(reply)))
    if not nodes:
        text = simplified(reply)
        if is_a_sheet:
            return _lines(text, questions, shape, cut_off)
        return [_Part(1, _without_heading(text, questions[0], shape.offer), None, cut_off)], ""
    if cut_off and not opens_with_json(reply):
        return [], ""
    prose = simplified(prose)
    if any(line.endswith(":") and denies(line) for line in prose.split("\n")):  # as in "For example:"
        return [], ""
    parts: list[_Part] = []
    remarks = [prose]
    for node in nodes:
        parts += _of_sheet(node, questions, remarks) if is_a_sheet else [_of_value(1, node, questions)]
    return parts, "\n".join(remarks)


def _without_heading(text: str, question: str, offer: Offer) -> str:
    """A lone item is shown as number 1, which a reply may repeat, as it may the item's words."""
    keys = list(_LINE_KEY.finditer(text))
    if len(keys) == 1 and keys[0].start() == 0 and keys[0][1] == "1":
        rest = text[keys[0].end() :].lstrip()
        # Before a label, it may be an option's number.
        is_an_options = re.match(MARK, labels_of(offer.labels).marked(rest))
        if text[0].isalpha() or (rest and not is_an_options and not re.search(r"[,;] \d+[.):] ", rest)):
            text = rest
    return _without_echo(text, question)


def _without_echo(text: str, question: str) -> str:
    if question and text.startswith(question) and text[len(question) :][:1] in tuple(".?!:\n"):
        return text[len(question) :].lstrip(".?!: \n")
    return text


def _lines(text: str, questions: list[str], shape: Shape, cut_off: bool) -> tuple[list[_Part], str]:
    """Numbered lines. Those after the first blank line that follows the last are about the whole sheet."""
    opening, *pieces = _LINE_KEY.split(text)
    numbers, bodies = list(map(int, pieces[::2])), [body.strip() for body in pieces[1::2]]
    if not numbers or (cut_off and opening.strip()) or denies(opening):
        return [], ""
    bodies[-1], _, closing = bodies[-1].partition("\n\n")
    labels = dict(zip(shape.offer.numbers, map(wording, shape.offer.labels), strict=True))
    # "2. Cat" may be an option, as part of one item's answer.
    if numbers != sorted(set(numbers)) or bodies == [labels.get(number) for number in numbers]:
        return [_Part(number, Missing.AMBIGUOUS) for number in range(1, len(questions) + 1)], ""
    parts = []
    for number, body in zip(numbers, bodies, strict=True):
        own = questions[number - 1] if 1 <= number <= len(questions) else ""
        body = _without_echo(body, own)
        if "?" in body or any(other and body.startswith(other) for other in questions if other != own):
            return [_Part(0, Missing.WRONG_KEYS)], ""
        parts.append(_Part(number, body, None, cut_off and number == numbers[-1] and not closing))
    return parts, f"{opening}\n{closing}"


def _of_sheet(node: Node, questions: list[str], remarks: list[str]) -> Iterator[_Part]:
    """What stands under other keys than the items' is added to `remarks`."""
    if not isinstance(node, Object):
        remarks.append(simplified(_written(node) or ""))
        return
    fields = [(simplified(key), value) for key, value in node.pairs]
    numbers = [item_number(key, questions) for key, _ in fields]
    is_whole = set(range(1, len(questions) + 1)) <= set(numbers)
    for number, (key, value) in zip(numbers, fields, strict=True):
        if number is not None:
            yield _of_value(number, value, [])
        elif re.fullmatch(r"answers|responses|results", key):
            yield from _of_sheet(value, questions, remarks)
        elif is_whole or REASON_FIELD.fullmatch(key):
            remarks.append(simplified(f"{key.replace('_', ' ')}: {_written(value) or ''}"))
        else:
            # It may be an item's answer under another name, and then the rest may have moved up.
            yield _Part(0, Missing.WRONG_KEYS)


def _of_value(number: int, node: Node, alone: list[str]) -> _Part:
    """`alone` has the item's text if it is the only one, and so may or may not stand under its own key."""
    reason = None
    if isinstance(node, Object):
        fields = []
        for key, value in node.pairs:
            if not REASON_FIELD.fullmatch(key.lower()):
                fields.append((key, value))
            elif isinstance(value, str):
                reason = value
        if len(fields) == 1:
            key, value = simplified(fields[0][0]), fields[0][1]
            if key in ("answer", "answers") or (alone and item_number(key, alone) == 1):
                inner = _of_value(number, value, alone if key == "answers" else [])
                return inner._replace(reason=inner.reason or reason)
        node = Object(fields, node.is_closed)
    if node in ("", "null", "None") or node == Object([]):
        return _Part(number, Missing.SKIPPED, reason)
    text = _written(node)
    return _Part(number, Missing.CUT_OFF if text is None else simplified(text), reason)


def _written(node: Node) -> str | None:
    """As plain text would have it, or None if its end is missing."""
    if isinstance(node, str | Cut):
        return node if isinstance(node, str) else None
    values = node if isinstance(node, list) else [value for _, value in node.pairs]
    texts = [text for value in values if (text := _written(value)) is not None]
    if len(texts) < len(values):
        return None
    if isinstance(node, list):
        return f"[{'; '.join(texts)}]"
    if not node.is_closed:
        return None
    pairs = zip(node.pairs, texts, strict=True)
    return "; ".join(f"{key.replace('_', ' ')}: {text}" for (key, _), text in pairs)
