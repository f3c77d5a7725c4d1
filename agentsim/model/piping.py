"""Putting an attribute, an earlier answer or a factor's level into a text. Nothing is evaluated."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

# A backslash after the braces keeps a pipe as text, and is itself left out.
_PIPE = re.compile(r"\{\{(\\*)\s*(persona|answers|factors)\.([\w.#-]+)\s*\}\}")


class Pipe(NamedTuple):
    source: str
    name: str

    def __str__(self) -> str:
        return f"{{{{ {self.source}.{self.name} }}}}"


def pipes_in(texts: Iterable[str | None]) -> list[Pipe]:
    found = (parts for text in texts if text and "{{" in text for parts in _PIPE.findall(text))
    return list(dict.fromkeys(Pipe(source, name) for escape, source, name in found if not escape))


def escaped(text: str) -> str:
    """What `piped` turns into just this text."""
    return _PIPE.sub(lambda found: "{{\\" + found[0][2:], text)


def has_escapes(texts: Iterable[str | None]) -> bool:
    return any(text and "{{\\" in text for text in texts)


def piped(text: str, words_for: Callable[[Pipe], str]) -> str:
    """In one pass, so that what is put in stays text even if it looks like a pipe."""
    if "{{" not in text:
        return text
    return _PIPE.sub(
        lambda found: "{{" + found[0][3:] if found[1] else words_for(Pipe(*found.group(2, 3))), text
    )
