"""The names of the columns in which an export keeps missing options and what an experiment dealt."""

from agentsim.model.instrument import Instrument
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.results.wide_names import wide_name
from agentsim.util.tables import column_name

_OF_LONG_ANSWERS = {
    *OWN_COLUMNS,
    *(
        "instrument",
        "repeat",
        "item",
        "value",
        "missing_reason",
        "attempt",
        "sample",
        "label",
        "reason",
        "text",
    ),
}


def declined_names(instrument: Instrument, several: bool) -> dict[int, str]:
    """In a wide table, by the place of each item that has missing options."""
    taken = {column_name(item.id) for item in instrument.items}
    names = {}
    for place, item in enumerate(instrument.items):
        if instrument.missing_of(item):
            name = f"{item.id}_declined"
            while column_name(name) in taken:
                name += "_option"
            names[place] = wide_name(instrument.name, name, several)
    return names


def factor_name(factor: str) -> str:
    """In a long table."""
    name = column_name(factor)
    return f"{name}_attribute" if name in _OF_LONG_ANSWERS else name


def profile_name(profile: int, attribute: str) -> str:
    """In a long table, where each task's row has its own profiles."""
    return column_name(f"profile_{profile}_{attribute}")
