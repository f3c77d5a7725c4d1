"""JSON as models write it: inside prose, with any quotes, trailing commas or no end."""

import json
import re
from dataclasses import dataclass
from typing import TypeAlias

_DEEPEST = 8
_OPENING = re.compile(r"\{\s*(?:[\"'][^\n\"']{0,300}[\"']|[\w ]{1,30})\s*:|\[\s*(?:\{|[^\n,\]]{1,60},)")
_SPACE = re.compile(r"(?:\s|,|//[^\n]*)*")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"|\'[^\n]*?\'(?=\s*[,:}\]])', re.S)
_BARE_KEY = re.compile(r"[\w .]{1,30}")
_COLON = re.compile(r"\s*:[ \t]*\n?[ \t]*")
# In an object, "4,5" is one value and not a 4 before a stray 5.
_BARE_VALUE = re.compile(r"(?:[^,}\]\n/]|/(?!/)|, ?(?=\d{1,9}\s*[,}]))*")
_BARE_ELEMENT = re.compile(r"[^,}\]\n]*")


class Cut:
    """A value whose end is missing."""


@dataclass
class Object:
    pairs: list[tuple[str, "Node"]]
    is_closed: bool = True


Node: TypeAlias = "str | Cut | Object | list[Node]"


def find_json(text: str) -> tuple[list[Node], str]:
    """The outermost objects and arrays in `text`, and the prose around them."""
    found: list[Node] = []
    prose, start = [], 0
    while opening := _OPENING.search(text, start):
        prose.append(text[start : opening.start()])
        node, start = _value(text, opening.start(), _BARE_VALUE, 0)
        found.append(node)
    return found, "\n".join([*prose, text[start:]])


def opens_with_json(text: str) -> bool:
    """In a reply that was cut off, JSON that follows any prose may be a draft within a thought."""
    return text.lstrip().removeprefix("```json").lstrip("` \n").startswith(("{", "["))


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _value(text: str, start: int, bare: re.Pattern[str], depth: int) -> tuple[Node, int]:
    first = text[start : start + 1]
    if first in ("{", "["):
        if depth == _DEEPEST:
            return Cut(), len(text)
        return (_object if first == "{" else _array)(text, start + 1, depth + 1)
    if quoted := _QUOTED.match(text, start):
        # Anything between the closing quote and the comma belongs to the value: "3" or "4".
        end = _skip(bare, text, quoted.end())
        return _unquoted(quoted[0]) + text[quoted.end() : end], end
    end = _skip(bare, text, start)
    if first == '"' or end == len(text):
        return Cut(), len(text)
    return text[start:end].strip(), end


def _object(text: str, at: int, depth: int) -> tuple[Node, int]:
    pairs: list[tuple[str, Node]] = []
    while True:
        at = _skip(_SPACE, text, at)
        key = _QUOTED.match(text, at) or _BARE_KEY.match(text, at)
        colon = key and _COLON.match(text, key.end())
        if not key or not colon:
            is_closed = text.startswith("}", at)
            return Object(pairs, is_closed), at + is_closed
        node, at = _value(text, colon.end(), _BARE_VALUE, depth)
        pairs.append((_unquoted(key[0]) if key[0][0] in "\"'" else key[0], node))


def _array(text: str, at: int, depth: int) -> tuple[Node, int]:
    elements: list[Node] = []
    while True:
        at = _skip(_SPACE, text, at)
        if text.startswith("]", at):
            return elements, at + 1
        if at == len(text) or text[at] == "}":
            return [*elements, Cut()], at
        node, at = _value(text, at, _BARE_ELEMENT, depth)
        elements.append(node)


def _unquoted(quoted: str) -> str:
    try:
        # The round trip drops half of a surrogate pair, which could not be stored.
        return str(json.loads(quoted, strict=False)).encode(errors="replace").decode()
    except ValueError:
        return quoted[1:-1]
