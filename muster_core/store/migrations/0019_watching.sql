-- Apart from listing_spans, which is public and is history. A row counts only while its listing is live.
CREATE TABLE IF NOT EXISTS listing_labels
(
    source LowCardinality(String) COMMENT 'The file that has the listing',
    listing String COMMENT 'The listing''s name, or its URL if it has none',
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    labels Map(String, String) COMMENT 'The operator''s labels; empty once they are taken off',
    changed_at DateTime64(6, 'UTC') COMMENT 'Of two rows with one key, the later is kept'
)
ENGINE = ReplacingMergeTree(changed_at)
ORDER BY (source, url, listing);

ALTER TABLE work_checks ADD COLUMN IF NOT EXISTS access LowCardinality(String);

CREATE TABLE IF NOT EXISTS day_access_changes
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    url String COMMENT 'The endpoint',
    round DateTime('UTC') COMMENT 'The round that first saw the change',
    from_kind LowCardinality(String) COMMENT 'The auth_kind before; unknown for a login whose kind was not learned',
    to_kind LowCardinality(String) COMMENT 'The new one'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, round)
SETTINGS old_parts_lifetime = 10;
