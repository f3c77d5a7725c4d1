"""The names of an export's columns, which an import must find again."""

from agentsim.model.instrument import Instrument
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.util.tables import column_name

WIDE_KEYS = ("condition", "persona", "repeat")
LONG_KEYS = ("condition", "persona", "instrument", "repeat", "item")
BESIDE_A_VALUE = ("missing_reason", "attempt", "sample", "label", "reason", "text")


def wide_name(instrument: str, name: str, several: bool) -> str:
    """Two instruments' `i1` must not share a column."""
    if several:
        return f"{instrument.replace('-', '_')}_{name}"
    return f"{name}_answer" if name.lower() in WIDE_KEYS else name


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
    is_taken = name in (*OWN_COLUMNS, *LONG_KEYS, "value", *BESIDE_A_VALUE)
    return f"{name}_attribute" if is_taken else name
