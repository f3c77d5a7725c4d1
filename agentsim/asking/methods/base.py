"""What every way of asking can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from agentsim.asking.form import Form
from agentsim.asking.task import Question
from agentsim.model.calls import Sample
from agentsim.model.records import Reading, Shown


class Received(NamedTuple):
    """A stored sample, with the sheet and the attempt that it answers."""

    sheet: int
    shown: Shown
    attempt: int
    sample_id: int
    sample: Sample


class Method(ABC):
    purpose: ClassVar[str] = "answer"
    reads_text: ClassVar[bool] = True  # so a second try may be readable where the first was not
    allows_memory: ClassVar[bool] = True
    asks_items_singly: ClassVar[bool] = False  # so a sheet's size means nothing to it
    description: ClassVar[str]  # for the methods record; {size} is that of a sheet

    def check(self, form: Form) -> None:  # noqa: B027
        """Refuse, with an `InputError`, a form that cannot be asked in this way."""

    def sheets(self, form: Form) -> list[Shown]:
        return form.layout.sheets()

    def prompts(self, sheet: Shown) -> list[Shown]:
        """What each of a sheet's prompts shows."""
        return [sheet]

    @abstractmethod
    def question(self, form: Form, shown: Shown, again: bool, history: Sequence[dict[str, str]]) -> Question:
        """The request for a sheet. `history` holds the earlier exchanges, where the agent has a memory."""

    @abstractmethod
    def read(self, form: Form, received: Received, repeats: Sequence[int]) -> list[Reading]:
        """A reading for each of `repeats`. Only probabilities serve more than one."""
