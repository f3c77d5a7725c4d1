"""REDCap: the first column is the record, whatever its name, and a record has a row for each event."""

import re
from dataclasses import replace

from agentsim.util.tables.cells import column_name
from agentsim.util.tables.grid import Grid

# An export with labels has other headings.
_RAW_NAMES = {
    "event_name": "redcap_event_name",
    "repeat_instrument": "redcap_repeat_instrument",
    "repeat_instance": "redcap_repeat_instance",
    "survey_identifier": "redcap_survey_identifier",
}
_BOOKKEEPING = re.compile(r"redcap_(?!data_access_group).+|.+_(complete|timestamp)|complete\?")


def wrote(header: list[str], below: list[list[str]]) -> bool:
    names = list(map(column_name, header))
    return len(names) > 1 and ("record_id" in names[:1] or any(name.startswith("redcap_") for name in names))


def read(grid: Grid) -> Grid:
    header = [_RAW_NAMES.get(column_name(cell), cell) for cell in grid.header]
    own = frozenset(place for place, name in enumerate(header) if _BOOKKEEPING.fullmatch(column_name(name)))
    return replace(grid, header=header, bookkeeping=own, platform="REDCap")
