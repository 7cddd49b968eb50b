CREATE TABLE IF NOT EXISTS imported_days
(
    origin String COMMENT 'The store that made the export',
    day Date COMMENT 'A day that was imported from it',
    opt_outs String COMMENT 'A digest of what its files had under opaque ids'
)
ENGINE = ReplacingMergeTree
ORDER BY (origin, day);
