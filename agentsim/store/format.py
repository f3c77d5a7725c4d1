"""Opening a run file, and telling it from any other file."""

import sqlite3
from pathlib import Path

from agentsim.errors import InputError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"agsm")


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """A connection to a run of a known format. With `create`, a new or empty file becomes one."""
    if not create and not path.is_file():
        raise InputError(f"there is no run file {path}; check the path")
    try:
        # Mode rw falls back to read-only by itself, and can recover the journal of a killed run.
        address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    except sqlite3.Error:
        raise InputError(f"{path} cannot be opened; check the path and its permissions") from None
    try:
        db.execute("PRAGMA trusted_schema = OFF")
        _check(db, path, create)
    except BaseException:
        db.close()
        raise
    return db


def _check(db: sqlite3.Connection, path: Path, create: bool) -> None:
    foreign = InputError(f"{path} is not an agentsim run, or is damaged; name another file")
    try:
        (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} cannot be read ({error}); copy it to a folder of yours") from None
    except sqlite3.DatabaseError:
        raise foreign from None
    if create and not tables:
        schema = Path(__file__).with_name("schema.sql").read_text()
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        db.executescript(f"BEGIN; {schema} {marks} COMMIT;")
    if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise foreign
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has run format {version}, and this agentsim reads up to {FORMAT_VERSION}; "
            "upgrade agentsim"
        )
