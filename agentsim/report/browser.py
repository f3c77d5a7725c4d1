"""The data behind the page's browser: from a persona to its profile, answers and raw replies."""

import json
from itertools import zip_longest
from typing import Any

import numpy as np

from agentsim.asking.methods import method_of
from agentsim.model.calls import Sample
from agentsim.model.records import Reading
from agentsim.results.responses import REASONS, Responses
from agentsim.store.reader import Reader

# Characters of JSON, so that the page stays small enough to open at once.
_PERSONA_CHARACTERS = 6_000_000
_REPLY_CHARACTERS = 2_500_000
_REPEATS_SHOWN = 20
_LONGEST_REPLY = 8_000


def browser_data(parts: list[Responses], store: Reader) -> dict[str, Any]:
    """Parts take turns, so that each is represented if there is not room for everything."""
    shown: list[dict[str, Any]] = [_part(part) for part in parts]
    profiles: dict[str, int] = {}
    room, reply_room = _PERSONA_CHARACTERS, _REPLY_CHARACTERS
    for rows in zip_longest(*(range(len(part.personas)) for part in parts)):
        if room < 0:
            break
        for part, own, row in zip(parts, shown, rows, strict=True):
            if row is None:
                continue
            persona = part.personas[row]
            text = persona.profile or ""
            room -= 0 if text in profiles else len(text.encode())
            entry = {
                "id": persona.id,
                "attributes": persona.attributes,
                "profile": profiles.setdefault(text, len(profiles)),
            }
            entry |= _answers(part, row)
            room -= len(json.dumps(entry, separators=(",", ":")))
            if reply_room > 0:
                entry["replies"] = _replies(part, row, store)
                reply_room -= len(json.dumps(entry["replies"]))
            own["personas"].append(entry)
    return {"parts": shown, "profiles": list(profiles)}


def _part(part: Responses) -> dict[str, Any]:
    instrument = part.instrument
    return {
        "name": f"{part.condition.name}: {instrument.name}",
        "total": len(part.personas),
        "repeats": part.condition.repeats,
        "items": [
            [
                item.id,
                item.text or "",
                item.text_female,
                list(zip(instrument.codes_of(item), instrument.labels_of(item), strict=True)),
            ]
            for item in instrument.items
        ],
        "unknownSex": part.simulated.asking.unknown_sex if part.simulated else "male",
        "personas": [],
    }


def _answers(part: Responses, row: int) -> dict[str, Any]:
    """A row for each repeat. A missing answer is its reason, and an open one null."""
    values, missing = part.values[row, :_REPEATS_SHOWN].round(2), part.missing[row, :_REPEATS_SHOWN]
    numbers = np.nan_to_num(values)
    cells = (numbers if (numbers % 1).any() else numbers.astype(int)).astype(object)
    is_blank = np.isnan(values)
    cells[is_blank] = np.array(REASONS, dtype=object)[missing[is_blank]]
    own: dict[str, Any] = {"answers": cells.tolist()}
    if part.texts is not None:
        own["texts"] = part.texts[row, 0].tolist()
    return own


def _replies(part: Responses, row: int, store: Reader) -> list[list[str]]:
    persona, condition = part.personas[row].id, part.simulated
    if condition is None:
        return []
    items = next(one.items for one in condition.instruments if one.name == part.instrument.name)
    samples = dict(store.samples(persona).values())
    replies, seen = [], set()
    for reading in store.readings(part.condition.name, persona, part.instrument.name):
        if reading.sample is None or reading.sample in seen or reading.repeat > _REPEATS_SHOWN:
            continue
        seen.add(reading.sample)
        sample, ids = samples[reading.sample], [items[place].id for place in reading.shown.items]
        text = sample.text
        if sample.probabilities and not method_of(condition).reads_text:
            rows = zip(ids, sample.probabilities, strict=True)
            text = "\n".join(f"{name}: {' '.join(f'{p:.3f}' for p in own)}" for name, own in rows)
        if len(text) > _LONGEST_REPLY:
            text = f"{text[:_LONGEST_REPLY]} [the rest is in the run file]"
        replies.append([_caption(reading, sample, ids), text])
    return replies


def _caption(reading: Reading, sample: Sample, ids: list[str]) -> str:
    caption = f"Repeat {reading.repeat}" if sample.probabilities is None else "Probabilities of the options"
    caption += f", {', '.join(ids)}" if len(ids) <= 3 else f", {len(ids)} items from {ids[0]}"
    if reading.attempt > 1:
        caption += f", attempt {reading.attempt}"
    if sample.finish != "stop":
        caption += f" ({sample.finish})"
    return caption
