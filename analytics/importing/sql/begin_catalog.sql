CREATE TEMPORARY TABLE day_listings ENGINE = Memory AS SELECT * FROM listings LIMIT 0;

CREATE TEMPORARY TABLE incoming_listings
ENGINE = ReplacingMergeTree(day) ORDER BY (url, source, listing, added_at)
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0
AS SELECT *, toDate(0) AS day FROM listings LIMIT 0;

CREATE TEMPORARY TABLE day_records ENGINE = Memory AS SELECT * FROM registry_records LIMIT 0;

-- It starts with those of earlier imports, since a day may have only some of an entry's remotes.
CREATE TEMPORARY TABLE incoming_records
ENGINE = ReplacingMergeTree(day) ORDER BY (source, listing, seen_at, url, transport)
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0
AS SELECT *, toDate(0) AS day FROM registry_records WHERE startsWith(source, 'import:');
