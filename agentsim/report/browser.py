"""The data behind the view of one persona: its profile, scores, answers, probabilities and raw replies."""

import json
from itertools import zip_longest
from typing import Any
from urllib.parse import quote

import numpy as np

from agentsim.asking.methods import method_of
from agentsim.model.calls import Sample
from agentsim.model.records import Reading
from agentsim.report.seen import as_fielded, seen_by
from agentsim.results.responses import REASONS, Responses
from agentsim.stats.inference import Floats, ratio
from agentsim.store.reader import Reader

# Characters of JSON, so that the page stays small enough to open at once.
_PERSONA_CHARACTERS = 9_000_000
_REPLY_CHARACTERS = 2_500_000
_REPEATS_SHOWN = 20
_LONGEST_REPLY = 8_000


class Browser:
    def __init__(self, parts: list[Responses], store: Reader) -> None:
        self.data = _data(parts, store)
        self._ids = {
            (part.condition.name, part.instrument.name): (
                place,
                {persona["id"] for persona in own["personas"]},
            )
            for place, (part, own) in enumerate(zip(parts, self.data["parts"], strict=True))
        }

    def link(self, condition: str | None, instrument: str | None, persona: str) -> str | None:
        """The address of a persona's view, if the page holds it."""
        for (own_condition, own_instrument), (place, ids) in self._ids.items():
            if condition in (None, own_condition) and instrument in (None, own_instrument) and persona in ids:
                return f"#part={place}&id={quote(persona, safe='')}"
        return None


def _data(parts: list[Responses], store: Reader) -> dict[str, Any]:
    """Parts take turns, so that each is represented if there is not room for everything."""
    shown: list[dict[str, Any]] = [_part(part) for part in parts]
    profiles: dict[str, int] = {}
    # A conjoint's levels are shown with its tasks, and would crowd out the persona's own attributes.
    drawn = {name for part in parts for item in part.instrument.items for name in item.assigned_names()}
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
                "attributes": persona.without(drawn).attributes,
                "profile": profiles.setdefault(text, len(profiles)),
            }
            entry |= _answers(part, row)
            if seen := _seen(part, row, store):
                entry["seen"] = seen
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
        "hasReplies": _has_replies(part),
        "scales": list(instrument.key()),
        "items": [
            {
                "id": item.id,
                "text": item.text or "",
                "femaleText": item.text_female,
                "scale": item.scale or "",
                "isReversed": item.reverse,
                "options": list(zip(instrument.codes_of(item), instrument.labels_of(item), strict=True)),
            }
            for item in instrument.items
        ],
        "unknownSex": part.simulated.asking.unknown_sex if part.simulated else "male",
        "personas": [],
    }


def _seen(part: Responses, row: int, store: Reader) -> dict[str, dict[str, Any]]:
    """By item, what takes the place of its entry in `_part` for this persona."""
    found: dict[str, dict[str, Any]] = {}
    seen = seen_by(part, row, store, _REPEATS_SHOWN)
    for item in (item for item in part.instrument.items if item.id in seen):
        text, labels = seen[item.id]
        if text not in (item.text, item.text_female):
            found[item.id] = {"text": text, "femaleText": None}
        if labels:
            options = list(zip(part.instrument.codes_of(item), labels, strict=True))
            found.setdefault(item.id, {})["options"] = options
    return found


def _answers(part: Responses, row: int) -> dict[str, Any]:
    """A row for each repeat. A missing answer is its reason, and an open one null."""
    values, missing = part.values[row, :_REPEATS_SHOWN], part.missing[row, :_REPEATS_SHOWN]
    if (values % 1 > 0).any():  # an average of codes is rounded, and a number that was given is not
        values = np.where([item.has_options for item in part.instrument.items], values.round(2), values)
    numbers = np.nan_to_num(values)
    cells = (numbers if (numbers % 1).any() else numbers.astype(int)).astype(object)
    is_blank = np.isnan(values)
    cells[is_blank] = np.array(REASONS, dtype=object)[missing[is_blank]]
    if part.declined is not None:
        for repeat, place in np.argwhere(part.declined[row, :_REPEATS_SHOWN]).tolist():
            labels = list(part.instrument.missing_of(part.instrument.items[place]))
            cells[repeat, place] = f"declined: {labels[part.declined[row, repeat, place] - 1]}"
    own: dict[str, Any] = {
        "answers": cells.tolist(),
        "scores": _whole_numbers(100 * part.scores.mean[row, :_REPEATS_SHOWN]),
    }
    if part.texts is not None:
        own["texts"] = part.texts[row, :_REPEATS_SHOWN].tolist()
    if part.probabilities is not None:
        chances = part.probabilities[row]
        own["probabilities"] = _whole_numbers(1000 * ratio(chances, chances.sum(axis=1, keepdims=True)))
    return own


def _whole_numbers(values: Floats) -> Any:
    """They take less room than decimals do. A gap is null."""
    cells = np.nan_to_num(values).round().astype(int).astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def _has_replies(part: Responses) -> bool:
    return bool(part.simulated and method_of(part.simulated).reads_text)


def _replies(part: Responses, row: int, store: Reader) -> list[list[str]]:
    if not _has_replies(part):
        return []
    persona, items = part.personas[row].id, as_fielded(part).items
    samples = dict(store.samples(persona).values())
    replies, seen = [], set()
    for reading in store.readings(part.condition.name, persona, part.instrument.name):
        if reading.sample is None or reading.sample in seen or reading.repeat > _REPEATS_SHOWN:
            continue
        seen.add(reading.sample)
        sample, ids = samples[reading.sample], [items[place].id for place in reading.shown.items]
        text = sample.text
        if len(text) > _LONGEST_REPLY:
            text = f"{text[:_LONGEST_REPLY]} [the rest is in the run file]"
        replies.append([_caption(reading, sample, ids), text])
    return replies


def _caption(reading: Reading, sample: Sample, ids: list[str]) -> str:
    caption = f"Repeat {reading.repeat}"
    caption += f", {', '.join(ids)}" if len(ids) <= 3 else f", {len(ids)} items from {ids[0]}"
    if reading.attempt > 1:
        caption += f", attempt {reading.attempt}"
    if sample.finish != "stop":
        caption += f" ({sample.finish})"
    return caption
