-- What several nodes need in order to share one PostgreSQL database. SQLite has none of it.
{{if postgres}}

-- A row for each event id suffix that was ever used. The process that holds it is its owner.
CREATE TABLE nodes (
    number     INTEGER PRIMARY KEY,
    owner      BIGINT      NOT NULL UNIQUE,
    name       TEXT        NOT NULL,
    -- 'active', 'leaving' or 'gone'. A node that is gone has no leases.
    state      TEXT        NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    -- All of the owner's leases last for a term from then, so one write renews them.
    seen_at    TIMESTAMPTZ NOT NULL
) WITH (fillfactor = 50);

-- Destination 0 stands for the leadership. Owner 0 is nobody.
CREATE TABLE leases (
    destination_id BIGINT PRIMARY KEY,
    owner          BIGINT NOT NULL DEFAULT 0,
    epoch          BIGINT NOT NULL DEFAULT 0,
    -- The process that asked for it last, and that the owner must give way to.
    wanted_by      BIGINT NOT NULL DEFAULT 0
);

-- Changes to a queue that its owner has not heard of. A crash may lose them:
-- it also breaks every connection, after which owners read their queues again.
CREATE UNLOGGED TABLE wakes (
    writer         XID8        NOT NULL DEFAULT pg_current_xact_id(),
    written_at     TIMESTAMPTZ NOT NULL DEFAULT now(),
    destination_id BIGINT      NOT NULL,
    due_from       BIGINT      NOT NULL,
    reload         BOOLEAN     NOT NULL
) WITH (vacuum_truncate = off);
CREATE INDEX wakes_writer ON wakes (writer);

CREATE TABLE topics (name TEXT PRIMARY KEY, version BIGINT NOT NULL);

-- The pending list is merged long before this limit. See postgres/terms.go.
CREATE INDEX events_terms ON events USING gin (terms) WITH (gin_pending_list_limit = 4096);
ALTER TABLE events ALTER type TYPE TEXT COLLATE "C";
-- Only one index gives the order that a search asks for, so it cannot be planned as a walk of the log.
CREATE INDEX events_source ON events (source_id, (id - 0)) INCLUDE (id);
CREATE INDEX events_type ON events (source_id, type, (id + 0)) INCLUDE (id);

-- Sealed values do not compress, and one that fits in a page is cheapest there.
ALTER TABLE payloads ALTER sealed SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);
ALTER TABLE attempts ALTER sealed SET STORAGE EXTERNAL;
ALTER TABLE rejected ALTER sealed SET STORAGE EXTERNAL;

-- The queue is a sliver of this table, and goes from empty to huge between two
-- analyses, so statistics about it only mislead. Its indexes need vacuuming
-- after so many deliveries, however long the log is.
ALTER TABLE deliveries ALTER status SET STATISTICS 0, ALTER due_at SET STATISTICS 0,
    SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
         vacuum_index_cleanup = on, vacuum_truncate = off);

-- The same rows as before, under a predicate that steers the planner. Only a query
-- that names a lane can use this index, and one that says starts_with can use no other.
DROP INDEX deliveries_lane;
CREATE INDEX deliveries_lane ON deliveries (destination_id, lane, sort_at, event_id)
    WHERE (status = 'pending' OR starts_with(status, 'pending')) AND lane IS NOT NULL;

-- With the destination first, the planner takes a young table's lookups for cheaper as a scan of all its lanes.
ALTER TABLE watermarks DROP CONSTRAINT watermarks_pkey, ADD PRIMARY KEY (lane, destination_id);

-- Room for a row's next version in its own page saves writing to the index.
ALTER TABLE watermarks SET (fillfactor = 85);
ALTER TABLE tallies SET (fillfactor = 70);
{{else}}
SELECT 1;
{{end}}
