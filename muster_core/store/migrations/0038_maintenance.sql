-- One row for each endpoint of a maintenance window. Ending a window early writes its rows again.
CREATE TABLE IF NOT EXISTS raw_maintenance
(
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    starts_at DateTime('UTC') COMMENT 'When the window begins',
    ends_at DateTime('UTC') COMMENT 'When it ends',
    changed_at DateTime64(6, 'UTC') COMMENT 'Of two rows with one key, the later is kept'
)
ENGINE = ReplacingMergeTree(changed_at)
ORDER BY (url, starts_at);

-- A window that was called off before it began ends when it starts.
CREATE OR REPLACE VIEW maintenance AS SELECT url, starts_at, ends_at FROM raw_maintenance FINAL WHERE ends_at > starts_at;
