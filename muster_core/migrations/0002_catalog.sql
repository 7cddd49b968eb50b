-- One row for each stretch of time in which a source listed an endpoint. Retiring writes the row again.
-- A change of tier or provider retires the row and adds another, so past days keep their catalog.
CREATE TABLE IF NOT EXISTS listing_spans
(
    source LowCardinality(String) COMMENT 'The file or registry that has the listing',
    listing String COMMENT 'The entry''s name in its source, or its URL if it has none',
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    host String COMMENT 'The URL''s host name or address',
    provider String COMMENT 'The host''s registrable domain, unless the source names another',
    tier Enum8('standard' = 1, 'slow' = 2) COMMENT 'standard is checked every round, slow every sixth',
    added_at DateTime64(3, 'UTC') COMMENT 'When the listing entered the catalog',
    retired_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it left; null while it is scheduled',
    inserted_at DateTime('UTC') DEFAULT now() COMMENT 'When the store received the row',
    precedence UInt8 MATERIALIZED retired_at IS NOT NULL COMMENT 'Of two rows with one key, the higher is kept'
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY (url, source, listing, added_at);

CREATE VIEW IF NOT EXISTS listings AS SELECT * EXCEPT inserted_at FROM listing_spans FINAL;

-- Restricted: no reader may see these two.
CREATE TABLE IF NOT EXISTS secret_urls (url String, secret_url String)
ENGINE = ReplacingMergeTree
ORDER BY url;

CREATE TABLE IF NOT EXISTS masking_keys (key String, created_at DateTime64(6, 'UTC') DEFAULT now64(6))
ENGINE = MergeTree
ORDER BY created_at;
