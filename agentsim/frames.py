"""A run's tables as DataFrames, in chunks so that large runs can be streamed."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from agentsim.condition import Condition
from agentsim.errors import unknown
from agentsim.personas import Persona
from agentsim.personas.rows import OWN_COLUMNS
from agentsim.responses import REASONS, Responses, conditions_of, in_chunks
from agentsim.store.reader import Reader

TABLES = ("answers", "scores", "personas", "probabilities", "replies")


def chunks_of(store: Reader, table: str) -> Iterator[pd.DataFrame]:
    """Every chunk has the same columns."""
    conditions = conditions_of(store)
    instruments = [instrument for condition in conditions for instrument in condition.instruments]
    parts = (part for c in conditions for i in c.instruments for part in in_chunks(store, c, i))
    match table:
        case "answers":
            return (answers_of(part, any(c.asking.reason for c in conditions)) for part in parts)
        case "scores":
            centred, normed = any(i.centre for i in instruments), any(i.norms for i in instruments)
            return (scores_of(part, centred, normed) for part in parts)
        case "probabilities":
            return map(_probabilities, parts)
        case "personas":
            return _personas(store, conditions)
        case "replies":
            return pd.read_sql(
                "SELECT s.id AS sample, persona, purpose, repeat, attempt, text, finish,"
                " resolved_model AS model, parameters, datetime(time, 'unixepoch') AS time"
                " FROM samples s JOIN calls ON calls.id = s.call ORDER BY s.id",
                store.db,
                chunksize=20_000,
            )
    raise unknown("table", table, TABLES)


def _words(words: Sequence[str | None], places: Any) -> Any:
    return pd.Series(list(words)).array.take(places)


def _long(part: Responses, axes: dict[str, Sequence[Any]], columns: dict[str, Any]) -> pd.DataFrame:
    """A row for each persona and each combination of `axes`, which `columns` are shaped by."""
    shape = (len(part.personas), *map(len, axes.values()))
    persona, *places = np.indices(shape).reshape(len(shape), -1)
    keys = {
        name: np.asarray(values, dtype=int)[place]
        if isinstance(values, range)
        else _words(values, place)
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


def answers_of(part: Responses, with_reasons: bool) -> pd.DataFrame:
    columns = {
        "value": part.values,
        "missing_reason": _words(REASONS, part.missing.ravel()),
        "attempt": part.attempt,
        "sample": part.sample,
    }
    if with_reasons:
        columns["reason"] = np.full(part.values.shape, None) if part.texts is None else part.texts
    items = [item.id for item in part.instrument.items]
    return _long(part, {"repeat": _repeats(part), "item": items}, columns)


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
    raw = part.probabilities
    if raw is None:
        raw = np.empty((len(part.personas), len(items), 0))
    mass = np.broadcast_to(raw.sum(axis=-1, keepdims=True), raw.shape)
    columns = {"probability": raw / np.maximum(mass, 1e-300), "valid_mass": mass}
    frame = _long(part, {"item": items, "option": range(1, raw.shape[-1] + 1)}, columns)
    counts = [len(part.instrument.labels_of(item)) for item in part.instrument.items]
    exists = np.arange(raw.shape[-1]) < np.array(counts)[:, None]
    return frame[(exists & ~np.isnan(raw)).ravel()]


def persona_table(personas: Sequence[Persona]) -> pd.DataFrame:
    """Personas as a table that a study can read."""
    rows = [
        {"persona": persona.id, "profile": persona.profile}
        | {_title(name): value for name, value in persona.attributes.items()}
        for persona in personas
    ]
    return pd.DataFrame(rows)


def _title(attribute: str) -> str:
    return f"{attribute}_attribute" if attribute in (*OWN_COLUMNS, "instrument") else attribute


def _personas(store: Reader, conditions: list[Condition]) -> Iterator[pd.DataFrame]:
    names = store.attribute_names()
    titles = list(map(_title, names))
    for condition in conditions:
        members = store.members(condition.name)
        while chunk := list(islice(members, 10_000)):
            rows = [
                (
                    *(
                        condition.name,
                        m.persona.id,
                        m.persona.profile,
                        m.recipe,
                        m.writer,
                        m.problem,
                    ),
                    *map(m.persona.attributes.get, names),
                )
                for m in chunk
            ]
            yield pd.DataFrame(rows, columns=[*OWN_COLUMNS, *titles])
