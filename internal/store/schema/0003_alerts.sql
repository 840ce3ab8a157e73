-- One alert's passage to one channel.
CREATE TABLE alert_sends (
    alert_id   BIGINT  NOT NULL,
    channel_id BIGINT  NOT NULL,
    status     TEXT    NOT NULL DEFAULT 'pending',
    attempts   INTEGER NOT NULL DEFAULT 0,
    last_error TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (alert_id, channel_id)
){{clustered}};
CREATE INDEX alert_sends_pending ON alert_sends (channel_id, alert_id) WHERE status = 'pending';

-- The troubles that have been reported and have not yet ended.
CREATE TABLE incidents (
    type    TEXT   NOT NULL,
    subject BIGINT NOT NULL,
    PRIMARY KEY (type, subject)
){{clustered}};
