"""A run's tables for export: long as they are, or wide with a row for each sitting."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from agentsim.errors import InputError
from agentsim.model.condition import Condition, Imported
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.results import frames
from agentsim.results.column_names import declined_names, wide_name
from agentsim.results.export.codebook import Codebook
from agentsim.results.export.experiment import long_answers
from agentsim.results.loading import chunk_size, responses_of
from agentsim.results.responses import Responses
from agentsim.store.reader import Reader
from agentsim.util.tables import column_name

_MEANINGS = {
    "value": "The option chosen or the number given, before reverse keying",
    "missing_reason": "Why there is no answer",
    "attempt": "The attempt that gave the answer",
    "sample": "The raw reply that gave the answer",
    "mean": "Mean of the scale's keyed items",
    "n_items": "Items answered",
    "centred": "Mean less the respondent's mean over all items",
    "t": "T-score by age and sex",
    "percentile": "Percentile by age and sex",
}


def for_export(store: Reader, table: str, wide: bool) -> tuple[Iterator[pd.DataFrame], Codebook]:
    conditions = store.conditions()
    is_imported = all(isinstance(condition, Imported) for condition in conditions)
    title = f"{'Imported' if is_imported else 'Synthetic (model-generated)'} respondents: {table}"
    instruments = [
        instrument.in_columns() for condition in conditions for instrument in condition.instruments
    ]
    if not wide or table == "personas":
        labels = [_value_labels(instrument, item) for instrument in instruments for item in instrument.items]
        values = {"value": labels[0]} if labels and all(own == labels[0] for own in labels) else {}
        is_long = table == "answers" and instruments
        chunks = long_answers(store, conditions) if is_long else frames.chunks_of(store, table)
        return chunks, Codebook(title, _MEANINGS, values)
    if table not in ("answers", "scores"):
        raise InputError(f"only answers and scores have a wide form, not {table!r}")
    several = len({instrument.name for instrument in instruments}) > 1
    columns = {
        name: about for one in reversed(instruments) for name, about in _columns(one, table, several).items()
    }
    order = [name for one in instruments for name in _columns(one, table, several)]
    codebook = Codebook(title, {n: columns[n][0] for n in order}, {n: columns[n][1] for n in order})
    return _wide(store, conditions, table, several, codebook), codebook


def _value_labels(instrument: Instrument, item: Item) -> dict[int, str]:
    options = zip(instrument.codes_of(item), instrument.labels_of(item), strict=True)
    return {code: label for code, label in options if label}


def _measures(instrument: Instrument) -> list[str]:
    measures = ["mean"]
    if instrument.centre:
        measures.append("centred")
    if instrument.norms:
        measures += ["t", "percentile"]
    return measures


def _columns(instrument: Instrument, table: str, several: bool) -> dict[str, tuple[str, dict[int, str]]]:
    """Each column's name, label and value labels."""

    def named(name: str) -> str:
        return wide_name(instrument.name, name, several)

    if table == "answers":
        answers = {
            named(item.id): (item.text or item.id, _value_labels(instrument, item))
            for item in instrument.items
        }
        # In the answers' own columns, a code for "Don't know" would get into means.
        return answers | {
            name: (f"The missing option chosen for {instrument.items[place].id}", {})
            for place, name in declined_names(instrument, several).items()
        }
    return {
        named(scale if measure == "mean" else f"{scale}_{measure}"): (f"{scale}: {_MEANINGS[measure]}", {})
        for measure in _measures(instrument)
        for scale in instrument.key()
    }


def _cells(part: Responses, table: str) -> list[Any]:
    if table == "scores":
        return [
            own.ravel()
            for measure in _measures(part.instrument)
            for own in np.moveaxis(getattr(part.scores, measure), 2, 0)
        ]
    texts = np.full(part.values.shape, None) if part.texts is None else part.texts
    items = enumerate(part.instrument.items)
    cells = [(texts if item.is_open else part.values)[..., place].ravel() for place, item in items]
    for place, item in enumerate(part.instrument.items):
        if labels := part.instrument.missing_of(item):
            assert part.declined is not None
            cells.append(np.array([None, *labels])[part.declined[..., place].ravel()])
    return cells


def _text_columns(instrument: Instrument, several: bool) -> list[str]:
    texts = [wide_name(instrument.name, item.id, several) for item in instrument.items if item.is_open]
    return [*texts, *declined_names(instrument, several).values()]


def _wide(
    store: Reader, conditions: list[Condition], table: str, several: bool, codebook: Codebook
) -> Iterator[pd.DataFrame]:
    kinds, names = store.attribute_kinds(), list(codebook.variables)
    texts = {
        name
        for condition in conditions
        for one in condition.instruments
        for name in _text_columns(one.in_columns(), several)
        if table == "answers"
    }
    for condition in conditions:
        members = store.members(condition.name)
        while chunk := list(islice(members, chunk_size(condition.answers_each))):
            rows = np.repeat(np.arange(len(chunk)), condition.repeats)
            who = frames.attribute_table(
                [member.persona for member in chunk], kinds, taken=[*map(column_name, names), "repeat"]
            ).iloc[rows]
            cells = {name: np.full(len(rows), None if name in texts else np.nan) for name in names}
            for instrument in condition.instruments:
                part = responses_of(store, condition, instrument, chunk)
                cells |= zip(_columns(part.instrument, table, several), _cells(part, table), strict=True)
            keys = {
                "condition": condition.name,
                "persona": [chunk[row].persona.id for row in rows],
                "repeat": np.tile(np.arange(1, condition.repeats + 1), len(chunk)),
            }
            yield pd.concat([pd.DataFrame(keys), who.reset_index(drop=True), pd.DataFrame(cells)], axis=1)
