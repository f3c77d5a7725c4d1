"""Queries on a run file."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import DigitToken, Sample
from agentsim.model.condition import Condition, Interlocutor
from agentsim.model.persona import Persona
from agentsim.model.records import Reading, Shown, Turn
from agentsim.store.definitions import agent_of, condition_of
from agentsim.store.format import add_what_is_lacking, connect, in_current_format


class Member(NamedTuple):
    """A persona in one condition, with the profile that the respondent sees."""

    persona: Persona
    given: str | None
    recipe: str | None
    writer: str | None
    problem: str | None
    position: int


class Spending(NamedTuple):
    """`usd` covers the calls with a known price, and `unpriced` counts the others."""

    calls: int
    input_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cached_tokens: int
    estimated: int
    unpriced: int
    usd: float


class Unreported(NamedTuple):
    """The most that may have been billed beyond the calls' own figures."""

    requests: int = 0
    tokens: int = 0
    usd: float = 0


class CallGroup(NamedTuple):
    model: str | None
    parameters: dict[str, Any]
    calls: int
    first: str
    last: str


@contextmanager
def open_reader(path: Path) -> Iterator["Reader"]:
    """A snapshot: what a writer adds meanwhile stays out of sight."""
    try:
        with closing(connect(in_current_format(path))) as db:
            add_what_is_lacking(db, to_keep=False)
            db.execute("PRAGMA query_only = ON")
            db.execute("BEGIN")
            yield Reader(db)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be read ({error}); restore it from a copy") from error


def open_if_begun(path: Path | None) -> AbstractContextManager["Reader | None"]:
    """For a run that is about to be collected, whose file may be absent or still empty."""
    if path and path.is_file() and path.stat().st_size:
        return open_reader(path)
    return nullcontext()


class Reader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def names(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM conditions ORDER BY rowid")]

    def conditions(self) -> list[Condition]:
        rows = self.db.execute("SELECT name, definition FROM conditions ORDER BY rowid")
        return [condition_of(name, json.loads(definition)) for name, definition in rows]

    def conversations(self) -> dict[str, Interlocutor]:
        rows = self.db.execute("SELECT name, definition FROM conversations ORDER BY rowid")
        return {name: agent_of(json.loads(definition)) for name, definition in rows}

    def wanted(self, condition: str) -> dict[str, int]:
        """The repeats that the study last asked for, by instrument."""
        return dict(
            self.db.execute("SELECT instrument, repeats FROM wanted WHERE condition = ?", (condition,))
        )

    def retired(self, condition: str) -> set[str]:
        """The personas that have replied, and that the study has since dropped."""
        query = "SELECT persona FROM members WHERE condition = ? AND is_retired"
        return {persona for (persona,) in self.db.execute(query, (condition,))}

    def members(self, condition: str, persona: str | None = None) -> Iterator[Member]:
        """The condition's personas in order, or just the one named."""
        rows = self.db.execute(
            "SELECT m.persona, p.text, m.attributes, g.text, p.recipe, p.writer, m.problem, m.rowid"
            " FROM members m LEFT JOIN profiles p ON p.id = m.profile"
            " LEFT JOIN profiles g ON g.id = m.given WHERE m.condition = ?"
            + (" AND m.persona = ?" if persona else " ORDER BY m.rowid"),
            (condition, persona) if persona else (condition,),
        )
        for name, profile, attributes, *rest in rows:
            yield Member(Persona.as_stored(name, profile, json.loads(attributes)), *rest)

    def fetched(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT request, response FROM fetched"))

    def profile_problems(self) -> dict[tuple[str, str], int]:
        """How many personas have no profile, by condition and problem."""
        query = "SELECT condition, problem, count(*) FROM members WHERE problem NOT NULL GROUP BY 1, 2"
        return {(condition, problem): count for condition, problem, count in self.db.execute(query)}

    def attribute_kinds(self) -> dict[str, str]:
        """Each attribute's type: "text" if any is, "integer" if everyone has one, or else "real"."""
        rows = self.db.execute(
            "SELECT key, max(type = 'text'), total(type = 'integer') = (SELECT count(*) FROM members)"
            " FROM members, json_each(attributes) GROUP BY key ORDER BY min(members.rowid * "
            "100000 + json_each.id)"
        )
        kinds = {}
        for name, is_text, is_whole in rows:
            if is_text:
                kinds[name] = "text"
            else:
                kinds[name] = "integer" if is_whole else "real"
        return kinds

    def batch_of(self, key: bytes) -> str | None:
        row = self.db.execute("SELECT batch FROM batched WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def open_batches(self) -> list[str]:
        """Those with a call whose reply has not been collected."""
        query = (
            "SELECT DISTINCT batch FROM batched b WHERE NOT EXISTS"
            " (SELECT 1 FROM samples s WHERE s.persona = b.persona AND s.key = b.key)"
        )
        return [batch for (batch,) in self.db.execute(query)]

    def shard(self) -> str | None:
        """As in "2/8", if the run was last collected as a shard."""
        query = "SELECT json_extract(study, '$.shard') FROM collections ORDER BY rowid DESC LIMIT 1"
        return next((shard for (shard,) in self.db.execute(query)), None)

    def studies(self) -> list[dict[str, Any]]:
        """The study as it was given each time, or the options of an import."""
        return [json.loads(own) for (own,) in self.db.execute("SELECT study FROM collections ORDER BY rowid")]

    def reader_versions(self) -> list[int]:
        query = "SELECT DISTINCT reader FROM readings WHERE reader > 0 ORDER BY 1"
        return [version for (version,) in self.db.execute(query)]

    def versions(self) -> list[dict[str, str]]:
        return [
            json.loads(own) for (own,) in self.db.execute("SELECT versions FROM collections ORDER BY rowid")
        ]

    def call_groups(self, condition: str, of_profiles: bool) -> list[CallGroup]:
        """The calls behind a condition's answers or profiles, grouped by what was sent."""
        used = "SELECT s.call FROM readings r JOIN samples s ON s.id = r.sample WHERE r.condition = ?"
        if of_profiles:
            used = (
                "SELECT s.call FROM members m JOIN profiles p ON p.id = m.profile"
                " JOIN samples s ON s.id = p.sample WHERE m.condition = ?"
            )
        rows = self.db.execute(
            "SELECT resolved_model, json_replace(parameters, '$.seed', 'one for each call'), count(*),"
            " strftime('%Y-%m-%d %H:%M', min(time), 'unixepoch'), strftime('%Y-%m-%d %H:%M', "
            "max(time), 'unixepoch')"
            f" FROM calls WHERE id IN ({used}) AND (parameters != '{{}}' OR input_tokens) GROUP BY 1, 2",
            (condition,),
        )
        return [CallGroup(model, json.loads(parameters), *rest) for model, parameters, *rest in rows]

    def readings(self, condition: str, persona: str, instrument: str) -> list[Reading]:
        rows = self.db.execute(
            "SELECT sheet, repeat, attempt, sample, items, options, answers, reasons FROM readings"
            " WHERE condition = ? AND persona = ? AND instrument = ?",
            (condition, persona, instrument),
        )
        return [
            Reading(
                condition,
                persona,
                instrument,
                sheet,
                repeat,
                attempt,
                sample,
                shown_of(items, options),
                answers_in(answers),
                reasons and json.loads(reasons),
            )
            for sheet, repeat, attempt, sample, items, options, answers, reasons in rows
        ]

    def reading_rows(self, condition: str, instrument: str, first: int, last: int) -> list[Any]:
        """Readings of the members between two positions, still as JSON text, for bulk parsing."""
        return self.db.execute(
            "SELECT m.rowid, r.repeat, r.attempt, coalesce(r.sample, 0), r.items, r.options, "
            "r.answers, r.reasons"
            " FROM members m CROSS JOIN readings r ON (r.condition, r.persona) = (m.condition, m.persona)"
            " WHERE m.condition = ? AND r.instrument = ? AND m.rowid BETWEEN ? AND ?",
            (condition, instrument, first, last),
        ).fetchall()

    def scored_rows(self, condition: str, instrument: str, first: int, last: int) -> Iterator[Any]:
        """The position, sheet and probabilities of each sample that has any, in that same range.

        After a discussion each repeat has its own, and each item's mean over the repeats is given.
        """
        has_talked = bool(self.db.execute("SELECT 1 FROM seats WHERE condition = ?", (condition,)).fetchone())
        rows = self.db.execute(
            "SELECT m.rowid, r.repeat, r.items, r.options, s.probabilities"
            " FROM members m CROSS JOIN readings r ON (r.condition, r.persona) = (m.condition, m.persona)"
            " JOIN samples s ON s.id = r.sample WHERE m.condition = ? AND r.instrument = ?"
            " AND m.rowid BETWEEN ? AND ? AND (r.repeat = 1 OR ?) AND s.probabilities IS NOT NULL",
            (condition, instrument, first, last, has_talked),
        )
        scored = (
            (position, repeat, shown_of(items, options), json.loads(probabilities))
            for position, repeat, items, options, probabilities in rows
        )
        if has_talked:
            return _means_over_repeats(scored)
        return ((position, shown, chances) for position, _, shown, chances in scored)

    def repeats_read(self, condition: str) -> dict[str, int]:
        """The highest repeat with a reading, by instrument."""
        query = "SELECT instrument, max(repeat) FROM readings WHERE condition = ? GROUP BY 1"
        return dict(self.db.execute(query, (condition,)))

    def has_readings(self, condition: str) -> bool:
        """Whether any reply has been read for it, as answers or as a turn."""
        query = "SELECT 1 FROM readings WHERE condition = ? UNION ALL SELECT 1 FROM turns WHERE condition = ?"
        return self.db.execute(f"{query} LIMIT 1", (condition, condition)).fetchone() is not None

    def has_spoken(self, condition: str) -> bool:
        """Whether any of its turns is more than silence."""
        query = "SELECT 1 FROM turns WHERE condition = ? AND text NOT NULL LIMIT 1"
        return self.db.execute(query, (condition,)).fetchone() is not None

    def seats(self, condition: str) -> dict[str, int]:
        """The group that each persona was dealt into."""
        query = "SELECT persona, grouping FROM seats WHERE condition = ? ORDER BY 2, 1"
        return dict(self.db.execute(query, (condition,)))

    def speakers(self, condition: str, group: int) -> list[str]:
        """Nobody, until the group has begun to talk."""
        query = (
            "SELECT persona FROM seats INDEXED BY seats_by_group"
            " WHERE condition = ? AND grouping = ? AND is_taken"
        )
        return [persona for (persona,) in self.db.execute(query, (condition, group))]

    def turns(self, condition: str, group: int | None = None) -> Iterator[Turn]:
        """By group and repeat, in the order of speaking."""
        rows = self.db.execute(
            f"SELECT * FROM turns WHERE condition = :condition {'AND grouping = :group' if group else ''}"
            " ORDER BY grouping, repeat, place",
            {"condition": condition, "group": group},
        )
        return map(Turn._make, rows)

    def turn_counts(self, condition: str) -> tuple[int, dict[tuple[bool, str | None], int]]:
        """How many groups have begun, and the model's turns by whether they are silent, and by problem."""
        own = "FROM turns WHERE condition = ? AND sample NOT NULL"
        (groups,) = self.db.execute(f"SELECT count(DISTINCT grouping) {own}", (condition,)).fetchone()
        rows = self.db.execute(f"SELECT text IS NULL, problem, count(*) {own} GROUP BY 1, 2", (condition,))
        return groups, {(bool(is_silent), problem): count for is_silent, problem, count in rows}

    def turn_rows(self) -> sqlite3.Cursor:
        """Conditions in their order, and then conversations."""
        return self.db.execute(
            'SELECT condition, repeat, grouping AS "group", round, persona, text, problem, sample FROM turns'
            " ORDER BY (SELECT rowid FROM conditions WHERE name = condition) NULLS LAST,"
            " condition, repeat, grouping, place"
        )

    def has_answers(self, condition: str) -> bool:
        """Whether any of its readings holds a value. A bare string is the reason for a missing one."""
        query = "SELECT 1 FROM readings, json_each(answers) WHERE condition = ? AND type != 'text' LIMIT 1"
        return self.db.execute(query, (condition,)).fetchone() is not None

    def has_anything_of_use(self) -> bool:
        """Whether the run has an answer, or a profile or a turn that a model wrote."""
        written = self.db.execute(
            "SELECT 1 FROM profiles WHERE writer NOT NULL"
            " UNION ALL SELECT 1 FROM turns WHERE text NOT NULL AND sample NOT NULL LIMIT 1"
        ).fetchone()
        return written is not None or any(map(self.has_answers, self.names()))

    def share_samples(self, condition: str, other: str) -> bool:
        read = "SELECT condition, sample FROM readings UNION ALL SELECT condition, sample FROM turns"
        used = f"SELECT sample FROM ({read}) WHERE condition = ? AND sample NOT NULL"
        return self.db.execute(f"{used} INTERSECT {used}", (condition, other)).fetchone() is not None

    def has_replied(self, condition: str, persona: str) -> bool:
        """Whether the persona has a reading that is more than a failed request, beside any answers.

        One whose group has begun to talk counts too, since the others' turns depend on its own.
        """
        seated = "SELECT 1 FROM seats WHERE condition = ? AND persona = ? AND is_taken"
        if self.db.execute(seated, (condition, persona)).fetchone():
            return True
        query = (
            "SELECT 1 FROM readings r JOIN samples s ON s.id = r.sample WHERE r.condition = ?"
            " AND r.persona = ? AND s.finish NOT IN ('too_long', 'filtered') LIMIT 1"
        )
        has_reading = self.db.execute(query, (condition, persona)).fetchone() is not None
        return has_reading and self.has_answers(condition)

    def samples(self, persona: str) -> dict[bytes, tuple[int, Sample]]:
        """The persona's samples with their ids, by key."""
        rows = self.db.execute(
            "SELECT key, id, text, finish, probabilities, tokens FROM samples WHERE persona = ?", (persona,)
        )
        return {key: (number, _sample(*rest)) for key, number, *rest in rows if key}

    def origin(self, sample: int) -> tuple[str | None, dict[str, Any]]:
        """The resolved model and the parameters of the call that gave a sample."""
        model, parameters = self.db.execute(
            "SELECT resolved_model, parameters FROM calls JOIN samples s ON s.call = calls.id WHERE s.id = ?",
            (sample,),
        ).fetchone()
        return model, json.loads(parameters)

    def spending(self, condition: str | None = None) -> Spending:
        row = self.db.execute(
            "SELECT count(*), total(input_tokens), total(output_tokens), total(reasoning_tokens),"
            " total(cached_tokens), total(estimated), total(usd IS NULL), total(usd) FROM calls"
            " WHERE :condition IS NULL OR condition = :condition",
            {"condition": condition},
        ).fetchone()
        return Spending._make([*map(int, row[:-1]), row[-1]])

    def unreported(self, condition: str | None = None) -> Unreported:
        requests, tokens, usd = self.db.execute(
            "SELECT count(*), total(tokens), total(usd) FROM unreported"
            " WHERE :condition IS NULL OR condition = :condition",
            {"condition": condition},
        ).fetchone()
        return Unreported(requests, int(tokens), usd)

    def longest_reply(self, model: str, purpose: str) -> int | None:
        """The most output tokens that a call to `model` has taken for each of its samples."""
        (tokens,) = self.db.execute(
            "SELECT max(output_tokens / samples) FROM calls WHERE model = ? AND output_tokens > 0"
            " AND id IN (SELECT call FROM samples WHERE purpose = ?)",
            (model, purpose),
        ).fetchone()
        return int(tokens) if tokens else None

    def resolved_models(self) -> dict[tuple[str, str], str]:
        """What the provider first reported, by condition and by the source that was asked."""
        rows = self.db.execute(
            "SELECT condition, source, resolved_model, min(id) FROM calls"
            " WHERE resolved_model NOT NULL AND source NOT NULL GROUP BY condition, source ORDER BY 4"
        )
        return {(condition, source): resolved for condition, source, resolved, _ in rows}

    def reply_rows(self) -> sqlite3.Cursor:
        """Every sample, with what is known of its call."""
        return self.db.execute(
            "SELECT s.id AS sample, persona, purpose, repeat, attempt, text, finish,"
            " resolved_model AS model, parameters, datetime(time, 'unixepoch') AS time"
            " FROM samples s JOIN calls ON calls.id = s.call ORDER BY s.id"
        )

    def sheet_rows(self) -> sqlite3.Cursor:
        """What each request showed."""
        return self.db.execute(
            "SELECT condition, persona, instrument, repeat, sheet + 1 AS sheet, attempt,"
            " sample, items, options FROM readings WHERE sample NOT NULL"
        )

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self.db.backup(copy)


def _means_over_repeats(scored: Iterator[tuple[int, int, Shown, list[list[float]]]]) -> Iterator[Any]:
    """A repeat's last attempt counts. Each repeat weighs the same, however much fell on valid options."""
    latest: dict[tuple[int, Shown], dict[int, list[float]]] = {}
    for position, repeat, shown, chances in scored:
        for place, row in enumerate(chances):
            if sum(row):
                latest.setdefault((position, shown.alone(place)), {})[repeat] = row
    for (position, shown), by_repeat in latest.items():
        rows = list(by_repeat.values())
        mass = fmean(map(sum, rows))
        shares = ([chance / sum(row) for chance in row] for row in rows)
        yield position, shown, [[mass * fmean(option) for option in zip(*shares, strict=True)]]


@lru_cache(maxsize=1024)
def shown_of(items: str, options: str | None) -> Shown:
    return Shown(tuple(json.loads(items)), tuple(map(tuple, json.loads(options or "[]"))))


def answers_in(text: str) -> list[Answer]:
    stored = json.loads(text)
    return [_answer(one) for one in stored] if '"' in text or "[" in text[1:] else list(stored)


def _answer(stored: Any) -> Answer:
    if isinstance(stored, str):
        return Missing(stored)
    if isinstance(stored, dict):
        return str(stored["text"])
    return tuple(stored) if isinstance(stored, list) else stored


def _sample(text: str, finish: str, probabilities: str | None, tokens: str | None) -> Sample:
    digits = [DigitToken(*token) for token in json.loads(tokens)] if tokens else None
    return Sample(text, finish, json.loads(probabilities) if probabilities else None, digits)
