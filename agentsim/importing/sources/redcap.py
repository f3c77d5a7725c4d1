"""REDCap, in which a record has a row for each event, and more for each form that repeats."""

import logging

from agentsim.errors import listing
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.util.tables import column_name

log = logging.getLogger(__name__)

_OCCASION = ("redcap_event_name", "redcap_repeat_instance")


def adapt(sheet: Sheet, options: ImportOptions) -> None:
    first = next(iter(sheet.columns))
    if not first.startswith("redcap_"):
        sheet.roles["id"] = first
    parts = [
        name for name in _OCCASION if name in sheet.columns and name != column_name(options.condition or "")
    ]
    if not parts or options.repeat:
        return
    occasions = list(zip(*(sheet.columns[name].words() for name in parts), strict=True))
    # Events have names, such as baseline, and stand in the order in which they took place.
    numbers = {occasion: str(number) for number, occasion in enumerate(dict.fromkeys(occasions), 1)}
    sheet.columns["redcap_occasion"] = Column([numbers[occasion] for occasion in occasions], sheet.lines)
    sheet.roles["repeat"] = "redcap_occasion"
    if len(events := dict.fromkeys(event for event, *_ in occasions)) > 1 and parts[0] == _OCCASION[0]:
        log.warning(
            'REDCap\'s events (%s) are taken as repeats. To compare them, set condition = "%s".',
            listing(events),
            _OCCASION[0],
        )
