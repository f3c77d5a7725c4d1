-- Format 2 of the run file. Columns marked JSON hold JSON text.

-- Each time that the study was run or resumed.
CREATE TABLE collections (
    started TEXT NOT NULL,
    versions TEXT NOT NULL,  -- JSON
    study TEXT NOT NULL      -- JSON: the study as it was given
);

CREATE TABLE conditions (
    name TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL  -- JSON, as in definitions.py: instruments, and how they were asked or imported
);

-- What the study asked for when it was last run. Answers that it no longer asks for stay in the file.
CREATE TABLE wanted (
    condition TEXT NOT NULL,
    instrument TEXT NOT NULL,
    repeats INTEGER NOT NULL,
    PRIMARY KEY (condition, instrument)
);

CREATE TABLE profiles (
    id INTEGER PRIMARY KEY,
    persona TEXT NOT NULL,
    recipe TEXT NOT NULL,
    writer TEXT,
    text TEXT NOT NULL,
    sample INTEGER REFERENCES samples  -- the reply that it came from, if a model wrote it
);
CREATE INDEX profiles_by_persona ON profiles (persona);

-- The personas of each condition, in the order of their rowids.
CREATE TABLE members (
    condition TEXT NOT NULL,
    persona TEXT NOT NULL,
    attributes TEXT NOT NULL,             -- JSON
    given INTEGER REFERENCES profiles,    -- the profile that the persona came with
    profile INTEGER REFERENCES profiles,  -- the one that the respondent sees
    problem TEXT,                         -- why no profile could be written
    place INTEGER,                        -- in a shard, its place in the whole population
    is_retired INTEGER NOT NULL DEFAULT 0,  -- 1 if it has replied, and the study has since dropped it
    UNIQUE (condition, persona)
);
CREATE INDEX members_in_order ON members (condition);

CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,  -- the first one that needed it
    time REAL NOT NULL,       -- seconds since 1970, UTC
    model TEXT NOT NULL,
    resolved_model TEXT,
    parameters TEXT NOT NULL,  -- JSON: as sent
    samples INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    reasoning_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    estimated INTEGER NOT NULL,  -- 1 where the server reported no usage
    usd REAL,                    -- NULL where the price is unknown
    source TEXT                  -- JSON: the model and its server, without the sampling; NULL for an unused reply
);

-- The most that a provider may have billed without saying so, where the run has a budget. A row is written
-- before a request is sent, and stays if the reply is lost or reports no usage.
CREATE TABLE unreported (
    id INTEGER PRIMARY KEY,
    condition TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL  -- 0 where the price is unknown
);

-- Append-only. A reply from another model than the run's is kept, without a key.
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    persona TEXT NOT NULL,
    key BLOB,
    call INTEGER NOT NULL REFERENCES calls,
    purpose TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    text TEXT NOT NULL,  -- for a model in this process that was scored, a digest of the prompts
    finish TEXT NOT NULL,
    probabilities TEXT,  -- JSON: a row for each item, in the order shown; derived, unless the model was local
    tokens TEXT,         -- JSON: for each digit in the text, its place and the log probabilities of digits there
    unused_key BLOB      -- the key that it gets if its model is declared to be the run's
);
CREATE INDEX samples_by_persona ON samples (persona);

-- Derived from samples. An item's answer is that of the first attempt that gave one.
CREATE TABLE readings (
    condition TEXT NOT NULL,
    persona TEXT NOT NULL,
    instrument TEXT NOT NULL,
    sheet INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    sample INTEGER REFERENCES samples,
    reader INTEGER NOT NULL,  -- its version, or 0 for imported answers
    items TEXT NOT NULL,    -- JSON: places in the instrument, from 0, in the order shown
    options TEXT,           -- JSON: orders of options, for the sheet or for each item
    answers TEXT NOT NULL,  -- JSON: for each item a number, a list, {"text": ...}, or why it is missing
    reasons TEXT,           -- JSON: for each item the reason that was given for its answer
    PRIMARY KEY (condition, persona, instrument, sheet, repeat, attempt)
) WITHOUT ROWID;

-- Calls that were sent to a provider's batch API, by their first sample's key.
CREATE TABLE batched (
    key BLOB PRIMARY KEY,
    persona TEXT NOT NULL,
    batch TEXT NOT NULL
) WITHOUT ROWID;

-- Responses of Wikidata and Wikipedia, from which literary personas were made.
CREATE TABLE fetched (
    request TEXT PRIMARY KEY,
    response TEXT NOT NULL
);

-- A cache.
CREATE TABLE embeddings (
    embedder TEXT NOT NULL,
    text_digest BLOB NOT NULL,
    vector BLOB NOT NULL,  -- little-endian float32
    UNIQUE (embedder, text_digest)
);
