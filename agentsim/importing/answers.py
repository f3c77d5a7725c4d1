"""From the items' columns to answers, as they were given and on the instrument's codes."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from agentsim.errors import InputError, check_known, listing
from agentsim.importing.cells import CellReader, Mark, Options, mark_of, number_in
from agentsim.importing.numbering import check_numbering
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.value_labels import settled_by_labels
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.util.settings import within
from agentsim.util.tables.labelled import means_no_answer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answers:
    """One item's column, with the answer that each of its distinct cells stands for."""

    column: Column
    meanings: dict[str, Answer]

    def __iter__(self) -> Iterator[Answer]:
        answers = map(self.meanings.__getitem__, self.column.cells)
        if not self.column.reasons:
            return answers
        pairs = zip(answers, self.column.reasons, strict=True)
        return (reason if reason and answer is Missing.SKIPPED else answer for answer, reason in pairs)

    @property
    def runs_backwards(self) -> bool:
        """Whether the file's lowest number is the highest answer."""
        pairs = sorted(
            (number, answer)
            for cell, answer in self.meanings.items()
            if isinstance(answer, int | float) and (number := number_in(cell)) is not None
        )
        return len(pairs) > 1 and pairs[0][1] > pairs[-1][1]


def answers_of(
    columns: Mapping[int, Column], instrument: Instrument, sheet: Sheet, settings: ImportOptions
) -> dict[int, Answers]:
    """By each item's place."""
    codings = settings.codings()
    options = {place: Options(instrument, instrument.items[place], codings) for place in columns}
    for text, count in zip(settings.coded, codings, strict=True):
        if all(len(own.codes) != count for own in options.values()):
            raise InputError(
                f'coded = "{text}" has {count} codes, and no item has that many options; mend it'
            )
    missing = _missing_marks(options, settings)
    cells = {place: dict.fromkeys(column.cells) for place, column in columns.items()}
    _say_kept(cells, missing, instrument, settings)
    meanings: dict[int, dict[str, Answer]] = {place: {} for place in columns}
    for place, column in columns.items():
        if column.book and options[place].codes:
            with within(f"item {instrument.items[place].id}"):
                meanings[place] = settled_by_labels(column.book, cells[place], options[place], missing[place])
    by_number = [
        place for place in columns if all(isinstance(own, Missing) for own in meanings[place].values())
    ]
    check_numbering([(options[place], columns[place]) for place in by_number], settings)

    for place, column in columns.items():
        reader = CellReader(options[place], missing[place], sheet.decimals, sheet.platform)
        for cell in cells[place]:
            try:
                if cell not in meanings[place]:
                    meanings[place][cell] = reader.answer(cell)
            except InputError as error:
                raise InputError(
                    f"line {column.line_of(cell)}: {error} (item {reader.options.item.id})"
                ) from None
    answers = {place: Answers(columns[place], meanings[place]) for place in columns}
    return _as_given(answers, instrument, settings.recoded)


def _missing_marks(options: Mapping[int, Options], settings: ImportOptions) -> dict[int, set[Mark]]:
    """A 9 that marks no answer to the items of 1 to 5 is still an answer to one of 0 to 10."""
    marks = set(map(mark_of, settings.missing))
    closed = [own for own in options.values() if own.codes]
    elsewhere = {mark for mark in marks if any(mark not in own.coding for own in closed)}

    def is_answer(mark: Mark, own: Options) -> bool:
        declines = [code for label, code in own.labels.items() if means_no_answer(label)]
        return not isinstance(mark, str) and mark in own.coding and own.coding[mark] not in declines

    for own in closed:
        for mark in marks:
            if own.is_recounted and is_answer(mark, own) and mark not in elsewhere:
                raise InputError(f"{mark:g} is both in coded and in missing; remove it from missing")
    return {
        place: {mark for mark in marks if not (mark in elsewhere and is_answer(mark, own))}
        for place, own in options.items()
    }


def _say_kept(
    cells: Mapping[int, Iterable[str]],
    missing: Mapping[int, set[Mark]],
    instrument: Instrument,
    settings: ImportOptions,
) -> None:
    marks = set(map(mark_of, settings.missing))
    kept = [
        instrument.items[place].id
        for place, own in cells.items()
        if (marks - missing[place]) & set(map(mark_of, own))
    ]
    if kept:
        log.warning(
            'A code in missing is an option of %s, and is kept. To blank it, set codes.%s = {CODE = ""}.',
            listing(kept),
            kept[0],
        )


def _as_given(
    answers: dict[int, Answers], instrument: Instrument, recoded: bool | list[str] | None
) -> dict[int, Answers]:
    """With the reversed items that the file has already recoded turned back."""
    if not recoded:
        return answers
    named = {item.id: [place] for place, item in enumerate(instrument.items)} | instrument.key()
    if recoded is not True:
        check_known("item or scale in recoded", recoded, named)
    places = set(answers) if recoded is True else {place for name in recoded for place in named[name]}
    reverse = {place for place in answers if instrument.items[place].reverse}
    all_run_backwards = any(own.runs_backwards for place, own in answers.items() if place not in reverse)
    for place in places & reverse:
        # Labels that were turned round with the codes have already undone it.
        if answers[place].runs_backwards and not all_run_backwards:
            continue
        codes = instrument.codes_of(instrument.items[place])
        turned = {
            cell: round(min(codes) + max(codes) - answer, 12)
            for cell, answer in answers[place].meanings.items()
            if isinstance(answer, int | float)
        }
        answers[place] = replace(answers[place], meanings=answers[place].meanings | turned)
    return answers
