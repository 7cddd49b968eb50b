-- Each destination of messages has a record of its own. The rows that exist are the webhook's, whose key is empty.
ALTER TABLE webhook_watches
    ADD COLUMN IF NOT EXISTS destination String COMMENT 'A hash of the destination''s URL; empty for the webhook';

ALTER TABLE webhook_deliveries
    ADD COLUMN IF NOT EXISTS destination String COMMENT 'A hash of the destination''s URL; empty for the webhook',
    MODIFY ORDER BY (id, destination);

ALTER TABLE webhook_progress
    ADD COLUMN IF NOT EXISTS destination String COMMENT 'A hash of the destination''s URL; empty for the webhook',
    MODIFY ORDER BY destination;
