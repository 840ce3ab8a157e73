-- Retention passes each event once. On the deliveries that kept one from expiring
-- it leaves the retention, so that this index names the event again when that has run out.
ALTER TABLE deliveries ADD COLUMN lingers BIGINT NOT NULL DEFAULT 0;
CREATE INDEX deliveries_lingering ON deliveries ((due_at + lingers)) WHERE lingers > 0 AND status NOT IN ('pending', 'failed');

-- Tells retention which entities may still need a repair. Only a query that names a lane can use it.
CREATE INDEX deliveries_failed ON deliveries (lane, destination_id) WHERE status = 'failed' AND lane > 0;

-- Events that retention may have passed and must look at again. Their retention counts from since.
CREATE TABLE revisits (event_id {{key}}, since BIGINT NOT NULL, due_at BIGINT NOT NULL);
CREATE INDEX revisits_due ON revisits (due_at);

-- How far retention has come in each workspace, and under which setting.
CREATE TABLE sweeps (
    workspace_id     {{key}},
    retention        BIGINT NOT NULL,
    payloads_through BIGINT NOT NULL DEFAULT 0,
    rows_through     BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE replays (
    id           {{serial}},
    workspace_id BIGINT NOT NULL,
    state        TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    finished_at  BIGINT NOT NULL DEFAULT 0,
    -- Where matching goes on.
    resume       TEXT   NOT NULL DEFAULT '',
    matched      BIGINT NOT NULL DEFAULT 0,
    delivered    BIGINT NOT NULL DEFAULT 0,
    expired      BIGINT NOT NULL DEFAULT 0,
    deliveries   BIGINT NOT NULL DEFAULT 0,
    done         BIGINT NOT NULL DEFAULT 0,
    -- How those that are done fared. The rest of them are failing.
    accepted     BIGINT NOT NULL DEFAULT 0,
    withheld     BIGINT NOT NULL DEFAULT 0,
    filtered     BIGINT NOT NULL DEFAULT 0,
    sealed       BYTEA
);
CREATE INDEX replays_history ON replays (workspace_id, id);
CREATE INDEX replays_open ON replays (id) WHERE finished_at = 0;

-- The deliveries that a replay has yet to queue, or has queued and not seen tried.
CREATE TABLE replay_items (
    event_id       BIGINT  NOT NULL,
    destination_id BIGINT  NOT NULL,
    replay_id      BIGINT  NOT NULL,
    queued         BOOLEAN NOT NULL DEFAULT FALSE,
    -- Retention passed the event and spared it for this item.
    spared         BOOLEAN NOT NULL DEFAULT FALSE,
    -- Its replay overrides the stale guard.
    forces         BOOLEAN NOT NULL DEFAULT FALSE,
    -- The delivery before any replay queued it, which cancelling puts back.
    was_attempts   INTEGER NOT NULL DEFAULT 0,
    was_status     TEXT    NOT NULL DEFAULT '',
    was_cause      TEXT    NOT NULL DEFAULT '',
    was_reason     TEXT    NOT NULL DEFAULT '',
    was_other_id   BIGINT  NOT NULL DEFAULT 0,
    was_due_at     BIGINT  NOT NULL DEFAULT 0,
    was_forced     BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (event_id, destination_id, replay_id)
){{clustered}};
CREATE INDEX replay_items_feed ON replay_items (replay_id, destination_id, queued, event_id);

-- Every master key that the store has had. A fingerprint recognises a key and does not reveal it.
CREATE TABLE master_keys (fingerprint BYTEA PRIMARY KEY, retired_at BIGINT NOT NULL DEFAULT 0);

-- Running processes, each with the public key to which a rotation encrypts the new ring.
CREATE TABLE ring_holders (
    id         BYTEA  PRIMARY KEY,
    started_at BIGINT NOT NULL,
    sealed     BYTEA  NOT NULL,
    handover   BYTEA
);
