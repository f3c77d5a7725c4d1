"""What every source is brought to, and what each later step takes and changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from agentsim.model.answers import Missing
from agentsim.personas.rows import existing
from agentsim.util.tables import Table
from agentsim.util.tables.grid import Book
from agentsim.util.tables.labelled import one_reading

T = TypeVar("T")

_MOST_ROWS = 200_000_000


@dataclass
class Column:
    """`book` has the labels that an SPSS or Stata file gives its codes."""

    cells: list[str]
    lines: list[int]
    question: str = ""
    book: Book = field(default_factory=dict)
    reasons: list[Missing | None] | None = None  # why a cell is blank, where the file says

    def words(self) -> list[str]:
        """The cells of a column that is no item."""
        reading = one_reading(set(self.cells), self.book) if self.book else {}
        return [reading.get(cell, cell) for cell in self.cells] if reading else self.cells

    def rows(self, places: list[int]) -> "Column":
        def taken(values: list[T]) -> list[T]:
            return [values[place] for place in places]

        reasons = self.reasons and taken(self.reasons)
        return Column(taken(self.cells), taken(self.lines), self.question, self.book, reasons)

    def line_of(self, cell: str) -> int:
        return self.lines[self.cells.index(cell)]


@dataclass
class Sheet:
    """`roles` and `aliases` hold what a source knows: the column of the id, say, and its names for items."""

    lines: list[int]
    columns: dict[str, Column]
    decimals: str
    platform: str | None
    bookkeeping: set[str]
    roles: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, int] | None = None

    @classmethod
    def of(cls, table: Table) -> Self:
        lines, cells = table.by_column(_MOST_ROWS)
        columns = {
            name: Column(own, lines, table.questions.get(name, ""), table.books.get(name, {}))
            for name, own in cells.items()
        }
        return cls(lines, columns, table.decimals, table.platform, set(table.bookkeeping))

    def translate(self, codes: Mapping[str, Book]) -> None:
        """Apply the user's `codes`. In a labelled column they are labels, in place of the file's."""
        for name, book in codes.items():
            column = self.columns[existing(name, list(self.columns))]
            if column.book:
                labels = {code: book.get(label, label) for code, label in column.book.items()} | book
                column.cells = ["" if labels.get(cell) == "" else cell for cell in column.cells]
                column.book = {code: label for code, label in labels.items() if label}
            else:
                column.cells = [book.get(cell, cell) for cell in column.cells]

    def keep_rows(self, places: list[int]) -> None:
        if len(places) < len(self.lines):
            self.lines = [self.lines[place] for place in places]
            self.columns = {name: column.rows(places) for name, column in self.columns.items()}
