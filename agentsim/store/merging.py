"""Copying the contents of several runs into a new one."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from agentsim.errors import InputError
from agentsim.store.format import has_additions, in_current_format
from agentsim.store.writer import Writer

# The ids of each source are moved past those that are there already.
_COPIES = (
    "INSERT INTO collections SELECT * FROM source.collections",
    "INSERT INTO profiles SELECT id + :profiles, persona, recipe, writer, text, sample + :samples"
    " FROM source.profiles",
    "INSERT INTO arrivals SELECT condition, persona, attributes, given + :profiles, profile "
    "+ :profiles, problem,"
    " place, is_retired FROM source.members ORDER BY rowid",
    "INSERT INTO calls SELECT id + :calls, condition, time, model, resolved_model, parameters, samples,"
    " input_tokens, output_tokens, reasoning_tokens, cached_tokens, estimated, usd, source FROM source.calls",
    "INSERT INTO samples SELECT id + :samples, persona, key, call + :calls, purpose, repeat, attempt, text,"
    " finish, probabilities, tokens, unused_key FROM source.samples",
    "INSERT INTO unreported SELECT NULL, condition, tokens, usd FROM source.unreported",
    "INSERT INTO readings SELECT condition, persona, instrument, sheet, repeat, attempt, sample + :samples,"
    " reader, items, options, answers, reasons FROM source.readings",
    "INSERT INTO wanted SELECT * FROM source.wanted WHERE true"
    " ON CONFLICT DO UPDATE SET repeats = max(repeats, excluded.repeats)",
    *(
        f"INSERT OR IGNORE INTO {table} SELECT * FROM source.{table}"
        for table in ("batched", "fetched", "embeddings")
    ),
)
_COPIES_OF_ADDITIONS = (
    "INSERT INTO seats SELECT * FROM source.seats WHERE true"
    " ON CONFLICT DO UPDATE SET is_taken = max(is_taken, excluded.is_taken)",
    "INSERT INTO turns SELECT condition, repeat, grouping, round, place, persona, text, problem,"
    " sample + :samples FROM source.turns",
    "INSERT INTO conversations SELECT * FROM source.conversations",
)
_OTHER_GROUPS = (
    "SELECT condition FROM source.seats own JOIN main.seats earlier USING (condition, persona)"
    " WHERE own.grouping != earlier.grouping"
)


def copy_runs(store: Writer, sources: Sequence[Path]) -> None:
    db = store.db
    db.execute("CREATE TEMP TABLE arrivals AS SELECT * FROM members")
    db.execute("CREATE UNIQUE INDEX temp.arrivals_once ON arrivals (condition, persona)")
    for source in sources:
        db.execute("ATTACH ? AS source", (f"{in_current_format(source).resolve().as_uri()}?mode=rw",))
        db.execute("BEGIN")
        ends = {
            name: db.execute(f"SELECT coalesce(max(id), 0) FROM main.{name}").fetchone()[0]
            for name in ("profiles", "calls", "samples")
        }
        additions = _COPIES_OF_ADDITIONS if has_additions(db, "source") else ()
        if additions and (unlike := db.execute(_OTHER_GROUPS).fetchone()):
            raise InputError(
                f"{source} deals the personas of {unlike[0]!r} into other groups than an earlier file does; "
                "all shards must be run with the same personas each time, so run this one again in a new file"
            )
        try:
            for statement in (*_COPIES, *additions):
                db.execute(statement, ends)
        except sqlite3.IntegrityError:
            raise InputError(
                f"{source} has personas that an earlier file has too; name each shard once"
            ) from None
        db.commit()
        db.execute("DETACH source")
    db.execute("INSERT INTO members SELECT * FROM arrivals ORDER BY condition, place, rowid")
