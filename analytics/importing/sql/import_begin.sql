-- A file's checks wait in tables of the session, so that a bad line or a kill leaves nothing behind.
CREATE TEMPORARY TABLE incoming ENGINE = ReplacingMergeTree(precedence)
PARTITION BY toDate(round) ORDER BY (url, round, attempt)
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0
AS raw_checks;

CREATE TEMPORARY TABLE places (url String, host String, provider String);
