"""Entries among the items that ask nothing: a text to read, values to set, an early end, and others."""

from pydantic import Field

from agentsim.model.item import Item
from agentsim.util import limits


class Step(Item):
    is_question = False

    def columns(self) -> list[Item]:
        return []


class Note(Step):
    """A text that is read once, and kept in mind from there on."""

    text: str = Field(min_length=1, max_length=limits.TEXT_CHARACTERS)


class SetValues(Step):
    """Gives names a value from here on. They are piped and tested as factors are."""

    values: dict[str, str] = Field(min_length=1)

    def piped_texts(self) -> list[str | None]:
        return list(self.values.values())


class End(Step):
    """Nothing after it is shown."""


class Break(Step):
    """The questions before and after it do not share a sheet."""


class Count(Step):
    """Adds one to `counter`, which starts at 0 and is piped and tested as a value that is set."""

    counter: str


class Show(Step):
    """Another place for the earlier block `shows`.

    The block stands at the first of its places that a persona's factors and attributes lead to.
    """

    shows: str
    show_if: None = None  # the blocks around it have the conditions
