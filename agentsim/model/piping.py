"""Putting an attribute, an earlier answer or a factor's level into a text. Nothing is evaluated."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

_PIPE = re.compile(r"\{\{\s*(persona|answers|factors)\.([\w.#-]+)\s*\}\}")


class Pipe(NamedTuple):
    source: str
    name: str

    def __str__(self) -> str:
        return f"{{{{ {self.source}.{self.name} }}}}"


def pipes_in(texts: Iterable[str | None]) -> list[Pipe]:
    found = (Pipe(*parts) for text in texts if text and "{{" in text for parts in _PIPE.findall(text))
    return list(dict.fromkeys(found))


def piped(text: str, words_for: Callable[[Pipe], str]) -> str:
    """In one pass, so that what is put in stays text even if it looks like a pipe."""
    if "{{" not in text:
        return text
    return _PIPE.sub(lambda found: words_for(Pipe(*found.groups())), text)
