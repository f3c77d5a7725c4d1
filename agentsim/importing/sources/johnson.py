"""Johnson's IPIP120.dat and IPIP300.dat: case, sex (1 is male), age, time, country, then a digit an item."""

from collections.abc import Iterator
from pathlib import Path

from agentsim.errors import InputError
from agentsim.importing.options import ImportOptions
from agentsim.model.instrument import Instrument
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.tables import Table, column_name
from agentsim.util.tables.grid import Row

# Where the country ends in a line, by the number of items.
_WIDTHS = {120: 31, 300: 33}


def is_one(path: Path, instrument: Instrument) -> bool:
    items = len(instrument.items)
    if path.suffix.lower() != ".dat" or items not in _WIDTHS:
        return False
    check_file(path, limits.TABLE_BYTES)
    with path.open("rb") as file:
        line = file.readline(1_000).rstrip()
    return len(line) > items and line[-items:].isdigit()


def settled(options: ImportOptions) -> ImportOptions:
    recoded = True if options.recoded is None else options.recoded
    return options.unchecked(missing=["0", *options.missing], coded=["1-5"], recoded=recoded)


def read(path: Path, instrument: Instrument) -> Table:
    start = _WIDTHS[len(instrument.items)]
    width = start + len(instrument.items)

    def rows() -> Iterator[Row]:
        with path.open(encoding="latin-1") as file:
            for number, line in enumerate(map(str.rstrip, file), 1):
                if len(line) == width:
                    sex = {"1": "male", "2": "female"}.get(line[6], "")
                    about = [line[:6].strip(), sex, line[7:9].strip(), line[22:start].strip()]
                    yield number, [*about, *line[start:]]
                elif line.strip("\x1a"):
                    raise InputError(
                        f"line {number} has {len(line)} characters; in Johnson's files each has {width}"
                    )

    return Table(
        ["id", "sex", "age", "country", *(column_name(item.id) for item in instrument.items)], rows()
    )
