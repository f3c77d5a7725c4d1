"""Bringing a run file up to the current format, one step for each format.

A step knows its two formats and nothing else. It imports no record or setting, since those change.
"""

import sqlite3
from collections.abc import Callable

from agentsim.store.migrations import to_format_2

_STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {2: to_format_2.migrate}
FORMAT_VERSION = max(_STEPS)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """All the steps in one transaction, so that a failure leaves the file as it was."""
    if format_of(db) == FORMAT_VERSION:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for version in range(format_of(db) + 1, FORMAT_VERSION + 1):
            _STEPS[version](db)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
