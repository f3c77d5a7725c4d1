"""Finding the header among a file's first rows."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from agentsim.util.tables.cells import column_name
from agentsim.util.tables.grid import Row
from agentsim.util.tables.platforms import reader_for

HEAD_ROWS = 50
_WIDEST_TITLE = 2


class Header(NamedTuple):
    """Of two readings of a file, the one with more known names, and then more columns, fits better."""

    known: int
    width: int
    place: int


def find_header(head: list[Row], known: Container[str]) -> Header:
    """The row with the most known names above the data or, without any, the first of the usual width."""
    rows = [cells for _, cells in head]
    filled = [sum(map(bool, cells)) for cells in rows]
    best = Header(0, 0, 0)
    for place, cells in enumerate(rows):
        names = sum(column_name(cell) in known for cell in set(cells))
        if filled[place] > 1 and reader_for(cells, rows[place + 1 : place + 3]):
            return Header(names + 1, len(cells), place)
        # One known word under a row as wide is an answer that happens to be that word.
        is_answer = names == 1 and any(above >= filled[place] > _WIDEST_TITLE for above in filled[:place])
        if names > best.known and not is_answer:
            best = Header(names, len(cells), place)
        # pandas and R leave the first name blank.
        if names and not is_answer and filled[place] + (not cells[0]) >= max(filled):
            break
    if best.known:
        return best
    widths = Counter(width for width in filled if width)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    return Header(0, usual, next((place for place, width in enumerate(filled) if width >= min(usual, 2)), 0))
