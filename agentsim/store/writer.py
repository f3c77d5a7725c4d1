"""The one writer of a run file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_json

from agentsim.errors import InputError, RunStopped
from agentsim.model.answers import READER_VERSION, Answer, Missing
from agentsim.model.calls import Call, Reply
from agentsim.model.condition import Condition, Interlocutor, Model
from agentsim.model.persona import Persona
from agentsim.model.records import Gathering, Reading, Record, Shown, Turn, WrittenProfile
from agentsim.store.definitions import definition_of, definition_of_agent
from agentsim.store.format import add_what_is_lacking, connect
from agentsim.store.migrations import migrate
from agentsim.store.reader import Reader

_PROFILE = (
    "SELECT min(id) AS id FROM profiles"
    " WHERE (persona, recipe, text) = (:persona, :recipe, :text) AND sample IS :sample"
)
_ADD_PROFILE = (
    "INSERT INTO profiles SELECT NULL, :persona, :recipe, :writer, :text, :sample"
    f" FROM ({_PROFILE}) WHERE id IS NULL"
)
_ADD_READING = "REPLACE INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


@contextmanager
def open_writer(path: Path) -> Iterator["Writer"]:
    """Lock the run, creating it if need be. What is not committed at the end is rolled back."""
    with ExitStack() as stack:
        stack.enter_context(locked(path))
        try:
            db = stack.enter_context(closing(connect(path, create=True)))
            stack.callback(_leave_one_file, db)
            # With a write-ahead log, readers never block the writer and a commit survives kill -9.
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA wal_autocheckpoint = 8000")  # each checkpoint waits for the disk
            migrate(db)
            add_what_is_lacking(db, to_keep=True)
            yield Writer(db)
        except sqlite3.Error as error:
            raise RunStopped(
                f"{path} cannot be written ({error}); free some disk space, check its permissions "
                "or close what is reading it, then run again to resume"
            ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The operating system drops this lock if the process dies, so it is never stale."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file for the run")
    lock = FileLock(f"{path.resolve()}.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {path}; wait for it, or name another file") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); name another file") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _leave_one_file(db: sqlite3.Connection) -> None:
    # While a reader is open this fails, and the last one to close folds the log in instead.
    with suppress(sqlite3.Error):
        db.rollback()
        db.execute("PRAGMA journal_mode = DELETE")


class Writer(Reader):
    """Writes join one open transaction until `commit`."""

    _failure: sqlite3.Error | None = None

    def _write(self, statement: str, rows: Iterable[Any]) -> None:
        # A failure may have rolled back samples, so nothing that refers to them may follow.
        if self._failure:
            raise self._failure
        try:
            if not self.db.in_transaction:
                self.db.execute("BEGIN IMMEDIATE")
            self.db.executemany(statement, rows)
        except sqlite3.Error as error:
            self._failure = error
            raise

    def commit(self) -> None:
        if self._failure:
            raise self._failure
        try:
            self.db.commit()
        except sqlite3.Error as error:
            self._failure = error
            raise

    def _last_id(self) -> int:
        return int(self.db.execute("SELECT last_insert_rowid()").fetchone()[0])

    def add_collection(self, versions: Mapping[str, str], study: Mapping[str, Any]) -> None:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self._write("INSERT INTO collections VALUES (?, ?, ?)", [(started, _json(versions), _json(study))])

    def add_fetched(self, responses: Mapping[str, str]) -> None:
        self._write("INSERT OR IGNORE INTO fetched VALUES (?, ?)", responses.items())

    def define(self, condition: Condition) -> None:
        self._write(
            "INSERT INTO conditions VALUES (?, ?) ON CONFLICT DO UPDATE SET definition = excluded.definition",
            [(condition.name, _json(definition_of(condition)))],
        )

    def define_conversation(self, name: str, agent: Interlocutor) -> None:
        self._write(
            "INSERT INTO conversations VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET definition = excluded.definition",
            [(name, _json(definition_of_agent(agent)))],
        )

    def want(self, condition: str, repeats: Mapping[str, int]) -> None:
        """Record what the study now asks for: the repeats of each instrument."""
        self._write("DELETE FROM wanted WHERE condition = ?", [(condition,)])
        self._write("INSERT INTO wanted VALUES (?, ?, ?)", [(condition, *own) for own in repeats.items()])

    def retire(self, condition: str, personas: Sequence[str]) -> None:
        """Record that the study has dropped these personas, and no others."""
        self._write("UPDATE members SET is_retired = 0 WHERE condition = ? AND is_retired", [(condition,)])
        self._write(
            "UPDATE members SET is_retired = 1 WHERE condition = ? AND persona = ?",
            [(condition, persona) for persona in personas],
        )

    def drop_condition(self, condition: str) -> None:
        """Forget what was planned and read. Samples and their cost always stay."""
        self._write("DELETE FROM conditions WHERE name = ?", [(condition,)])
        self.forget(condition, "members", "readings", "wanted", "seats", "turns")

    def forget(self, condition: str, *tables: str) -> None:
        for table in tables:
            self._write(f"DELETE FROM {table} WHERE condition = ?", [(condition,)])

    def add_seats(self, condition: str, seats: Mapping[str, int]) -> None:
        rows = [(condition, *seat) for seat in seats.items()]
        self._write("INSERT OR IGNORE INTO seats VALUES (?, ?, ?, 0)", rows)

    def drop_members(self, condition: str, personas: Sequence[str]) -> None:
        for table in ("members", "readings"):
            statement = f"DELETE FROM {table} WHERE condition = ? AND persona = ?"
            self._write(statement, [(condition, persona) for persona in personas])

    def add_members(
        self,
        condition: str,
        personas: Sequence[Persona],
        recipe: str,
        is_final: bool = True,
        places: Mapping[str, int] | None = None,
    ) -> None:
        """Enrol personas. Unless their profiles are final, they are what a writer starts from."""
        rows = [
            {
                "condition": condition,
                "persona": persona.id,
                "attributes": _json(persona.attributes),
                "recipe": recipe,
                "writer": None,
                "text": persona.profile,
                "sample": None,
                "is_final": is_final,
                "place": (places or {}).get(persona.id),
            }
            for persona in personas
        ]
        self._write(_ADD_PROFILE, (row for row in rows if row["text"]))
        self._write(
            "INSERT INTO members SELECT :condition, :persona, :attributes, id,"
            f" CASE WHEN :is_final THEN id END, NULL, :place, 0 FROM ({_PROFILE})",
            rows,
        )

    def set_attributes(self, condition: str, personas: Sequence[Persona]) -> None:
        rows = [(_json(persona.attributes), condition, persona.id) for persona in personas]
        self._write("UPDATE members SET attributes = ? WHERE condition = ? AND persona = ?", rows)

    def open_batch(self, batch: str, calls: Sequence[Call]) -> None:
        self._write("REPLACE INTO batched VALUES (?, ?, ?)", [(c.keys[0], c.persona, batch) for c in calls])
        self.commit()

    def forget_batched(self, keys: Sequence[bytes]) -> None:
        self._write("DELETE FROM batched WHERE key = ?", [(key,) for key in keys])
        self.commit()

    def forget_batch(self, batch: str) -> None:
        self._write("DELETE FROM batched WHERE batch = ?", [(batch,)])
        self.commit()

    def add_reply(
        self,
        condition: str,
        persona: str,
        purpose: str,
        model: Model,
        reply: Reply,
        places: Sequence[tuple[bytes | None, int, int]],
        is_used: bool = True,
    ) -> range:
        """Store a call and its samples, each under its key, repeat and attempt. Gives their ids."""
        call = (condition, time.time(), model.name, reply.model, _json(reply.parameters), len(reply.samples))
        self._write(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*call, *reply.usage, reply.usd, model.source if is_used else None)],
        )
        call_id = self._last_id()
        rows = [
            (
                persona,
                key if is_used else None,
                call_id,
                purpose,
                repeat,
                attempt,
                text,
                finish,
                chances and _json(chances),
                _json(tokens) if tokens else None,
                None if is_used else key,
            )
            for (key, repeat, attempt), (text, finish, chances, tokens) in zip(
                places, reply.samples, strict=False
            )
        ]
        self._write("INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        last = self._last_id()
        return range(last - len(rows) + 1, last + 1)

    def take_up(self, condition: str, model: Model) -> None:
        """Give their keys to the replies that were set aside for a name that `model` has now declared."""
        calls = (
            "SELECT id FROM calls WHERE source IS NULL AND condition = :condition AND model = :model"
            " AND resolved_model IN (SELECT value FROM json_each(:names))"
        )
        keys = [{"condition": condition, "model": model.name, "names": _json(model.reported_as)}]
        self._write(
            "UPDATE samples SET key = unused_key, unused_key = NULL"
            " WHERE id IN (SELECT min(id) FROM samples s"
            f" WHERE unused_key NOT NULL AND call IN ({calls}) AND NOT EXISTS"
            " (SELECT 1 FROM samples WHERE persona = s.persona AND key = s.unused_key) GROUP BY unused_key)",
            keys,
        )

    def disown(self, model: Model) -> None:
        """Forget which model the provider reported for these calls."""
        self._write("UPDATE calls SET source = NULL WHERE source = ?", [(model.source,)])

    def add_unreported(self, condition: str, tokens: int, usd: float) -> int:
        self._write("INSERT INTO unreported VALUES (NULL, ?, ?, ?)", [(condition, tokens, usd)])
        return self._last_id()

    def drop_unreported(self, row: int) -> None:
        self._write("DELETE FROM unreported WHERE id = ?", [(row,)])

    def add_records(self, records: Sequence[Record]) -> None:
        readings = []
        for record in records:
            if not isinstance(record, Reading):
                self._add_other(record)
                continue
            readings.append(_reading_row(record, READER_VERSION))
            if record.probabilities:
                chances = _json(record.probabilities), record.sample
                self._write("UPDATE samples SET probabilities = ? WHERE id = ?", [chances])
        if readings:
            self._write(_ADD_READING, readings)

    def add_imported(self, readings: Iterable[Reading]) -> None:
        self._write(_ADD_READING, (_reading_row(reading, 0) for reading in readings))

    def _add_other(self, record: WrittenProfile | Turn | Gathering) -> None:
        if isinstance(record, WrittenProfile):
            self._add_written(record)
        elif isinstance(record, Turn):
            self._write("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [record])
        else:
            seats = [(record.condition, persona) for persona in record.speakers]
            self._write("UPDATE seats SET is_taken = 1 WHERE condition = ? AND persona = ?", seats)
            # One who had no group before is now to be asked.
            self._write(
                "DELETE FROM readings WHERE condition = ? AND persona = ? AND sample IS NULL"
                f" AND json_extract(answers, '$[0]') = '{Missing.NO_GROUP}'",
                seats,
            )

    def _add_written(self, profile: WrittenProfile) -> None:
        if profile.text:
            self._write(_ADD_PROFILE, [profile._asdict()])
        self._write(
            f"UPDATE members SET problem = :problem, profile = ({_PROFILE})"
            " WHERE (condition, persona) = (:condition, :persona)",
            [profile._asdict()],
        )


def _json(value: object) -> str:
    return to_json(value, fallback=str).decode()


def _reading_row(reading: Reading, reader: int) -> tuple[Any, ...]:
    reasons = _json(reading.reasons) if reading.reasons else None
    return *reading[:7], reader, *_shown_json(reading.shown), _answers_json(reading.answers), reasons


def _answers_json(answers: Sequence[Answer]) -> str:
    """A bare string is the reason for a missing answer, so words are wrapped."""
    if str in map(type, answers):
        return _json([{"text": answer} if type(answer) is str else answer for answer in answers])
    return _json(answers)


@lru_cache(maxsize=1024)
def _shown_json(shown: Shown) -> tuple[str, str | None]:
    return _json(shown.items), _json(shown.options) if shown.options else None
