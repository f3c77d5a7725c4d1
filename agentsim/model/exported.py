"""How a file of responses from Qualtrics names and codes what an instrument holds."""

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # which Pydantic needs before Python 3.12


@with_config(ConfigDict(extra="forbid"))
class ExportedItem(TypedDict, total=False):
    id: str  # in the third row of the header
    name: str  # in the first, if it is not the item's id
    numbers: dict[str, int]  # the code that each value stands for, if it is not itself
    labels: dict[str, int]  # likewise for a file with labels


@with_config(ConfigDict(extra="forbid"))
class ExportedLevel(TypedDict, total=False):
    """What shows that a respondent had this level of a factor."""

    fields: dict[str, str]  # embedded data, with their values
    order: tuple[str, ...]  # columns of the display order
    items: tuple[str, ...]  # those that some other level rules out


@with_config(ConfigDict(extra="forbid"))
class Exported(TypedDict, total=False):
    items: dict[str, ExportedItem]
    factors: dict[str, dict[str, ExportedLevel]]
