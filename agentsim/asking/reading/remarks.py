"""The prose in and around a sheet. It gives no answer, but it can take one back."""

import re
from collections.abc import Sequence

from agentsim.asking.reading.entries import ITEM_WORDS, Sheet, keyed
from agentsim.asking.reading.mentions import RETRACTION, is_a_count
from agentsim.asking.reading.stated import Stated

_ITEMS = re.compile(
    rf"(?:\b(?:{ITEM_WORDS}|number|no\.|nr\.)s? ?#?|#)(\d{{1,9}}(?:(?:, and |, | and | & )#?\d{{1,9}})*)"
)
_CHANGE = re.compile(
    r"\b(?:should (?:be|have)|chang(?:e|ed|ing)|instead|revis\w+|correct(?:ed|ion)?|make (?:it|that)"
    r"|actually|on reflection|sorry|wrong|mistake|swap\w*|(?:first|second|third|last) (?:one|item|answer))\b"
)
_KEY_TO_THE_SCALE = re.compile(r"(-?\d{1,9}) ?(?:=|means|meaning|being|is|for) ?\"?$")
_DEFINITION = re.compile(r"\d ?(?:=|means|meaning) ?\"?$")


def taken_back(lines: Sequence[str], sheet: Sheet, answers: Sequence[Stated]) -> set[int]:
    """The items, by number, for which some line may be giving another option than their answer."""
    doubted: set[int] = set()
    current = None
    for line in lines:
        if "|" in line:
            continue
        if key := keyed(line):
            current, line = key
        elif not line:
            current = None
        doubted |= _doubted_by(line, current, bool(key), sheet, answers)
    return doubted & set(range(1, sheet.size + 1))


def _doubted_by(
    line: str, current: int | None, is_keyed: bool, sheet: Sheet, answers: Sequence[Stated]
) -> set[int]:
    everything = set(range(1, sheet.size + 1))
    quoted, line = sheet.without_items(line)
    named = {int(number) for found in _ITEMS.finditer(line) for number in re.findall(r"\d+", found[1])}
    line = _without_keys_to_the_scale(_ITEMS.sub("item", line), sheet)
    if not is_keyed and _redefines_the_scale(line, sheet):
        return everything
    values = {mention.value for mention in sheet.options.mentions.candidates(line)}
    is_retracted = bool(RETRACTION.search(line))
    is_changed = is_retracted or bool(_CHANGE.search(line))

    def contradicted(numbers: set[int]) -> set[int]:
        return {number for number in numbers & everything if values - {answers[number - 1]}}

    if is_keyed and current:
        return contradicted({current} | named)
    if named | quoted:
        return contradicted(named | quoted) if values or not is_changed else named | quoted
    # In "2 should be 1", and in any other language, either number may be an item's.
    figures = [m for m in sheet.options.mentions.all(line) if m.is_label or not is_a_count(line, m)]
    if len(figures) == 2 and not figures[0].is_label and figures[0].value in everything:
        item, value = int(figures[0].value), figures[1].value
        is_a_list = re.fullmatch(r"s?,? ?(?:and|or|to|-)? ?", line[figures[0].end : figures[1].start])
        if not is_a_list and value in values and value not in (item, answers[item - 1]):
            return {item, int(value)}
    is_closing = current is None or current == sheet.size
    if is_closing and (is_retracted or (values and is_changed)):
        return everything
    if is_retracted or not is_closing or len(line.split()) <= 3:
        return {current} if current and (is_retracted or contradicted({current})) else set()
    return set()


def _without_keys_to_the_scale(line: str, sheet: Sheet) -> str:
    """Without such as "5 = strongly agree", which says what an option means."""
    for label in reversed([mention for mention in sheet.options.mentions.all(line) if mention.is_label]):
        key = _KEY_TO_THE_SCALE.search(line, max(0, label.start - 25), label.start)
        if key and int(key[1]) == label.value:
            line = line[: key.start()] + line[label.end :]
    return line


def _redefines_the_scale(line: str, sheet: Sheet) -> bool:
    """With the right keys gone, one that is left, such as "1 = strongly agree", is a wrong one."""
    labels = (mention for mention in sheet.options.mentions.all(line) if mention.is_label)
    return any(_DEFINITION.search(line, max(0, label.start - 25), label.start) for label in labels)
