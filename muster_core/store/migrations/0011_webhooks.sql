-- When each entry of the webhook's settings was first seen. Nothing older is sent for it.
CREATE TABLE IF NOT EXISTS webhook_watches
(
    choice String COMMENT 'A listing''s name, a masked URL, or * for all',
    began_at DateTime('UTC') COMMENT 'When it was first seen',
    after_round DateTime('UTC') COMMENT 'Rounds up to this one were history by then'
)
ENGINE = MergeTree
ORDER BY choice;

CREATE TABLE IF NOT EXISTS webhook_deliveries
(
    id String COMMENT 'The event''s id',
    delivered_at DateTime('UTC') COMMENT 'When the receiver accepted it'
)
ENGINE = ReplacingMergeTree
ORDER BY id;
