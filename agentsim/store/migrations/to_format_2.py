"""Format 1 kept each condition as its settings, with made-up ones for imported answers."""

import json
import sqlite3
from pathlib import Path
from typing import Any

Keys = dict[str, Any]

_STATEMENTS = (
    "ALTER TABLE profiles ADD COLUMN sample INTEGER REFERENCES samples",
    "ALTER TABLE members ADD COLUMN is_retired INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE calls ADD COLUMN source TEXT",
    "ALTER TABLE samples ADD COLUMN unused_key BLOB",
    "CREATE TABLE unreported (id INTEGER PRIMARY KEY, condition TEXT NOT NULL, tokens INTEGER NOT NULL,"
    " usd REAL NOT NULL)",
    "ALTER TABLE readings RENAME COLUMN texts TO reasons",
    "CREATE TABLE wanted (condition TEXT NOT NULL, instrument TEXT NOT NULL, repeats INTEGER NOT NULL,"
    " PRIMARY KEY (condition, instrument))",
    # An open answer was 0, with its words beside it.
    """UPDATE readings SET answers = '[{"text":' || substr(reasons, 2, length(reasons) - 2) || '}]',"""
    " reasons = NULL WHERE answers = '[0]'",
    "UPDATE calls SET source = '{\"model\": ' || json_quote(model) || '}'",
)
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_BESIDES_SAMPLING = ("extra_body", "dtype", "revision")
_SOURCES = {
    "file": "A table of personas",
    "objects": "Personas defined in Python",
    "census": "Census skeletons drawn by weight",
    "nemotron": "NVIDIA's synthetic Nemotron-Personas (CC BY 4.0)",
    "wikidata": "Fictional characters from Wikidata (CC0), with their Wikipedia articles (CC BY-SA 4.0)",
    "none": "No persona: the model's own baseline",
}
_TRAITS_BEGIN = "\nBy nature you are "


def migrate(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    for name, text in db.execute("SELECT name, definition FROM conditions").fetchall():
        old = json.loads(text)
        new = _definition(old)
        db.execute("UPDATE conditions SET definition = ? WHERE name = ?", (json.dumps(new), name))
        if "imported_from" in new:
            db.execute("UPDATE readings SET reader = 0 WHERE condition = ?", (name,))
            continue
        wanted = [(name, instrument["name"], old["repeats"]) for instrument in old["instruments"]]
        db.executemany("INSERT INTO wanted VALUES (?, ?, ?)", wanted)
        _name_the_sources(db, name, old)
    _link_profiles(db)


def _definition(old: Keys) -> Keys:
    new = {key: old[key] for key in ("seed", "repeats", "instruments")}
    if "imported_from" in old:
        return new | {"imported_from": old["imported_from"]}
    # Format 1 did not keep the templates that put attributes into words, so they are kept here.
    recipe = "minimal" if old["personas"].get("write") == "minimal" else "skeleton"
    source = Path(__file__).with_name(f"format_1_{recipe}.j2").read_text(encoding="utf-8")
    return new | {
        "population": _population(old["personas"]),
        "model": _model(old["backend"]),
        "writer": _model(old["writer"]) if "writer" in old else None,
        "asking": old["asking"],
        "template": old["prompt"],
        "profile_template": old.get("writing_prompt", {"name": recipe, "source": source, "includes": {}}),
        "rules": 1,
        "example_prompts": old["example_prompts"],
    }


def _model(backend: Keys) -> Keys:
    return {
        "kind": backend["kind"],
        "name": backend["model"],
        "settings": {key: backend[key] for key in (*_SAMPLING, *_BESIDES_SAMPLING) if key in backend},
        "address": backend.get("api_base"),
        "is_in_process": backend.get("replays", backend["kind"]) == "local",
    }


def _population(personas: Keys) -> Keys:
    source, write = personas["source"], personas.get("write")
    # A run that was made on Windows has its paths with backslashes.
    paths = personas.get("path") or personas.get("tables") or []
    origin = personas.get("dataset") or [Path(path.replace("\\", "/")).name for path in paths] or None

    identity: Keys = {"source": "file" if source == "objects" else source}
    description = _SOURCES[source]
    if source == "census":
        identity |= {"where": personas.get("where"), "path": origin}
    if source == "census" and origin in (None, "adult", ["adult.data"], ["adult.test"]):
        description += " from the US workforce of 1994 (UCI Adult, doi:10.24432/C5XW20)"
    elif origin:
        description += f" ({origin if isinstance(origin, str) else ', '.join(origin)})"
    for key in ("where", "quotas"):
        if personas.get(key):
            description += f"; {key}: {json.dumps(personas[key], ensure_ascii=False)}"
    if source == "wikidata":
        description += f"; ages as of: {personas['as_of']}"

    words, least_words = personas["words"], round(0.6 * personas["words"])
    if write == "enriched":
        words, least_words = 200, 40
    return {
        "source": source,
        "description": description,
        "identity": identity,
        "write": write,
        "traits": personas.get("traits"),
        "words": words,
        "least_words": personas.get("min_words", least_words),
    }


def _name_the_sources(db: sqlite3.Connection, condition: str, old: Keys) -> None:
    for role, purposes in (("backend", ("answer", "score")), ("writer", ("profile", "profile"))):
        if role not in old:
            continue
        source = {key: old[role][key] for key in ("model", *_BESIDES_SAMPLING) if key in old[role]}
        db.execute(
            "UPDATE calls SET source = ? WHERE condition = ? AND model = ?"
            " AND id IN (SELECT call FROM samples WHERE purpose IN (?, ?))",
            (json.dumps(source, sort_keys=True), condition, source["model"], *purposes),
        )


def _link_profiles(db: sqlite3.Connection) -> None:
    """A written profile is the reply that holds its text, which planted traits only followed."""
    written = db.execute("SELECT id, persona, writer, text FROM profiles WHERE writer NOT NULL").fetchall()
    for profile, persona, writer, text in written:
        db.execute(
            "UPDATE profiles SET sample = (SELECT min(s.id) FROM samples s JOIN calls c ON c.id = s.call"
            " WHERE s.persona = ? AND s.purpose = 'profile' AND s.key NOT NULL AND s.finish = 'stop'"
            " AND c.model = ? AND instr(s.text, ?)) WHERE id = ?",
            (persona, writer, text.partition(_TRAITS_BEGIN)[0], profile),
        )
