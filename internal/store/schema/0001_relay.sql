-- Times are microseconds since 1970. Columns named "sealed" or "label" are encrypted.

CREATE TABLE installation (
    id              INTEGER PRIMARY KEY,
    -- The oldest schema that a release must know to use this store.
    needs_schema    INTEGER NOT NULL,
    keyring         BYTEA,
    -- Rises with every change to settings. Changed rows carry it as their version.
    catalog_version BIGINT  NOT NULL DEFAULT 0,
    -- The config file that was last applied, if any.
    config_path     TEXT    NOT NULL DEFAULT '',
    sealed          BYTEA
);
INSERT INTO installation (id, needs_schema) VALUES (1, 1);

-- Rewritten to find out whether the store can be written.
CREATE TABLE write_probe (id INTEGER PRIMARY KEY, filler BYTEA);

CREATE TABLE workspaces (
    id             {{serial}},
    name           TEXT    NOT NULL UNIQUE,
    origin         TEXT    NOT NULL,
    version        BIGINT  NOT NULL,
    over_allowance BOOLEAN NOT NULL DEFAULT FALSE,
    sealed         BYTEA
);
CREATE INDEX workspaces_version ON workspaces (version);

CREATE TABLE sources (
    id           {{serial}},
    workspace_id BIGINT  NOT NULL,
    name         TEXT    NOT NULL,
    origin       TEXT    NOT NULL,
    version      BIGINT  NOT NULL,
    removed      BOOLEAN NOT NULL DEFAULT FALSE,
    created_at   BIGINT  NOT NULL DEFAULT 0,
    sealed       BYTEA,
    UNIQUE (workspace_id, name)
);
CREATE INDEX sources_version ON sources (version);

CREATE TABLE destinations (
    id         {{serial}},
    source_id  BIGINT  NOT NULL,
    name       TEXT    NOT NULL,
    origin     TEXT    NOT NULL,
    version    BIGINT  NOT NULL,
    removed    BOOLEAN NOT NULL DEFAULT FALSE,
    paused     BOOLEAN NOT NULL DEFAULT FALSE,
    resumed_at BIGINT  NOT NULL DEFAULT 0,
    sealed     BYTEA,
    UNIQUE (source_id, name)
);
CREATE INDEX destinations_version ON destinations (version);

CREATE TABLE channels (
    id           {{serial}},
    workspace_id BIGINT  NOT NULL,
    name         TEXT    NOT NULL,
    origin       TEXT    NOT NULL,
    version      BIGINT  NOT NULL,
    removed      BOOLEAN NOT NULL DEFAULT FALSE,
    sealed       BYTEA,
    UNIQUE (workspace_id, name)
);

CREATE TABLE certificates (name TEXT PRIMARY KEY, sealed BYTEA NOT NULL);

-- A relay.Health as JSON, for destinations that have ever failed.
CREATE TABLE healths (destination_id {{key}}, state TEXT NOT NULL);

-- An event's row outlives its payload, so that repeats are still recognised.
CREATE TABLE events (
    id          {{key}},
    source_id   BIGINT  NOT NULL,
    type        TEXT    NOT NULL,
    size        INTEGER NOT NULL,
    lane        BIGINT  NOT NULL,
    dedupe      BYTEA,
    stamp       BYTEA   NOT NULL,
    label       BYTEA,
    -- Keyed hashes of the ids and addresses that find it.
    terms       {{terms}} NOT NULL,
    repeats     INTEGER NOT NULL DEFAULT 0,
    repeated_at BIGINT  NOT NULL DEFAULT 0
);
{{if postgres}}
CREATE UNIQUE INDEX events_dedupe ON events (dedupe);
{{end}}

CREATE TABLE payloads (event_id {{key}}, sealed BYTEA NOT NULL);

CREATE TABLE deliveries (
    event_id        BIGINT  NOT NULL,
    destination_id  BIGINT  NOT NULL,
    status          TEXT    NOT NULL,
    lane            BIGINT  NOT NULL,
    -- The stamp's time, in nanoseconds.
    sort_at         BIGINT  NOT NULL,
    -- When it is next tried or, once settled, when it settled.
    due_at          BIGINT  NOT NULL,
    awaits_creation BOOLEAN NOT NULL DEFAULT FALSE,
    cause           TEXT    NOT NULL DEFAULT 'live',
    reason          TEXT    NOT NULL DEFAULT '',
    other_id        BIGINT  NOT NULL DEFAULT 0,
    forced          BOOLEAN NOT NULL DEFAULT FALSE,
    attempts        INTEGER NOT NULL DEFAULT 0,
    retries         INTEGER NOT NULL DEFAULT 0,
    spent           BIGINT  NOT NULL DEFAULT 0,
    jumped_at       BIGINT  NOT NULL DEFAULT 0,
    -- Its backoff was once cut short by an automatic resume.
    hastened        BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (event_id, destination_id)
){{clustered}};
CREATE INDEX deliveries_due ON deliveries (destination_id, due_at, event_id, lane) WHERE status = 'pending';
CREATE INDEX deliveries_lane ON deliveries (destination_id, lane, sort_at, event_id) WHERE status = 'pending';
CREATE INDEX deliveries_status ON deliveries (destination_id, status, event_id) WHERE status <> 'delivered';

CREATE TABLE attempts (
    event_id       BIGINT  NOT NULL,
    destination_id BIGINT  NOT NULL,
    number         INTEGER NOT NULL,
    cause          TEXT    NOT NULL,
    stale          BOOLEAN NOT NULL,
    at             BIGINT  NOT NULL,
    duration       BIGINT  NOT NULL,
    code           INTEGER NOT NULL,
    -- The error and the answer. NULL if there was neither.
    sealed         BYTEA,
    PRIMARY KEY (event_id, destination_id, number)
){{clustered}};

CREATE TABLE watermarks (
    destination_id BIGINT NOT NULL,
    lane           BIGINT NOT NULL,
    mark           BYTEA  NOT NULL,
    PRIMARY KEY (destination_id, lane)
){{clustered}};

CREATE TABLE rejected (
    id          {{key}},
    source_id   BIGINT  NOT NULL,
    -- The lowest is evicted first.
    worth       INTEGER NOT NULL,
    stored_size INTEGER NOT NULL,
    size        BIGINT  NOT NULL,
    status      INTEGER NOT NULL,
    code        TEXT    NOT NULL,
    reason      TEXT    NOT NULL,
    sealed      BYTEA   NOT NULL
);
CREATE INDEX rejected_eviction ON rejected (source_id, worth, id, stored_size);

-- An outbox: alerts are inserted with what caused them, and fanned out later.
CREATE TABLE alerts (
    id             {{serial}},
    workspace_id   BIGINT  NOT NULL,
    destination_id BIGINT  NOT NULL,
    type           TEXT    NOT NULL,
    at             BIGINT  NOT NULL,
    -- A relay.Alert as JSON.
    body           TEXT    NOT NULL,
    fanned_out     BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX alerts_new ON alerts (id) WHERE NOT fanned_out;
CREATE INDEX alerts_history ON alerts (workspace_id, id);

-- Counts over time. The metric says whether the subject is a source or a destination.
CREATE TABLE tallies (
    -- The bucket's length in seconds, and its start in seconds since 1970.
    span    INTEGER NOT NULL,
    metric  INTEGER NOT NULL,
    subject BIGINT  NOT NULL,
    at      BIGINT  NOT NULL,
    n       BIGINT  NOT NULL,
    PRIMARY KEY (span, metric, subject, at)
){{clustered}};

-- When each of a few metrics last counted, exactly.
CREATE TABLE activity (
    metric  INTEGER NOT NULL,
    subject BIGINT  NOT NULL,
    at      BIGINT  NOT NULL,
    PRIMARY KEY (metric, subject)
){{clustered}};

CREATE TABLE event_types (
    source_id BIGINT NOT NULL,
    type      TEXT   NOT NULL,
    PRIMARY KEY (source_id, type)
){{clustered}};

{{if sqlite}}
-- Dedupe keys and watermarks reach their tables through these journals. See sqlite/behind.go.
CREATE TABLE dedupe_journal (id INTEGER PRIMARY KEY, entries BLOB NOT NULL);
CREATE TABLE watermark_journal (id INTEGER PRIMARY KEY, entries BLOB NOT NULL);
CREATE TABLE dedupe_keys (key BLOB PRIMARY KEY, event_id BIGINT NOT NULL) WITHOUT ROWID;
CREATE TRIGGER dedupe_delete AFTER DELETE ON events BEGIN
    DELETE FROM dedupe_keys WHERE key = old.dedupe AND event_id = old.id;
END;

-- Full-text search is SQLite's log-structured index: it takes random keys in
-- sorted batches. It holds the events up to search_progress.through.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', detail = none, columnsize = 0, tokenize = ascii);
CREATE TABLE search_progress (through BIGINT NOT NULL);
INSERT INTO search_progress VALUES (0);
CREATE VIEW search_words AS SELECT id, 's' || source_id || ' t' || hex(type) || ' ' || terms AS words FROM events;

CREATE TRIGGER search_delete BEFORE DELETE ON events WHEN old.id <= (SELECT through FROM search_progress) BEGIN
    INSERT INTO search (search, rowid, words) SELECT 'delete', id, words FROM search_words WHERE id = old.id;
END;
CREATE TRIGGER search_forget BEFORE UPDATE OF terms ON events WHEN old.id <= (SELECT through FROM search_progress) BEGIN
    INSERT INTO search (search, rowid, words) SELECT 'delete', id, words FROM search_words WHERE id = old.id;
END;
CREATE TRIGGER search_learn AFTER UPDATE OF terms ON events WHEN new.id <= (SELECT through FROM search_progress) BEGIN
    INSERT INTO search (rowid, words) SELECT id, words FROM search_words WHERE id = new.id;
END;
{{end}}
