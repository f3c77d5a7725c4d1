"""Reading a whole reply, to a sheet or to a single item."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from agentsim.asking.reading.entries import Entry, Sheet
from agentsim.asking.reading.loose_json import find_json, opens_with_json
from agentsim.asking.reading.options import options_of
from agentsim.asking.reading.remarks import taken_back
from agentsim.asking.reading.stated import Stated, Statements, agreed
from agentsim.asking.reading.text import (
    before_made_up_items,
    has_an_unclear_sign,
    is_refusal,
    normalised,
    plain,
)
from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.model.answers import Missing

_OWN_NUMBER = re.compile(r"(?:(?:item|statement|question|q) ?1\b[.):]?|\"?1\"?[.):](?!\d))\s*")


def read_reply(
    reply: str,
    texts: Sequence[str],
    labels: tuple[str, ...],
    cut_off: bool = False,
    numbers: tuple[int, ...] | None = None,
) -> Statements:
    """Read `reply` to the items `texts`, whose options were shown with `numbers`, or counted from 1.

    `cut_off` says that it met the token limit.
    """
    size, numbers = len(texts), numbers or tuple(range(1, len(labels) + 1))
    if (exact := _as_asked(reply, size, numbers, cut_off)) is not None:
        return Statements(exact)

    # Only now, since its patterns are slow to compile, and each task of a conjoint has labels of its own.
    options = options_of(labels, numbers)
    visible = normalised(without_reasoning(reply))
    if not visible.strip():
        return Statements([Missing.CUT_OFF if cut_off else Missing.EMPTY] * size)

    if size == 1:
        # The question's words stay, since they may yet put the answer in doubt.
        visible = "\n\n".join(filter(None, before_made_up_items(visible)))
    if min(options.numbers) < 0 and has_an_unclear_sign(visible):
        return Statements([Missing.AMBIGUOUS] * size)

    sheet = Sheet(texts, options)
    nodes, prose = find_json(visible)
    if cut_off and nodes and not opens_with_json(visible):
        return Statements([Missing.CUT_OFF] * size)
    prose = plain(prose)
    entries = [entry for node in nodes for entry in sheet.json_entries(node)]
    lines = sheet.lines(prose) if size > 1 else []
    if size > 1:
        listed = sheet.line_entries(lines, cut_off and not entries)
        # Beside JSON, numbered lines are commentary: they can only cast doubt on it.
        entries += [line for line in listed if isinstance(line.answer, int)] if entries else listed
    elif prose:
        if entries:
            entries.append(Entry(1, _beside_json(prose, sheet, entries[0].answer)))
        entries.append(Entry(1, _single(prose, sheet, cut_off and not entries)))
    entries = [entry for entry in entries if entry.answer is not None]

    if any(not 1 <= entry.number <= size for entry in entries):
        return Statements([Missing.WRONG_KEYS] * size)
    if cut_off:
        absent = Missing.CUT_OFF
    elif entries:
        absent = Missing.SKIPPED
    else:
        absent = Missing.REFUSAL if is_refusal(visible) else Missing.UNREADABLE
    stated: list[list[Stated | None]] = [[] for _ in texts]
    reasons: list[str | None] = [None] * size
    for entry in entries:
        stated[entry.number - 1].append(entry.answer)
        reasons[entry.number - 1] = entry.reason or reasons[entry.number - 1]
    answers = [absent if (answer := agreed(own)) is None else answer for own in stated]
    if any(entry.answer is Missing.MISCOUNTED for entry in entries):
        # One 0 on a scale from 1 shows that every other number may be one too low.
        return Statements([Missing.MISCOUNTED if size > 1 else Missing.OUT_OF_RANGE] * size)
    for number in taken_back(lines, sheet, answers):
        if isinstance(answers[number - 1], int):
            answers[number - 1] = Missing.AMBIGUOUS
    return Statements(answers, reasons if any(reasons) else None)


def _beside_json(prose: str, sheet: Sheet, answer: Stated | None) -> Missing | None:
    """The doubt that prose casts on a lone item's answer."""
    is_in_doubt = isinstance(answer, int) and sheet.options.has_a_rival(sheet.without_items(prose)[1], answer)
    return Missing.AMBIGUOUS if is_in_doubt else None


def _as_asked(reply: str, size: int, numbers: tuple[int, ...], cut_off: bool) -> list[Stated] | None:
    values = exact_values(reply, size, cut_off)
    return values if set(map(type, values)) == {int} and set(values).issubset(numbers) else None


def exact_values(reply: str, size: int, cut_off: bool) -> list[Any]:
    """Each item's JSON value, if the reply is in exactly the format asked for, as nearly all are."""
    try:
        parsed = from_json(reply)
    except (ValueError, TypeError):
        return []
    if type(parsed) is not dict:
        return [parsed] if size == 1 and not cut_off else []
    # A key that stands twice would be lost in parsing, so the colons are counted.
    return list(parsed.values()) if reply.count(":") == size and tuple(parsed) == _keys(size) else []


@lru_cache(maxsize=256)
def _keys(size: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, size + 1))


def _single(text: str, sheet: Sheet, cut_off: bool) -> Stated | None:
    """A lone item is shown as number 1, so a leading "1." may be the item's or an option's."""
    options = sheet.options
    text = options.without_legend(text).strip()
    own_number = _OWN_NUMBER.match(text)
    rest = text[own_number.end() :] if own_number else text
    if echoed := sheet.echoed(rest):
        text = rest.lstrip('"')[len(echoed) :].lstrip('".?!:=> \n').removeprefix("- ")
    elif own_number and (rest[:1].isdigit() or text[0].isalpha()):
        text = rest
    return options.stated(text, cut_off)
