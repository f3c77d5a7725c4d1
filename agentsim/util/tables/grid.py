"""A table on its way from a file: the header is found, but still stands as it was written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

Row: TypeAlias = tuple[int, list[str]]
Book: TypeAlias = dict[str, str]  # the label of each code


@dataclass(frozen=True)
class Grid:
    """`questions` and `books` are by a column's place. `platform` names the service that wrote the file.

    `decimals` holds the marks that may stand before a fraction.
    """

    header: list[str]
    rows: Iterator[Row]
    decimals: str = "."
    questions: dict[int, str] = field(default_factory=dict)
    books: dict[int, Book] = field(default_factory=dict)
    bookkeeping: frozenset[int] = frozenset()
    platform: str | None = None
