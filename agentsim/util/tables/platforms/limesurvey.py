"""LimeSurvey: a heading is a code such as `BF[SQ001]`, the question, or both."""

import re
from dataclasses import replace

from agentsim.util.tables.cells import bare_name
from agentsim.util.tables.grid import Grid

_OWN = {"submitdate", "datesubmitted", "lastpage", "startlanguage"}
_BOOKKEEPING = {*_OWN, "seed", "startdate", "datestamp", "datestarted", "datelastaction", "token", "refurl"}
_CODE_AND_QUESTION = re.compile(r"(\w+(?:\[\w+\])*)\. (.+)", re.S)


def wrote(header: list[str], below: list[list[str]]) -> bool:
    own = sum(bare_name(cell.partition(". ")[0]) in _OWN for cell in header)
    return own > 1 or any(re.match(r"\w+\[SQ\d+\]", cell, re.I) for cell in header)


def read(grid: Grid) -> Grid:
    header, questions = list(grid.header), dict(grid.questions)
    for place, cell in enumerate(grid.header):
        if both := _CODE_AND_QUESTION.fullmatch(cell):
            header[place], questions[place] = both.groups()
    own = frozenset(place for place, name in enumerate(header) if bare_name(name) in _BOOKKEEPING)
    return replace(grid, header=header, questions=questions, bookkeeping=own, platform="LimeSurvey")
