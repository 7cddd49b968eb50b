-- One row a round, written after its entries. It is written again, with an earlier closes_at,
-- as soon as all the round's checks have reported.
CREATE TABLE IF NOT EXISTS raw_plans
(
    round DateTime('UTC') COMMENT 'The start of the round',
    round_seconds UInt32 COMMENT 'The length of the round',
    planned UInt32 COMMENT 'The number of endpoints planned',
    closes_at DateTime64(3, 'UTC') COMMENT 'When the last check had reported, or could have',
    inserted_at DateTime('UTC') DEFAULT now() COMMENT 'When the store received the row',
    precedence UInt64 MATERIALIZED 0x7FFFFFFFFFFFFFFF - toUnixTimestamp64Milli(closes_at)
        COMMENT 'Of two rows with one key, the higher is kept'
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY round;

CREATE VIEW IF NOT EXISTS plans AS SELECT * FROM raw_plans FINAL;

CREATE TABLE IF NOT EXISTS raw_planned_checks
(
    url String COMMENT 'The endpoint: normalised, with secrets masked' CODEC(ZSTD(3)),
    round DateTime('UTC') COMMENT 'The start of the round' CODEC(Delta, ZSTD(3)),
    region LowCardinality(String) COMMENT 'The region that was to make the first check' CODEC(ZSTD(3)),
    host String COMMENT 'The URL''s host name or address' CODEC(ZSTD(3)),
    provider String COMMENT 'The endpoint''s provider at the time' CODEC(ZSTD(3)),
    inserted_at DateTime('UTC') DEFAULT now() COMMENT 'When the store received the row' CODEC(Delta, ZSTD(3))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(round)
ORDER BY (url, round);

CREATE VIEW IF NOT EXISTS planned_checks AS SELECT * FROM raw_planned_checks FINAL;
