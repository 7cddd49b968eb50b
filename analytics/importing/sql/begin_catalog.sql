CREATE TEMPORARY TABLE day_listings ENGINE = Memory AS SELECT * FROM listings LIMIT 0;

CREATE TEMPORARY TABLE incoming_listings
ENGINE = ReplacingMergeTree(day) ORDER BY (url, source, listing, added_at)
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0
AS SELECT *, toDate(0) AS day FROM listings LIMIT 0;
