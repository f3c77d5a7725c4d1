"""A run's tables as DataFrames, in chunks so that large runs can be streamed."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from agentsim.errors import InputError, unknown
from agentsim.model.condition import Condition, Simulated
from agentsim.model.persona import Persona
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.results.loading import in_chunks
from agentsim.results.responses import REASONS, Responses
from agentsim.store.reader import Reader

TABLES = ("answers", "scores", "personas", "probabilities", "sheets", "turns", "replies")
_ROWS_IN_A_CHUNK = 20_000
# Stated, since a column may be blank throughout one chunk and not the next.
_TURN_TYPES = {"problem": "string", "sample": "Int64"}


def chunks_of(store: Reader, table: str) -> Iterator[pd.DataFrame]:
    """Every chunk has the same columns."""
    conditions = store.conditions()
    if not conditions and table in TABLES and table not in ("turns", "replies") and store.conversations():
        raise InputError(f"this run holds only conversations, so it has no {table}; read the table turns")
    instruments = [instrument for condition in conditions for instrument in condition.instruments]
    parts = (part for c in conditions for i in c.instruments for part in in_chunks(store, c, i))
    match table:
        case "answers":
            extras = extra_columns(conditions)
            return (answers_of(part, extras) for part in parts)
        case "scores":
            centred, normed = any(i.centre for i in instruments), any(i.norms for i in instruments)
            return (scores_of(part, centred, normed) for part in parts)
        case "probabilities":
            return map(_probabilities, parts)
        case "personas":
            return _personas(store, conditions)
        case "sheets":
            return _sheets(store, conditions)
        case "turns":
            return (chunk.astype(_TURN_TYPES) for chunk in _in_frames(store.turn_rows()))
        case "replies":
            return _in_frames(store.reply_rows())
    raise unknown("table", table, TABLES)


def _in_frames(rows: sqlite3.Cursor) -> Iterator[pd.DataFrame]:
    """At least one frame, so that a table with no rows still has its columns."""
    columns = [column for column, *_ in rows.description]
    yield pd.DataFrame(rows.fetchmany(_ROWS_IN_A_CHUNK), columns=columns)
    while chunk := rows.fetchmany(_ROWS_IN_A_CHUNK):
        yield pd.DataFrame(chunk, columns=columns)


def _words(words: Sequence[str | None], places: Any) -> Any:
    return pd.Series(list(words)).array.take(places)


def _long(part: Responses, axes: dict[str, Sequence[Any]], columns: dict[str, Any]) -> pd.DataFrame:
    """A row for each persona and each combination of `axes`, which `columns` are shaped by."""
    shape = (len(part.personas), *map(len, axes.values()))
    persona, *places = np.indices(shape).reshape(len(shape), -1)
    keys = {
        name: np.asarray(values, dtype=int)[place] if isinstance(values, range) else _words(values, place)
        for (name, values), place in zip(axes.items(), places, strict=True)
    }
    return pd.DataFrame(
        {
            "condition": _words([part.condition.name], np.zeros_like(persona)),
            "persona": _words([one.id for one in part.personas], persona),
            "instrument": _words([part.instrument.name], np.zeros_like(persona)),
            **keys,
            **{name: column.ravel() for name, column in columns.items()},
        }
    )


def _repeats(part: Responses) -> range:
    return range(1, part.condition.repeats + 1)


def extra_columns(conditions: Sequence[Condition]) -> set[str]:
    """The columns of answers that only some studies need."""
    instruments = [instrument for condition in conditions for instrument in condition.instruments]
    items = [item for instrument in instruments for item in instrument.in_columns().items]
    has_missing_options = any(one.missing_of(item) for one in instruments for item in one.items)
    needs = {
        "reason": any(isinstance(one, Simulated) and one.asking.reason for one in conditions),
        "label": has_missing_options or any(item.has_options and not item.is_scored for item in items),
        "text": any(item.is_open for item in items),
    }
    return {name for name, is_needed in needs.items() if is_needed}


def answers_of(part: Responses, extras: set[str]) -> pd.DataFrame:
    items = part.instrument.items
    columns = {
        "value": part.values,
        "missing_reason": _words(REASONS, part.missing.ravel()),
        "attempt": part.attempt,
        "sample": part.sample,
    }
    if "label" in extras:
        columns["label"] = _labels(part)
    is_open = np.array([item.is_open for item in items])
    texts = np.full(part.values.shape, None) if part.texts is None and extras else part.texts
    for name, applies in (("reason", ~is_open), ("text", is_open)):
        if name in extras:
            columns[name] = np.where(applies, texts, np.array(None))  # type: ignore[arg-type]
    return _long(part, {"repeat": _repeats(part), "item": [item.id for item in items]}, columns)


def _labels(part: Responses) -> Any:
    """That of each chosen option, real or missing."""
    instrument, width = part.instrument, part.instrument.most_offered + 1
    labels = np.full((len(instrument.items), width), None)  # a gap is at the place 0
    for row, item in zip(labels, instrument.items, strict=True):
        offered = instrument.offered(item).labels
        row[1 : len(offered) + 1] = [label or None for label in offered]
    places = part.places
    if part.declined is not None:
        real = np.array([len(instrument.codes_of(item)) for item in instrument.items])
        places = np.where(part.declined > 0, part.declined + real, places)
    return _words(labels.ravel().tolist(), (width * np.arange(len(labels)) + places).ravel())


def scores_of(part: Responses, centred: bool, normed: bool) -> pd.DataFrame:
    scores = part.scores
    levels = [scale.level for scale in part.instrument.all_scales()]
    columns = {
        "level": _words(levels, np.indices(scores.mean.shape)[-1].ravel()),
        "mean": scores.mean,
        "n_items": scores.n_items,
    }
    if centred:
        columns["centred"] = scores.centred
    if normed:
        columns |= {"t": scores.t, "percentile": scores.percentile}
    return _long(part, {"repeat": _repeats(part), "scale": scores.scales}, columns)


def _probabilities(part: Responses) -> pd.DataFrame:
    items = [item.id for item in part.instrument.items]
    raw = part.offered_probabilities
    if raw is None:
        raw = np.empty((len(part.personas), len(items), 0))
    mass = np.broadcast_to(raw.sum(axis=-1, keepdims=True), raw.shape)
    columns = {"probability": raw / np.maximum(mass, 1e-300), "valid_mass": mass}
    frame = _long(part, {"item": items, "option": range(raw.shape[-1])}, columns)
    codes, exists = np.zeros(raw.shape[1:], int), np.zeros(raw.shape[1:], bool)
    for place, item in enumerate(part.instrument.items):
        offered = part.instrument.offered(item).codes[: raw.shape[-1]]
        codes[place, : len(offered)], exists[place, : len(offered)] = offered, True
    frame["option"] = np.broadcast_to(codes, raw.shape).ravel()
    return frame[(exists & ~np.isnan(raw)).ravel()]


def persona_table(personas: Sequence[Persona]) -> pd.DataFrame:
    """Personas as a table that a study can read."""
    rows = [
        {"persona": persona.id, "profile": persona.profile}
        | {_title(name): value for name, value in persona.attributes.items()}
        for persona in personas
    ]
    return pd.DataFrame(rows)


def _title(attribute: str, taken: Collection[str] = ()) -> str:
    is_taken = attribute in (*OWN_COLUMNS, "instrument") or attribute in taken
    return f"{attribute}_attribute" if is_taken else attribute


def attribute_table(
    personas: Sequence[Persona], kinds: Mapping[str, str], taken: Collection[str] = ()
) -> pd.DataFrame:
    """A column for each attribute of the run, of the same type whichever personas these are."""
    types = {"integer": "int64", "real": "float64", "text": "object"}
    columns = {
        _title(name, taken): pd.Series(
            [persona.attributes.get(name) for persona in personas], dtype=types[kind]
        )
        for name, kind in kinds.items()
    }
    return pd.DataFrame(columns, index=range(len(personas)))


def _personas(store: Reader, conditions: list[Condition]) -> Iterator[pd.DataFrame]:
    kinds = store.attribute_kinds()
    for condition in conditions:
        members = store.members(condition.name)
        while chunk := list(islice(members, 10_000)):
            rows = [
                (condition.name, m.persona.id, m.persona.profile, m.recipe, m.writer, m.problem)
                for m in chunk
            ]
            own = pd.DataFrame(rows, columns=list(OWN_COLUMNS))
            yield pd.concat([own, attribute_table([member.persona for member in chunk], kinds)], axis=1)


def _sheets(store: Reader, conditions: list[Condition]) -> Iterator[pd.DataFrame]:
    ids = {(c.name, one.name): [item.id for item in one.items] for c in conditions for one in c.instruments}
    for chunk in _in_frames(store.sheet_rows()):
        shown = zip(chunk.condition, chunk.instrument, chunk["items"], strict=True)
        names = [
            json.dumps([ids[c, i][place] for place in json.loads(items)], ensure_ascii=False)
            for c, i, items in shown
        ]
        yield chunk.assign(items=names)
