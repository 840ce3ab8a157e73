-- What deliveries_status leaves out. Without it, listing a young destination's events, or the
-- delivered ones behind a long backlog, would read the whole log. It only grows at its ends.
CREATE INDEX deliveries_delivered ON deliveries (destination_id, event_id) WHERE status = 'delivered';
