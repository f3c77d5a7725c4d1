"""The one writer of a run file."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from agentsim.errors import InputError, RunStopped
from agentsim.model.answers import READER_VERSION
from agentsim.model.calls import Call, Reply
from agentsim.model.persona import Persona
from agentsim.model.records import Reading, Shown, Written
from agentsim.store.format import connect
from agentsim.store.reader import Reader

_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=str).encode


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

    def _write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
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

    def define(self, condition: str, definition: Mapping[str, Any]) -> None:
        self._write(
            "INSERT INTO conditions VALUES (?1, ?2) ON CONFLICT DO UPDATE SET definition = ?2",
            [(condition, _json(definition))],
        )

    def drop_condition(self, condition: str) -> None:
        """Forget what was planned and read. Samples and their cost always stay."""
        self._write("DELETE FROM conditions WHERE name = ?", [(condition,)])
        for table in ("members", "readings"):
            self._write(f"DELETE FROM {table} WHERE condition = ?", [(condition,)])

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
        self._add_profiles((p.id, recipe, None, p.profile) for p in personas if p.profile)
        place = (places or {}).get
        self._write(
            "INSERT INTO members SELECT ?1, ?2, ?3, id, CASE WHEN ?6 THEN id END, NULL, ?7 FROM"
            " (SELECT min(id) AS id FROM profiles WHERE (persona, recipe, text) = (?2, ?4, ?5))",
            (
                (condition, p.id, _json(p.attributes), recipe, p.profile, is_final, place(p.id))
                for p in personas
            ),
        )

    def open_batch(self, batch: str, calls: Sequence[Call]) -> None:
        self._write("REPLACE INTO batched VALUES (?, ?, ?)", [(c.keys[0], c.persona, batch) for c in calls])
        self.commit()

    def forget_batched(self, keys: Sequence[bytes]) -> None:
        self._write("DELETE FROM batched WHERE key = ?", [(key,) for key in keys])
        self.commit()

    def forget_batch(self, batch: str) -> None:
        self._write("DELETE FROM batched WHERE batch = ?", [(batch,)])
        self.commit()

    def _add_profiles(self, rows: Iterable[Sequence[Any]]) -> None:
        self._write(
            "INSERT INTO profiles (persona, recipe, writer, text) SELECT ?1, ?2, ?3, ?4 WHERE NOT"
            " EXISTS (SELECT 1 FROM profiles WHERE (persona, recipe, text) = (?1, ?2, ?4))",
            rows,
        )

    def add_reply(
        self,
        condition: str,
        persona: str,
        purpose: str,
        model: str,
        reply: Reply,
        places: Sequence[tuple[bytes | None, int, int]],
    ) -> range:
        """Store a call and its samples, each under its key, repeat and attempt. Gives their ids."""
        call = (condition, time.time(), model, reply.model, _json(reply.parameters), len(reply.samples))
        self._write(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*call, *reply.usage, reply.usd)],
        )
        call_id = self._last_id()
        rows = [
            (
                persona,
                key,
                call_id,
                purpose,
                repeat,
                attempt,
                text,
                finish,
                chances and _json(chances),
                _json(tokens) if tokens else None,
            )
            for (key, repeat, attempt), (text, finish, chances, tokens) in zip(
                places, reply.samples, strict=False
            )
        ]
        self._write("INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        last = self._last_id()
        return range(last - len(rows) + 1, last + 1)

    def add_records(self, records: Sequence[Reading | Written]) -> None:
        readings = [
            (*r[:7], READER_VERSION, *_shown_json(r.shown), _json(r.answers), r.texts and _json(r.texts))
            for r in records
            if isinstance(r, Reading)
        ]
        if readings:
            self._write("REPLACE INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", readings)
        for record in records:
            if isinstance(record, Reading):
                if record.probabilities:
                    chances = _json(record.probabilities), record.sample
                    self._write("UPDATE samples SET probabilities = ? WHERE id = ?", [chances])
            else:
                condition, persona, recipe, writer, text, problem = record
                self._add_profiles([(persona, recipe, writer, text)] if text else [])
                self._write(
                    "UPDATE members SET problem = ?5, profile = (SELECT min(id) FROM profiles WHERE"
                    " (persona, recipe, text) = (?2, ?3, ?4)) WHERE (condition, persona) = (?1, ?2)",
                    [(condition, persona, recipe, text, problem)],
                )


@lru_cache(maxsize=1024)
def _shown_json(shown: Shown) -> tuple[str, str | None]:
    return _json(shown.items), _json(shown.options) if shown.options else None
