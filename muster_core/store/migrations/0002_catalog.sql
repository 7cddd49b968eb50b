-- One row for each stretch of time in which a source listed an endpoint. Retiring writes the row again.
-- A change of tier or provider retires the row and adds another, so past days keep their catalog.
-- The view `listings` describes the columns.
CREATE TABLE IF NOT EXISTS listing_spans
(
    source LowCardinality(String),
    listing String,
    url String,
    host String,
    provider String,
    tier Enum8('standard' = 1, 'slow' = 2),
    added_at DateTime64(3, 'UTC'),
    retired_at Nullable(DateTime64(3, 'UTC')),
    provider_named Bool,
    inserted_at DateTime('UTC') DEFAULT now() COMMENT 'When the store received the row',
    precedence UInt8 MATERIALIZED retired_at IS NOT NULL COMMENT 'Of two rows with one key, the higher is kept'
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY (url, source, listing, added_at);

-- Two syncs at once may each add a listing. Its rows are retired together, and read as the earlier one.
CREATE VIEW IF NOT EXISTS listings
(
    source LowCardinality(String) COMMENT 'The file or registry that has the listing',
    listing String COMMENT 'The entry''s name in its source, or its URL if it has none',
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    host String COMMENT 'The URL''s host name or address',
    provider String COMMENT 'The host''s registrable domain, unless the source names another',
    tier Enum8('standard' = 1, 'slow' = 2) COMMENT 'standard is checked every round, slow every sixth',
    added_at DateTime64(3, 'UTC') COMMENT 'When the listing entered the catalog',
    retired_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When it left; null while it is scheduled',
    provider_named Bool COMMENT 'Whether the source named the provider'
)
AS SELECT
    source,
    listing,
    url,
    any(s.host) AS host,
    argMin(s.provider, s.added_at) AS provider,
    argMin(s.tier, s.added_at) AS tier,
    min(s.added_at) AS added_at,
    retired_at,
    argMin(s.provider_named, s.added_at) AS provider_named
FROM listing_spans AS s FINAL
GROUP BY url, source, listing, retired_at;

CREATE TABLE IF NOT EXISTS source_events
(
    source String COMMENT 'The file or registry',
    kind Enum8('file' = 1, 'registry' = 2, 'pipe' = 3) COMMENT 'Only a registry is synced unasked',
    event Enum8('added' = 1, 'removed' = 2, 'url_removed' = 3, 'walking' = 4, 'synced' = 5, 'refused' = 6, 'failed' = 7)
        COMMENT 'The first three are the operator''s; the rest tell how a sync went',
    at DateTime64(3, 'UTC') COMMENT 'When it happened',
    due_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When a registry is to be walked next',
    detail String COMMENT 'Why a sync was refused or failed, or the URL that was removed',
    inserted_at DateTime64(6, 'UTC') DEFAULT now64(6) COMMENT 'When the store received the row, which orders events'
)
ENGINE = MergeTree
ORDER BY (source, inserted_at);

-- The sources that were added and not removed since. synced_at is the last complete sync.
CREATE VIEW IF NOT EXISTS sources AS
SELECT
    source,
    any(e.kind) AS kind,
    maxIfOrNull(e.at, e.event = 'synced') AS synced_at,
    toString(argMaxIf(e.event, e.inserted_at, e.event >= 'walking')) AS state,
    argMaxIf(e.detail, e.inserted_at, e.event > 'walking') AS problem,
    argMaxIf(e.due_at, e.inserted_at, e.event >= 'walking') AS due_at
FROM source_events AS e
GROUP BY source
HAVING maxIf(e.inserted_at, e.event = 'added') > maxIf(e.inserted_at, e.event = 'removed');

-- Restricted: no reader may see these two.
CREATE TABLE IF NOT EXISTS secret_urls (url String, secret_url String)
ENGINE = ReplacingMergeTree
ORDER BY url;

CREATE TABLE IF NOT EXISTS masking_keys (key String, created_at DateTime64(6, 'UTC') DEFAULT now64(6))
ENGINE = MergeTree
ORDER BY created_at;
