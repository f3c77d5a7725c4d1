"""SurveyMonkey: a question stands once above its columns, and a second row names each of them."""

from dataclasses import replace
from itertools import chain, zip_longest

from agentsim.util.tables.cells import bare_name
from agentsim.util.tables.grid import Grid

_WHOLE_QUESTION = ("", "Response", "Open-Ended Response")
_BOOKKEEPING = ("collectorid", "startdate", "enddate", "datecreated", "datemodified")


def wrote(header: list[str], below: list[list[str]]) -> bool:
    names = list(map(bare_name, header[:2]))
    if names[:1] != ["respondentid"] or not below:
        return False
    return names[1:] == ["collectorid"] or (not below[0][0] and "Response" in " ".join(below[0]))


def read(grid: Grid) -> Grid:
    line, parts = next(grid.rows)
    header, rows = grid.header, grid.rows
    if parts[0]:  # a respondent, so the second row of the header was deleted
        rows = chain([(line, parts)], rows)
    else:
        header = _joined(header, parts)
    own = frozenset(place for place, name in enumerate(header) if bare_name(name) in _BOOKKEEPING)
    return replace(grid, header=header, rows=rows, bookkeeping=own, platform="SurveyMonkey")


def _joined(questions: list[str], parts: list[str]) -> list[str]:
    header, current = [], ""
    for question, part in zip_longest(questions, parts, fillvalue=""):
        current = question or current
        header.append(question if part in _WHOLE_QUESTION else f"{current} - {part}")
    return header
