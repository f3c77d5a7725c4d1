"""Reading a whole reply, to a sheet or to a single item."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agentsim.asking.reading.entries import Entry, Sheet
from agentsim.asking.reading.loose_json import find_json
from agentsim.asking.reading.options import options_of
from agentsim.asking.reading.text import is_refusal, normalised, plain, without_reasoning
from agentsim.model.answers import Answer, Missing, agreed

_decode_pairs = json.JSONDecoder(object_pairs_hook=tuple).decode
_OWN_NUMBER = re.compile(r"(?:(?:item|statement|question|q) ?1\b[.):]?|\"?1\"?[.):](?!\d))\s*")


class Read(NamedTuple):
    """An answer for each item, as numbered on the sheet, and any reasons given for them."""

    answers: list[Answer]
    reasons: list[str | None] | None = None


def read_reply(reply: str, texts: Sequence[str], labels: tuple[str, ...], cut_off: bool = False) -> Read:
    """Read `reply` to the items `texts`. `cut_off` says that it met the token limit."""
    size = len(texts)
    if (exact := _as_asked(reply, size, len(labels), cut_off)) is not None:
        return Read(exact)

    visible = normalised(without_reasoning(reply))
    if not visible.strip():
        return Read([Missing.CUT_OFF if cut_off else Missing.EMPTY] * size)

    sheet = Sheet(texts, options_of(labels))
    nodes, prose = find_json(visible)
    prose = plain(prose)
    entries = [entry for node in nodes for entry in sheet.json_entries(node)]
    if size > 1:
        lines = sheet.line_entries(prose, cut_off and not entries)
        # Beside JSON, numbered lines are commentary: they can only cast doubt on it.
        entries += [line for line in lines if isinstance(line.answer, int)] if entries else lines
    elif prose:
        entries.append(Entry(1, _single(prose, sheet, cut_off and not entries)))
    entries = [entry for entry in entries if entry.answer is not None]

    if any(not 1 <= entry.number <= size for entry in entries):
        return Read([Missing.WRONG_KEYS] * size)
    if cut_off:
        absent = Missing.CUT_OFF
    elif entries:
        absent = Missing.SKIPPED
    else:
        absent = Missing.REFUSAL if is_refusal(visible) else Missing.UNREADABLE
    stated: list[list[Answer | None]] = [[] for _ in texts]
    reasons: list[str | None] = [None] * size
    for entry in entries:
        stated[entry.number - 1].append(entry.answer)
        reasons[entry.number - 1] = entry.reason or reasons[entry.number - 1]
    return Read([agreed(answers) or absent for answers in stated], reasons if any(reasons) else None)


def _as_asked(reply: str, size: int, options: int, cut_off: bool) -> list[Answer] | None:
    """The answers of a reply in exactly the format asked for, which nearly all are."""
    try:
        parsed = _decode_pairs(reply)
    except (ValueError, RecursionError):
        return None
    if type(parsed) is int and size == 1 and not cut_off:
        keys, values = _keys(1), (parsed,)
    elif type(parsed) is tuple and parsed:
        keys, values = zip(*parsed, strict=True)
    else:
        return None
    whole = keys == _keys(size) and set(map(type, values)) == {int}
    return list(values) if whole and min(values) >= 1 and max(values) <= options else None


@lru_cache(maxsize=256)
def _keys(size: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, size + 1))


def _single(text: str, sheet: Sheet, cut_off: bool) -> Answer | None:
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
