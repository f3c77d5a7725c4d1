"""A question that is asked at one of several places has one column, and an item for each place."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from agentsim.importing.cells import Answers
from agentsim.importing.qualtrics.columns import Exports
from agentsim.importing.sheet import Sheet
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.model.logic import Fact, Subject
from agentsim.util.tables import column_name


def shared_out(answers: dict[int, Answers], instrument: Instrument, exports: Exports, sheet: Sheet) -> None:
    """Leave each answer with the first of the items that the respondent's way leads to."""
    place_of = {item.id: place for place, item in enumerate(instrument.items)}
    copies: dict[str, list[int]] = {}
    for item, exported in exports:
        copies.setdefault(exported.get("id", item.id), []).append(place_of[item.id])
    shared = [places for places in copies.values() if len(places) > 1]
    if not shared:
        return
    at = {column.id: place for place, column in enumerate(instrument.in_columns().items)}
    given = {name: list(answers[place]) for name, place in at.items() if place in answers}

    def is_reached(place: int, row: int) -> bool:
        facts = partial(_fact, instrument, given, sheet, row)
        return all(test.holds(facts) for test in instrument.flow.tests_of(place))

    for places in shared:
        rows = range(len(sheet.lines))
        reached = [next((place for place in places if is_reached(place, row)), places[0]) for row in rows]
        for place in places:
            are_kept = [one == place for one in reached]
            for column in instrument.items[place].columns():
                if column.id in given:
                    answers[at[column.id]] = _only(answers[at[column.id]], are_kept)
                    given[column.id] = list(answers[at[column.id]])


def _only(answers: Answers, are_kept: list[bool]) -> Answers:
    column = answers.column
    cells = [cell if is_kept else "" for cell, is_kept in zip(column.cells, are_kept, strict=True)]
    pairs = zip(column.reasons or [None] * len(cells), are_kept, strict=True)
    reasons = [reason if is_kept else Missing.NOT_SHOWN for reason, is_kept in pairs]
    return Answers(replace(column, cells=cells, reasons=reasons), answers.meanings | {"": Missing.SKIPPED})


def _fact(
    instrument: Instrument, given: Mapping[str, list[Answer]], sheet: Sheet, row: int, subject: Subject
) -> Fact:
    if subject.source != "answers":
        name = column_name(subject.name)
        column = sheet.columns.get(name) or sheet.columns.get(name.removesuffix("_arm") + "_field")
        return Fact((column.cells[row],) if column and column.cells[row] else ())
    item = instrument.items[subject.place]
    columns = item.columns() if subject.column is None else [item.columns()[subject.column]]
    own = [given[column.id][row] for column in columns if column.id in given]
    values = [
        value for value in own if isinstance(value, int | float | str) and not isinstance(value, Missing)
    ]
    if len(values) < len(columns):
        return Fact((), was_shown=False)
    if len(values) == 1:
        return Fact(tuple(values), is_declined=values[0] in instrument.missing_of(columns[0]).values())
    return Fact(item.values_in(tuple(map(float, values)), instrument.offered(item)))
