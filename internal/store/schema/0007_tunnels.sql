-- Who listens at each destination that is behind `weir listen`.
CREATE TABLE tunnels (
    destination_id {{key}},
    -- A random number for the latest run of the command. Earlier runs may not connect again.
    run            BIGINT  NOT NULL,
    -- Counts connections, so that an older one can tell that it was replaced.
    connection     BIGINT  NOT NULL DEFAULT 0,
    connected      BOOLEAN NOT NULL DEFAULT FALSE,
    seen_at        BIGINT  NOT NULL
);
