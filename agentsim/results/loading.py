"""From a run's readings to `Responses`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentsim.asking.methods import Drawn, method_of
from agentsim.model.answers import Answer, Missing
from agentsim.model.condition import Condition, Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.item import cells_of
from agentsim.results.responses import REASONS, Responses
from agentsim.store.reader import Member, Reader, answers_in, shown_of

_ANSWERS_IN_A_CHUNK = 200_000
_REASON = re.compile(r'"(\w+)"')
_CODE_OF = {reason: code for code, reason in enumerate(REASONS)}


class _Entries(NamedTuple):
    """The cells of many readings, end to end. `sizes` says how many each reading has."""

    sizes: list[int]
    columns: NDArray[np.intp]
    values: NDArray[np.float64]
    missing: NDArray[np.uint8]
    texts: list[str | None] | None
    declined: NDArray[np.int8] | None = None  # for columns, the place of their item's missing option


def chunk_size(answers_each: int) -> int:
    return max(1, min(2_000, _ANSWERS_IN_A_CHUNK // answers_each))


def in_chunks(store: Reader, condition: Condition, instrument: Instrument) -> Iterator[Responses]:
    """The responses a few personas at a time, so that memory does not grow with the run."""
    members = store.members(condition.name)
    size = chunk_size(condition.repeats * len(instrument.items))
    while chunk := list(islice(members, size)):
        yield responses_of(store, condition, instrument, chunk)


def responses_of(
    store: Reader, condition: Condition, instrument: Instrument, members: Sequence[Member]
) -> Responses:
    in_columns = instrument.in_columns()
    shape = len(members), condition.repeats, len(in_columns.items)
    rowids = np.array([member.position for member in members])
    where = condition.name, instrument.name, members[0].position, members[-1].position

    unread = Missing.NOT_ASKED if isinstance(condition, Simulated) else Missing.SKIPPED
    values, missing = np.full(shape, np.nan), np.full(shape, _CODE_OF[unread], np.uint8)
    missing[[member.problem is not None for member in members]] = _CODE_OF[Missing.NO_PROFILE]
    attempt, sample = np.zeros(shape, np.int16), np.zeros(shape, np.int32)
    texts = positions = probabilities = None
    declined = np.zeros(shape, np.int8)

    if rows := store.reading_rows(*where):
        rowid, repeat, attempts, samples, items, options, answers, reasons = zip(*rows, strict=True)
        are_codes = all(item.picks_one_option for item in instrument.items)
        entries = (
            _codes(items, answers, reasons) if are_codes else _cells(instrument, items, answers, reasons)
        )
        start = (np.searchsorted(rowids, rowid) * shape[1] + np.array(repeat) - 1) * shape[2]
        cells, tries = np.repeat(start, entries.sizes) + entries.columns, np.repeat(attempts, entries.sizes)
        chosen = _best(cells, entries.missing, tries)

        def put(array: Any, own: Any) -> Any:
            array.reshape(-1)[cells[chosen]] = own[chosen]
            return array

        put(values, entries.values)
        put(missing, entries.missing)
        put(attempt, tries)
        put(sample, np.repeat(samples, entries.sizes))
        if entries.declined is not None:
            put(declined, entries.declined)
        if entries.texts:
            texts = put(np.full(shape, None, dtype=object), np.array(entries.texts, dtype=object))
        if any(options):
            positions = put(np.full(shape, np.nan), _positions(instrument, items, options, entries.values))

    if isinstance(condition, Simulated) and isinstance(method_of(condition), Drawn):
        probabilities = np.full((shape[0], shape[2], instrument.most_offered), np.nan)
        columns = np.cumsum([item.is_question for item in instrument.items]) - 1
        for own_rowid, shown, chances in store.scored_rows(*where):
            persona = probabilities[np.searchsorted(rowids, own_rowid)]
            for number, (item, row) in enumerate(zip(shown.items, chances, strict=True)):
                if row:
                    persona[columns[item]] = 0
                    persona[columns[item], np.array(shown.order(number) or range(1, len(row) + 1)) - 1] = row
    personas = [member.persona for member in members]
    return _with_declined_apart(
        Responses(
            condition, in_columns, personas, values, missing, attempt, sample, texts, positions, probabilities
        ),
        declined,
    )


def _with_declined_apart(part: Responses, declined: NDArray[np.int8]) -> Responses:
    """A reading holds a missing option's code like any other's. Here it stops being a value."""
    instrument = part.instrument
    codes = [list(instrument.missing_of(item).values()) for item in instrument.items]
    if not any(codes):
        return part
    for column, (item, own) in enumerate(zip(instrument.items, codes, strict=True)):
        for place, code in enumerate(own, 1):
            # A column's 0 or 1 is a value, whatever code the instrument gives to "Don't know".
            if code not in instrument.codes_of(item):
                declined[..., column][part.values[..., column] == code] = place
    part.values[declined > 0] = np.nan
    part.missing[declined > 0] = _CODE_OF[Missing.DECLINED]
    if part.positions is not None:
        part.positions[declined > 0] = np.nan
    if part.probabilities is None:
        return replace(part, declined=declined)

    real, declining = part.probabilities, np.zeros((*part.probabilities.shape[:2], max(map(len, codes))))
    for column, (item, own) in enumerate(zip(instrument.items, codes, strict=True)):
        count = len(instrument.codes_of(item))
        declining[:, column, : len(own)] = real[:, column, count : count + len(own)]
        real[:, column, count:] *= 0  # a gap stays NaN
    probabilities = real[..., : instrument.most_options]
    return replace(part, probabilities=probabilities, declined=declined, declining=declining)


def _codes(items: Sequence[str], answers: Sequence[str], reasons: Sequence[str | None]) -> _Entries:
    """Where each answer is a number or the reason for its absence, all the JSON is parsed at once."""
    sheets = {text: np.array(json.loads(text), dtype=np.intp) for text in set(items)}  # most are alike
    columns = [sheets[text] for text in items]
    sizes = list(map(len, columns))
    text = ",".join(answers).replace("[", "").replace("]", "")
    missing = np.zeros(sum(sizes), np.uint8)
    if '"' in text:
        values = np.fromstring(_REASON.sub("nan", text), sep=",")
        missing[np.isnan(values)] = [_CODE_OF[reason] for reason in _REASON.findall(text)]
    else:  # whole numbers are parsed several times as fast
        values = np.fromstring(text, dtype=np.float64 if "." in text or "e" in text else np.int32, sep=",")
    texts = None
    if any(reasons):
        texts = [one for own, size in zip(reasons, sizes, strict=True) for one in _reasons(own, size)]
    return _Entries(sizes, np.concatenate(columns), values.astype(float), missing, texts)


def _cells(
    instrument: Instrument, items: Sequence[str], answers: Sequence[str], reasons: Sequence[str | None]
) -> _Entries:
    """For answers of any kind, each of which fills its item's columns."""
    widths = [len(item.columns()) for item in instrument.items]
    starts = [0, *accumulate(widths)]
    sizes: list[int] = []
    columns: list[int] = []
    values: list[float] = []
    missing: list[int] = []
    texts: list[str | None] = []
    declined: list[int] = []
    declines: list[list[Answer]] = [list(instrument.missing_of(item).values()) for item in instrument.items]
    for sheet, own_answers, own_reasons in zip(items, answers, reasons, strict=True):
        places = shown_of(sheet, None).items
        sizes.append(sum(widths[place] for place in places))
        given = zip(places, answers_in(own_answers), _reasons(own_reasons, len(places)), strict=True)
        for place, answer, reason in given:
            columns += range(starts[place], starts[place + 1])
            is_declined = widths[place] > 1 and answer in declines[place]
            declined += [declines[place].index(answer) + 1 if is_declined else 0] * widths[place]
            for cell in cells_of(answer, widths[place]):
                values.append(np.nan if isinstance(cell, str) else cell)
                missing.append(_CODE_OF[cell] if isinstance(cell, Missing) else 0)
                texts.append(cell if type(cell) is str else reason)
    arrays = np.array(columns), np.array(values, dtype=float), np.array(missing, np.uint8)
    return _Entries(sizes, *arrays, texts if any(texts) else None, np.array(declined, np.int8))


def _reasons(text: str | None, size: int) -> list[str | None]:
    return list(json.loads(text)) if text else [None] * size


def _positions(
    instrument: Instrument, items: Sequence[str], options: Sequence[str | None], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each entry, where its option stood in the list as shown."""
    places = [{code: place for place, code in enumerate(instrument.codes_of(i), 1)} for i in instrument.items]
    widths = [len(item.columns()) for item in instrument.items]
    positions, given, entry = np.full(len(values), np.nan), values.tolist(), 0
    for shown in map(shown_of, items, options):
        for number, item in enumerate(shown.items):
            if shown.options and widths[item] == 1 and given[entry] in places[item]:
                positions[entry] = shown.order(number).index(places[item][given[entry]]) + 1
            entry += widths[item]
    return positions


def _best(cells: NDArray[np.intp], missing: NDArray[np.uint8], tries: NDArray[np.int64]) -> Any:
    """For each cell, the first attempt that gave an answer, or else the last attempt."""
    if tries.max() == 1:
        return slice(None)
    rank = np.where(np.isin(missing, [0, _CODE_OF[Missing.DECLINED]]), tries, 2 * tries.max() + 1 - tries)
    order = np.lexsort((rank, cells))
    return order[np.diff(cells[order], prepend=-1) > 0]
