"""Qualtrics: up to two more rows of header, and rows that are no respondents."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from agentsim.errors import listing
from agentsim.util.tables.cells import bare_name
from agentsim.util.tables.grid import Grid, Row

log = logging.getLogger(__name__)

_TELLING = {"responseid", "recordeddate", "distributionchannel", "responseset"}
_DATES = {"startdate", "enddate", "recordeddate"}
_NUMERIC = {*_DATES, "progress", "durationinseconds"}
_OWN = {*_TELLING, *_NUMERIC, "status", "finished", "ipaddress", "emailaddress", "externaldatareference"}
_BOOKKEEPING = {*_DATES, "distributionchannel", "responseset"}
# A status is a sum of flags, so that 9 is a preview that is also spam. With labels it is in words.
_NOT_RESPONSES = (
    ("previews", 1, re.compile("preview|vorschau|vista previa|aperçu|anteprima", re.I)),
    ("tests", 2, re.compile("test|prueba", re.I)),
    ("spam", 8, re.compile("spam", re.I)),
    ("synthetic answers", 256, re.compile("synthetic", re.I)),
)


class _Question(str):
    """A column's wording, with the id that Qualtrics gives it in the row below."""

    import_id = ""


def import_id_of(question: str) -> str:
    """Such as QID4, or QID4_2 for one of its rows or options. It is empty if the file has none."""
    return question.import_id if isinstance(question, _Question) else ""


def _with_id(wording: str, cell: str) -> str:
    try:
        keys = json.loads(cell[:1000])
    except (ValueError, RecursionError):
        return wording
    if not isinstance(keys, dict):
        return wording
    question = _Question(wording)
    question.import_id = "_".join(str(keys[key]) for key in ("ImportId", "choiceId") if key in keys)
    return question


def wrote(header: list[str], below: list[list[str]]) -> bool:
    if any(map(_holds_import_ids, below)):
        return True
    names = set(map(bare_name, _named(header, below)))
    return bool(names & _TELLING) and len(names & _OWN) >= 3


def read(grid: Grid) -> Grid:
    head = list(islice(grid.rows, 2))
    below = [cells for _, cells in head]
    header = _named(grid.header, below)
    names = list(map(bare_name, header))
    extra = [cells for cells in below if _holds_import_ids(cells)]
    questions = grid.questions
    if below and below[0] not in extra and (extra or _holds_questions(names, below[0])):
        extra.append(below[0])
        questions = dict(enumerate(below[0]))
    if ids := next(filter(_holds_import_ids, below), None):
        questions = questions | {at: _with_id(questions.get(at, ""), cell) for at, cell in enumerate(ids)}
    marks = _marks(names)
    # Files that were joined end to end repeat the extra rows.
    rows = (row for row in chain(head, grid.rows) if row[1] not in extra)
    return replace(
        grid,
        header=header,
        rows=_responses(rows, marks),
        questions=questions,
        bookkeeping=frozenset([*marks, *(at for at, name in enumerate(names) if name in _BOOKKEEPING)]),
        platform="Qualtrics",
    )


def _holds_import_ids(cells: list[str]) -> bool:
    return any(cell.startswith("{") and "ImportId" in cell for cell in cells)


def _named(header: list[str], below: list[list[str]]) -> list[str]:
    """The oldest exports call their own columns V1 to V10, and name them in the next row."""
    if "V1" not in map(str.upper, header) or not below:
        return header
    pairs = zip(header, chain(below[0], header[len(below[0]) :]), strict=False)
    named = [under if re.fullmatch(r"[Vv]([1-9]|10)", name) else name for name, under in pairs]
    return named if "responseid" in map(bare_name, named) else header


def _holds_questions(names: list[str], cells: list[str]) -> bool:
    """Under the dates and counts stand words, in the account's language."""
    under = dict(zip(names, cells, strict=False))
    numeric = [cell for name, cell in under.items() if name in _NUMERIC]
    are_words = bool(numeric) and all(re.fullmatch(r"\D{3,}", cell) for cell in numeric)
    return are_words or bare_name(under.get("responseid", "")) == "responseid"


def _marks(names: list[str]) -> list[int]:
    """The columns that say what a row is. A `status` among the questions is one of them, and not this."""
    return [
        place
        for place, name in enumerate(names)
        if name == "distributionchannel"
        or (name == "status" and name not in names[:place] and _is_among_own(names, place))
    ]


def _is_among_own(names: list[str], place: int) -> bool:
    return place == 0 or names[place - 1] in _OWN or not _OWN.isdisjoint(names[place + 1 : place + 2])


def _responses(rows: Iterable[Row], marks: list[int]) -> Iterator[Row]:
    left_out: Counter[str] = Counter()
    for line, cells in rows:
        kinds = (_kind(cells[place]) for place in marks if place < len(cells))
        if kind := next(filter(None, kinds), None):
            left_out[kind] += 1
        else:
            yield line, cells
    if left_out:
        counts = listing(f"{kind} ({count})" for kind, count in left_out.items())
        log.warning("Left out what Qualtrics marks as %s.", counts)


def _kind(mark: str) -> str | None:
    number = re.fullmatch(r"([0-9]{1,4})([.,]0*)?", mark)
    flags = int(number[1]) if number else 0
    return next((kind for kind, flag, words in _NOT_RESPONSES if flags & flag or words.search(mark)), None)
