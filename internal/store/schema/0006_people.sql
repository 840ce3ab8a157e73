-- Columns named "proof" or ending in "hash" are keyed hashes.

-- Its one row puts all changes to people in one order.
CREATE TABLE people_lock (changes BIGINT NOT NULL);
INSERT INTO people_lock VALUES (0);

-- Nobody vouches for an address, so accounts may share one.
CREATE TABLE users (
    id         {{serial}},
    email_hash BYTEA   NOT NULL,
    disabled   BOOLEAN NOT NULL DEFAULT FALSE,
    sealed     BYTEA
);
CREATE INDEX users_email ON users (email_hash);

CREATE TABLE members (
    workspace_id BIGINT NOT NULL,
    user_id      BIGINT NOT NULL,
    role         TEXT   NOT NULL,
    joined_at    BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, user_id)
){{clustered}};
CREATE INDEX members_user ON members (user_id);

-- API tokens, invitations and links that reset a password.
CREATE TABLE grants (
    id           {{serial}},
    kind         TEXT   NOT NULL,
    hash         BYTEA  NOT NULL UNIQUE,
    workspace_id BIGINT NOT NULL,
    role         TEXT   NOT NULL,
    -- The account that it depends on, or 0.
    user_id      BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL,
    name_hash    BYTEA  NOT NULL,
    sealed       BYTEA
);
CREATE INDEX grants_workspace ON grants (workspace_id, kind);
CREATE INDEX grants_user ON grants (user_id);

CREATE TABLE sessions (
    hash       BYTEA   PRIMARY KEY,
    -- A one-time link, which is exchanged for a session.
    link       BOOLEAN NOT NULL,
    -- Both are 0 for the operator.
    user_id    BIGINT  NOT NULL,
    token_id   BIGINT  NOT NULL,
    -- Of the password's hash or the operator's token, so that a change of either ends it.
    proof      BYTEA   NOT NULL,
    seen_at    BIGINT  NOT NULL,
    expires_at BIGINT  NOT NULL
){{clustered}};
CREATE INDEX sessions_holder ON sessions (user_id, token_id, link, seen_at);
CREATE INDEX sessions_expiry ON sessions (expires_at);

CREATE TABLE audit (
    id           {{serial}},
    -- 0 for what concerns the whole installation.
    workspace_id BIGINT NOT NULL,
    at           BIGINT NOT NULL,
    action       TEXT   NOT NULL,
    sealed       BYTEA
);
CREATE INDEX audit_workspace ON audit (workspace_id, id);

-- The plans that the config file does not own. Their limits are in installation.sealed.
CREATE TABLE api_plans (name TEXT PRIMARY KEY);

-- How far into its allowance a workspace was when it was last told, and in which month.
CREATE TABLE usage_levels (workspace_id {{key}}, month BIGINT NOT NULL, level INTEGER NOT NULL);
