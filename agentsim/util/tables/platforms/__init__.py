"""Survey services' exports. Each module knows its service's header, and brings the export to a plain grid."""

from collections.abc import Callable

from agentsim.util.tables.grid import Grid
from agentsim.util.tables.platforms import limesurvey, qualtrics, redcap, surveymonkey


def reader_for(header: list[str], below: list[list[str]]) -> Callable[[Grid], Grid] | None:
    """`below` holds the next two rows."""
    for platform in (qualtrics, surveymonkey, limesurvey, redcap):
        if platform.wrote(header, below):
            reader: Callable[[Grid], Grid] = platform.read
            return reader
    return None
