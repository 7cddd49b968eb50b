-- The site's user may insert here, and do nothing else. The dispatcher trusts no column of it.
CREATE TABLE IF NOT EXISTS recheck_requests
(
    id String COMMENT 'The time and a random part, which make the address of the result',
    url String COMMENT 'What to check',
    submits String COMMENT 'In place of that, the id of a recheck whose URL is submitted',
    name String COMMENT 'The name that a submission asks for',
    visitor String COMMENT 'A hash of the visitor''s address, under a key that is never stored',
    published Bool COMMENT 'Whether the site is published',
    filed_at DateTime64(3, 'UTC') MATERIALIZED now64(3) COMMENT 'When the store received the row',
    CONSTRAINT well_formed CHECK match(id, '^[0-9]{8}T[0-9]{6}Z-[0-9a-f]{24}$')
        AND lengthUTF8(url) <= 4096 AND length(submits) + length(name) + length(visitor) <= 512
        AND isValidUTF8(concat(url, submits, name, visitor))
)
ENGINE = MergeTree
PARTITION BY toDate(filed_at)
ORDER BY filed_at
TTL toDateTime(filed_at) + INTERVAL 1 DAY
SETTINGS ttl_only_drop_parts = 1;

-- Written again as each region answers. No figure reads it.
CREATE TABLE IF NOT EXISTS rechecks
(
    id String COMMENT 'That of the request',
    url String COMMENT 'The endpoint, with secrets masked; empty if the request was refused',
    on_page Bool COMMENT 'Whether the endpoint is listed and this has ended with something measured',
    asked_at DateTime64(3, 'UTC') COMMENT 'When the dispatcher took the request',
    version UInt32 COMMENT 'Of two rows with one id, the higher is kept',
    body String COMMENT 'The result, as JSON' CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toDate(asked_at)
ORDER BY id
TTL toDateTime(asked_at) + INTERVAL 7 DAY
SETTINGS ttl_only_drop_parts = 1, index_granularity = 64;

-- A decision writes the row again.
CREATE TABLE IF NOT EXISTS submissions
(
    url String COMMENT 'The endpoint. It holds no secret',
    host String COMMENT 'The URL''s host name or address',
    name String COMMENT 'The listing''s name, if the visitor gave one',
    state Enum8('waiting' = 1, 'accepted' = 2, 'rejected' = 3) COMMENT 'What the operator decided',
    outcome String COMMENT 'That of the recheck on which it rests',
    public_only Bool COMMENT 'Whether it came through a published site, so that no round may take it to an allowed network',
    submitted_at DateTime64(3, 'UTC') COMMENT 'When it came'
)
ENGINE = ReplacingMergeTree
ORDER BY url;
