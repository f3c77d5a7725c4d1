"""A table of people's shares, as surveys publish them and as users type them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from agentsim.analysis.measures.calibration.questions import Known, Question, Topline
from agentsim.analysis.measures.items import bare_words
from agentsim.errors import InputError, listing
from agentsim.util import limits
from agentsim.util.settings import within
from agentsim.util.tables import Table, TableFormat, column_name, read_table, table_of_frame, typed_column
from agentsim.util.tables.cells import NO_VALUE, without_formula_guard
from agentsim.util.tables.labelled import means_no_answer
from agentsim.util.text import counted

# Each column's names. Of several, the first is taken.
_NAMES = {
    "item": ("item", "item_id", "variable", "question"),
    "option": ("option", "code", "answer", "response", "label"),
    "share": ("share", "percent", "percentage", "pct", "%", "proportion"),
    "count": ("count", "frequency", "freq"),
    "n": ("n", "base", "people", "respondents", "personas"),
    "instrument": ("instrument",),
}
_ALL_NAMES = {name for names in _NAMES.values() for name in names}
_MOST_ROWS = limits.ITEMS * limits.OPTIONS
_NEXT_TO_NONE = re.compile(r"[*–—-]|< ?(?:1|0?[.,]\d+)")
_SUM_ROW = re.compile(r"(?i)\(?(?:(?:sub)?total|net)\b.*|.*\((?:net|(?:sub)?total)\)")
_NUMBERED = re.compile(r"(-?\d{1,9})(?:[.,]0+|[ .):=-]+(\D.*))?")
_MOST_FRACTIONS = 20  # that an item's rows could add up to, with those of totals. Any more are percents
_LEAST_ANSWERING = 0.7
_ROUNDING = 0.005  # of each share, in whole percents


class _Entry(NamedTuple):
    line: int
    instrument: str
    item: str
    option: str
    share: float | None
    answers: float | None
    base: float | None
    battery: str

    @property
    def has_figure(self) -> bool:
        return self.share is not None or self.answers is not None


def read_share_table(
    source: Path | pd.DataFrame, options: TableFormat, questions: Sequence[Question], battery: str | None
) -> Known:
    """`battery` may name the column that groups the items."""
    name = source.name if isinstance(source, Path) else "the table"
    with within(name):
        if isinstance(source, Path):
            table = read_table(source, _ALL_NAMES, options)
        else:
            table = table_of_frame(source, _ALL_NAMES, options.decimal)
        entries = list(_entries(table, battery))
        filled = {entry.item for entry in entries if entry.has_figure}
        if not filled:
            raise InputError("there is no count or share in it; add some")
        by_question, strangers = _by_question([one for one in entries if one.item in filled], questions)
        totals = [total for own in by_question.values() if (total := sum(one.share or 0 for one in own))]
        whole = 100 if totals and np.median(totals) > _MOST_FRACTIONS else 1
        read = {one: _topline(one, own, whole) for one, own in by_question.items()}

    remarks = []
    if strangers:
        remarks.append(
            f"The personas did not answer {counted(len(strangers), 'item')} of {name}: {listing(strangers)}."
        )
    if short := [one.id for one, (_, is_whole) in read.items() if not is_whole]:
        remarks.append(
            f"On {listing(short)}, some of the people are on none of the item's options. The known shares "
            "are of the others."
        )
    return Known({one: topline for one, (topline, _) in read.items()}, name, remarks)


def _entries(table: Table, battery: str | None) -> Iterator[_Entry]:
    """One for each option that has a figure, or a row of its own."""
    found = {role: next((n for n in names if n in table.columns), "") for role, names in _NAMES.items()}
    if found["option"] and not found["share"] and not found["count"]:  # as R's count() names it
        found["count"], found["n"] = found["n"], ""
    if not found["item"] or bool(found["option"]) != bool(found["share"] or found["count"]):
        raise InputError(
            f"the columns are {listing(table.columns)}; it needs item, option, and count or share. "
            "Import people's single answers as a run first"
        )
    lines, columns = table.by_column(_MOST_ROWS)
    found["battery"] = column_name(battery or "battery")
    blank = [""] * len(lines)

    def texts(role: str) -> list[str]:
        return [without_formula_guard(cell) for cell in columns.get(found[role], blank)]

    def numbers(column: str) -> list[float | None]:
        return _numbers(column, columns.get(column, blank), lines, table.decimals)

    items, bases = _filled_down(texts("item")), numbers(found["n"])
    if found["option"]:
        figures = [(texts("option"), numbers(found["share"]), numbers(found["count"]))]
    else:  # a row for each item, and a column for each option
        others = [one for one in columns if one not in {*found.values(), "battery", "text", "question"}]
        figures = [([one.replace("_", " ")] * len(lines), numbers(one), numbers("")) for one in others]
    for options, shares, counts in figures:
        rows = (
            lines,
            _filled_down(texts("instrument")),
            items,
            options,
            shares,
            counts,
            bases,
            texts("battery"),
        )
        for entry in map(_Entry._make, zip(*rows, strict=True)):
            if entry.has_figure or (found["option"] and entry.option):
                yield entry


def _filled_down(cells: list[str]) -> list[str]:
    """Tables for reading name an item only on its first row."""
    filled = [""]
    for cell in cells:
        filled.append(cell or filled[-1])
    return filled[1:]


def _numbers(column: str, cells: list[str], lines: list[int], decimals: str) -> list[float | None]:
    plain = [without_formula_guard(cell).removesuffix("%").strip() for cell in cells]
    plain = ["0" if _NEXT_TO_NONE.fullmatch(cell) else cell for cell in plain]
    plain = [f"{float(cell):.12f}" if re.fullmatch(r"\d(\.\d+)?[eE]-\d+", cell) else cell for cell in plain]
    values = typed_column(column, plain, decimals)
    if any(isinstance(value, str) for value in values):  # one by one, to name the cell at fault
        values = [None if c.lower() in NO_VALUE else typed_column(column, [c], decimals)[0] for c in plain]
    numbers: list[float | None] = []
    for line, cell, value in zip(lines, cells, values, strict=True):
        if isinstance(value, str) or (value is not None and value < 0):
            raise InputError(f"line {line}: {cell!r:.60} under {column!r} is no count or share; mend it")
        numbers.append(value)
    return numbers


def _by_question(
    entries: list[_Entry], questions: Sequence[Question]
) -> tuple[dict[Question, list[_Entry]], list[str]]:
    """An item is named by its id or its text. Also gives the names that are neither."""
    by_id: dict[str, list[Question]] = {}
    by_words: dict[str, list[Question]] = {}
    for question in questions:
        by_id.setdefault(question.id, []).append(question)
        for words in {question.id.casefold(), bare_words(question.item.text)} - {""}:
            by_words.setdefault(words, []).append(question)
    # The people's own questionnaire may have a name that the run lacks.
    instruments = {question.instrument for question in questions}
    names_ours = any(entry.instrument in instruments for entry in entries)

    found: dict[Question, list[_Entry]] = {}
    strangers = []
    for entry in entries:
        named = (
            by_id.get(entry.item)
            or by_words.get(entry.item.casefold())
            or by_words.get(bare_words(entry.item))
        )
        fitting = [one for one in named or [] if not names_ours or one.instrument == entry.instrument]
        if len(fitting) > 1:
            either = " or ".join(f"{one.id} of {one.instrument}" for one in fitting[:2])
            raise InputError(
                f"{entry.item!r:.60} could be {either}; give ids, and add a column named instrument"
            )
        if fitting:
            found.setdefault(fitting[0], []).append(entry)
        else:
            strangers.append(entry.item)
    return found, list(dict.fromkeys(strangers))


def _topline(question: Question, entries: list[_Entry], whole: int) -> tuple[Topline, bool]:
    """And whether every person is on one of the question's options."""
    has_shares = any(entry.share is not None for entry in entries)
    figures, elsewhere, placed = np.full(len(question.codes), np.nan), 0.0, []
    for entry, place in _with_places(question, entries):
        figure = entry.share if has_shares else entry.answers
        if figure is None:
            if place is not None and place < question.real:
                raise InputError(f"line {entry.line} has no figure for its option; give one, or 0")
        elif place is None:
            elsewhere += figure
        else:
            figures[place] = np.nan_to_num(figures[place]) + figure
            placed.append(entry)

    total, slack = (np.nansum(figures) + elsewhere) / whole, _ROUNDING * (len(entries) + 1)
    has_gaps = np.isnan(figures[: question.real]).any()
    # Toplines often leave out those who gave no answer, but a real option cannot be left to guess.
    if has_shares and not (1 - slack if has_gaps else _LEAST_ANSWERING) <= total <= 1 + slack:
        raise InputError(
            f"the shares of {question.id} add up to {total:.0%}; list each of its options once, all as "
            "percents or all as fractions"
        )
    if not np.nansum(figures):
        raise InputError(f"nobody is on any option of {question.id}; remove its rows")
    figures[: question.real] = np.nan_to_num(figures[: question.real])
    battery = next((entry.battery for entry in entries if entry.battery), None)
    is_whole = not elsewhere and (not has_shares or total >= 1 - slack)
    return Topline(figures / np.nansum(figures), _people(entries, placed), battery), is_whole


def _people(entries: list[_Entry], placed: list[_Entry]) -> float:
    """The sum of the counts, or else the base. A base that differs between the options is their count."""
    if answers := sum(entry.answers or 0 for entry in placed):
        return answers
    bases = {entry.base for entry in entries if entry.base is not None}
    return sum(entry.base or 0 for entry in placed) if len(bases) > 1 else max(bases, default=np.inf)


def _with_places(question: Question, entries: list[_Entry]) -> Iterator[tuple[_Entry, int | None]]:
    """Without the rows that sum others. A way of not answering that the item does not offer has no place."""
    seen: set[int | str | None] = set()
    for entry in entries:
        place = _place(question, entry.option)
        if place is None and (not entry.has_figure or _SUM_ROW.fullmatch(entry.option)):
            continue
        if place is None and not means_no_answer(entry.option):
            options = zip(question.codes, question.labels, strict=True)
            offered = listing((f"{code} {label}".strip() for code, label in options), 7)
            raise InputError(
                f"line {entry.line}: {entry.option!r:.60} is no option of {question.id}; use {offered}"
            )
        key = place if place is not None and place < question.real else entry.option
        if key in seen:
            raise InputError(
                f"line {entry.line}: option {entry.option!r} of {question.id} comes twice; "
                "keep one group of people"
            )
        seen.add(key)
        yield entry, place


def _place(question: Question, option: str) -> int | None:
    """By its label, its code, or both. Any way of not answering stands for an item's one missing option."""
    for plain in (str.casefold, bare_words):
        places = [place for place, label in enumerate(question.labels) if plain(label) == plain(option)]
        if len(places) == 1 and plain(option) and not re.fullmatch(r"-?\d+", option):
            return places[0]
    if (numbered := _NUMBERED.fullmatch(option)) and int(numbered[1]) in question.codes:
        place = question.codes.index(int(numbered[1]))
        if not numbered[2] or bare_words(question.labels[place]) in ("", bare_words(numbered[2])):
            return place
    if means_no_answer(option) and len(question.codes) == question.real + 1:
        return question.real
    return None
