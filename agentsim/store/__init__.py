"""The run file: one SQLite database, described in `schema.sql`."""
