-- Tables that a file of format 2 may lack. A writer adds them, and a reader takes them to be empty.

-- The groups of a discussion as they were dealt. A shard holds those of all shards.
CREATE TABLE IF NOT EXISTS seats (
    condition TEXT NOT NULL,
    persona TEXT NOT NULL,
    grouping INTEGER NOT NULL,  -- the group's number, from 1
    is_taken INTEGER NOT NULL DEFAULT 0,  -- 1 for those who were there when the group began to talk
    PRIMARY KEY (condition, persona)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS seats_by_group ON seats (condition, grouping);

-- Derived from samples, and never read again: these are the words that the others heard.
CREATE TABLE IF NOT EXISTS turns (
    condition TEXT NOT NULL,  -- or the name of an agent's conversation
    repeat INTEGER NOT NULL,
    grouping INTEGER NOT NULL,
    round INTEGER NOT NULL,
    place INTEGER NOT NULL,  -- in the talk, from 0
    persona TEXT,            -- NULL for the user's side of a conversation
    text TEXT,               -- NULL for silence
    problem TEXT,            -- the reason for the silence, or cut_off
    sample INTEGER REFERENCES samples,
    PRIMARY KEY (condition, grouping, repeat, place)
);

-- An agent's conversations with its user, whose words are in `turns`.
CREATE TABLE IF NOT EXISTS conversations (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL  -- JSON: the persona, model, seed and template
);
