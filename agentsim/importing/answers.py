"""From the items' columns to answers, as they were given and on the instrument's codes."""

from collections.abc import Mapping

from agentsim.errors import InputError
from agentsim.importing.cells import Answers, CellReader, Options, number_in
from agentsim.importing.keying import as_given
from agentsim.importing.missing import missing_marks
from agentsim.importing.names import wholes_of
from agentsim.importing.numbering import check_numbering, check_one_numbering
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.value_labels import settled_by_labels
from agentsim.importing.wholes import as_wholes, unpacked
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.util.settings import within


def answers_of(
    columns: Mapping[int, Column], instrument: Instrument, sheet: Sheet, settings: ImportOptions
) -> dict[int, Answers]:
    """By each item's place."""
    columns = unpacked(columns, instrument, settings.marks())
    options = _options_of(columns, instrument, settings)
    missing = missing_marks(columns, options, settings)
    cells = {place: dict.fromkeys(column.cells) for place, column in columns.items()}
    meanings: dict[int, dict[str, Answer]] = {place: {} for place in columns}
    for place, column in columns.items():
        if column.book and options[place].codes:
            coded = cells[place].keys() - options[place].declined.keys()
            with within(f"item {instrument.items[place].id}"):
                meanings[place] = settled_by_labels(column.book, coded, options[place], missing[place])
    by_number = [
        place for place in columns if all(isinstance(own, Missing) for own in meanings[place].values())
    ]
    check_numbering([(options[place], columns[place]) for place in by_number], settings)

    for place, column in columns.items():
        reader = CellReader(options[place], missing[place], sheet.decimals, sheet.platform, column)
        for cell in cells[place]:
            try:
                if cell not in meanings[place]:
                    meanings[place][cell] = reader.answer(cell)
            except InputError as error:
                raise InputError(
                    f"line {column.line_of(cell)}: {error} (item {reader.options.item.id})"
                ) from None
    answers = {place: Answers(columns[place], meanings[place]) for place in columns}
    check_one_numbering(answers, options, by_number)
    return as_wholes(as_given(answers, instrument, settings.recoded), instrument)


def _options_of(
    columns: Mapping[int, Column], instrument: Instrument, settings: ImportOptions
) -> dict[int, Options]:
    codings = settings.codings()
    options = {place: Options(instrument, instrument.items[place], codings) for place in columns}
    for text, count in zip(settings.coded, codings, strict=True):
        if all(len(own.coding) != count for own in options.values()):
            raise InputError(
                f'coded = "{text}" has {count} codes, and no item has that many options; mend it'
            )
    # A `coded` that is there for five-point ratings must not turn round a ranking of five, or untick boxes.
    explained = {len(own.coding) for own in options.values() if own.is_recounted and not own.item.whole}
    for whole in wholes_of(instrument):
        places = [place for place in whole.places if place in columns]
        is_reached = any(len(options[place].coding) in explained for place in places)
        if is_reached and all(_has_own_codes(columns[place], options[place], settings) for place in places):
            options |= {place: Options(instrument, instrument.items[place], {}) for place in places}
    return options


def _has_own_codes(column: Column, options: Options, settings: ImportOptions) -> bool:
    known = {None, *options.codes, *options.declined_by_number, *settings.marks()}
    return all(number_in(cell) in known for cell in set(column.cells))
