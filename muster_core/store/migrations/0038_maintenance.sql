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

-- An endpoint's windows that overlap or touch are shown as one. A window that was called off ends when it starts.
CREATE OR REPLACE VIEW maintenance
(
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    starts_at DateTime('UTC') COMMENT 'When the window begins',
    ends_at DateTime('UTC') COMMENT 'When it ends. That second is no longer part of the window'
)
AS SELECT url, run[1].1 AS starts_at, arrayMax(run.2) AS ends_at
FROM (
    SELECT url, arraySort(groupArray((given.starts_at, given.ends_at))) AS windows
    FROM raw_maintenance AS given FINAL
    WHERE given.ends_at > given.starts_at
    GROUP BY url
)
ARRAY JOIN arraySplit(
    (one, n) -> one.1 > arrayMax(arraySlice(windows.2, 1, n - 1)), windows, arrayEnumerate(windows)
) AS run;
