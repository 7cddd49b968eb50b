CREATE TABLE IF NOT EXISTS {secrets}.listing_access
(
    source LowCardinality(String),
    listing String,
    url String,
    access String COMMENT 'Its credentials, health check and regions, as JSON; empty once they are taken off',
    changed_at DateTime64(6, 'UTC') COMMENT 'Of two rows with one key, the later is kept'
)
ENGINE = ReplacingMergeTree(changed_at)
ORDER BY (source, url, listing);

ALTER TABLE {secrets}.secret_urls
    ADD COLUMN IF NOT EXISTS rekeyed Bool COMMENT 'Whether the masked URL was made from an earlier key';

CREATE TABLE IF NOT EXISTS raw_privacy
(
    url String COMMENT 'The endpoint',
    private Bool COMMENT 'Whether a listing made it private, or declared it public',
    changed_at DateTime64(6, 'UTC') COMMENT 'Of two rows for one endpoint, the later is kept'
)
ENGINE = ReplacingMergeTree(changed_at)
ORDER BY url;

-- A URL with a key is private unasked, unless the public registry or an import has published it.
CREATE VIEW IF NOT EXISTS private_urls (url String COMMENT 'An endpoint of which nothing is published') AS
SELECT url FROM raw_privacy FINAL WHERE private
UNION ALL
SELECT url FROM listing_spans
WHERE match(url, 'masked-[0-9a-f]{16}') AND url NOT IN (SELECT url FROM raw_privacy)
GROUP BY url
HAVING NOT max(match(source, '^(scan:)?registry$|^import(:|$)|^simulation$'));

CREATE VIEW IF NOT EXISTS withheld_urls (url String COMMENT 'An endpoint that is private or has opted out') AS
SELECT url FROM opted_out_urls UNION DISTINCT SELECT url FROM private_urls;

ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS logged_in Bool COMMENT 'Whether it was made with headers or OAuth credentials of the operator' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS last_region Bool
        COMMENT 'Whether only some regions check the endpoint, and none of those was left to try in this round' CODEC(ZSTD(3));
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;
ALTER TABLE work_checks ADD COLUMN IF NOT EXISTS last_region Bool;
