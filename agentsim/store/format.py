"""Opening a run file, and telling it from any other file."""

import sqlite3
import weakref
from contextlib import ExitStack, closing
from functools import lru_cache
from pathlib import Path
from tempfile import gettempdir

from agentsim.errors import InputError
from agentsim.store.migrations import FORMAT_VERSION, format_of, migrate
from agentsim.util.drafts import draft_folder

_APPLICATION_ID = int.from_bytes(b"agsm")


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """A connection to a run of this or an earlier format. With `create`, a new or empty file becomes one."""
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


def has_additions(db: sqlite3.Connection, schema: str = "main") -> bool:
    query = f"SELECT 1 FROM {schema}.sqlite_master WHERE name = 'turns'"
    return db.execute(query).fetchone() is not None


def add_what_is_lacking(db: sqlite3.Connection, to_keep: bool) -> None:
    """The tables of `additions.sql`: in the file itself, or else only for as long as it is open."""
    if not has_additions(db):
        script = Path(__file__).with_name("additions.sql").read_text()
        if not to_keep:
            script = "PRAGMA temp_store = MEMORY;" + script.replace("CREATE TABLE", "CREATE TEMP TABLE")
        db.executescript(script)


def in_current_format(path: Path) -> Path:
    """The file itself or, for an earlier format, a migrated copy. Reading a run never rewrites it."""
    with closing(connect(path)) as db:
        if format_of(db) == FORMAT_VERSION:
            return path
    path = path.resolve()
    states = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return _migrated_copy(path, tuple((state.st_mtime_ns, state.st_size) for state in states)).path


class Scratch:
    """A file in a folder of its own, which goes when this object does.

    If the process is killed first, the next one to make such a file clears the folder away.
    """

    def __init__(self) -> None:
        folder = ExitStack()
        self.path = folder.enter_context(draft_folder(Path(gettempdir()))) / "run.db"
        weakref.finalize(self, folder.close)


@lru_cache(maxsize=16)
def _migrated_copy(path: Path, state: object) -> Scratch:
    """Kept for as long as the file's `state` stays, since each method of a `Run` opens it anew."""
    scratch = Scratch()
    with closing(connect(path)) as old, closing(sqlite3.connect(scratch.path)) as copy:
        old.backup(copy)
        copy.executescript("PRAGMA trusted_schema = OFF; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        migrate(copy)
    return scratch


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
    if (version := format_of(db)) > FORMAT_VERSION:
        raise InputError(
            f"{path} has run format {version}, and this agentsim reads up to {FORMAT_VERSION}; "
            "upgrade agentsim"
        )
