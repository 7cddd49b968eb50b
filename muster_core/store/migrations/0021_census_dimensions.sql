-- More dimensions, and figures by provider. Days that are already built have nulls.
ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS identity_provider LowCardinality(Nullable(String))
        COMMENT 'The registrable domain of its OAuth issuer, or own-domain if that is the endpoint''s' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS working_clients Array(LowCardinality(String))
        COMMENT 'The official clients that can use the server; empty unless it was learned of each' CODEC(ZSTD(3));
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

ALTER TABLE day_observations
    ADD COLUMN IF NOT EXISTS tls_version LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS certificate_issuer LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS ipv6 Nullable(Bool),
    ADD COLUMN IF NOT EXISTS http2 Nullable(Bool),
    ADD COLUMN IF NOT EXISTS identity_provider LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS working_clients Array(LowCardinality(String));

ALTER TABLE day_census_endpoints
    ADD COLUMN IF NOT EXISTS tls_version LowCardinality(Nullable(String)) COMMENT 'The TLS version that it agrees to',
    ADD COLUMN IF NOT EXISTS certificate_issuer LowCardinality(Nullable(String)) COMMENT 'The organisation that issued its certificate',
    ADD COLUMN IF NOT EXISTS ipv6 Nullable(Bool) COMMENT 'Whether its name has an IPv6 address',
    ADD COLUMN IF NOT EXISTS http2 Nullable(Bool) COMMENT 'Whether it agrees to HTTP/2 over TLS',
    ADD COLUMN IF NOT EXISTS identity_provider LowCardinality(Nullable(String))
        COMMENT 'The registrable domain of its OAuth issuer, or own-domain if that is the endpoint''s',
    ADD COLUMN IF NOT EXISTS working_clients Array(LowCardinality(String))
        COMMENT 'The official clients that can use it; empty if it is not up, or if that was not learned';
CREATE OR REPLACE VIEW census_endpoints AS
SELECT * EXCEPT build FROM day_census_endpoints WHERE build IN current_builds;

ALTER TABLE day_census
    ADD COLUMN IF NOT EXISTS providers Nullable(UInt32) COMMENT 'Providers with such an endpoint; each counts under every value that it has',
    ADD COLUMN IF NOT EXISTS provider_total Nullable(UInt32) COMMENT 'Providers to which the dimension applies',
    ADD COLUMN IF NOT EXISTS provider_share Nullable(Float64) DEFAULT providers / provider_total COMMENT 'providers / provider_total';
CREATE OR REPLACE VIEW census AS SELECT * EXCEPT build FROM day_census WHERE build IN current_builds;

ALTER TABLE day_bands
    ADD COLUMN IF NOT EXISTS hosts Nullable(UInt32) COMMENT 'Hosts with an endpoint in the band; each counts in every band that it has',
    ADD COLUMN IF NOT EXISTS host_total Nullable(UInt32) COMMENT 'Hosts with an endpoint that has a band',
    ADD COLUMN IF NOT EXISTS host_share Nullable(Float64) DEFAULT hosts / nullIf(host_total, 0) COMMENT 'hosts / host_total',
    ADD COLUMN IF NOT EXISTS providers Nullable(UInt32) COMMENT 'Providers with an endpoint in the band; each counts in every band that it has',
    ADD COLUMN IF NOT EXISTS provider_total Nullable(UInt32) COMMENT 'Providers with an endpoint that has a band',
    ADD COLUMN IF NOT EXISTS provider_share Nullable(Float64) DEFAULT providers / nullIf(provider_total, 0) COMMENT 'providers / provider_total';
CREATE OR REPLACE VIEW uptime_bands AS SELECT * EXCEPT build FROM day_bands WHERE build IN current_builds;

-- A change of version, status, repository or remotes adds a row. Any other change writes the last row again.
CREATE TABLE IF NOT EXISTS raw_registry_entries
(
    source LowCardinality(String) COMMENT 'The registry, or the file with its saved reply',
    listing String COMMENT 'The server''s name there',
    seen_at DateTime64(3, 'UTC') COMMENT 'When a sync first saw this version, status, repository and remotes',
    version Nullable(String) COMMENT 'The version that the registry gives as the latest',
    status Nullable(String) COMMENT 'As the registry says: active, deprecated or deleted',
    published_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When that version was published',
    updated_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When the registry last changed it',
    first_published_at Nullable(DateTime64(3, 'UTC')) COMMENT 'The earliest publication of any version that a sync saw',
    repository Nullable(String) COMMENT 'The URL of its source code',
    urls Array(String) COMMENT 'The endpoint of each usable remote',
    transports Array(String) COMMENT 'The transport that each of those declares',
    entry Nullable(String) COMMENT 'The registry''s whole entry as JSON, with secrets masked; null if over 128 KiB' CODEC(ZSTD(3)),
    inserted_at DateTime64(6, 'UTC') DEFAULT now64(6) COMMENT 'When the store received the row'
)
ENGINE = ReplacingMergeTree(inserted_at)
ORDER BY (source, listing, seen_at)
SETTINGS index_granularity = 256;

CREATE VIEW IF NOT EXISTS registry_entries AS
SELECT * EXCEPT inserted_at FROM raw_registry_entries FINAL ORDER BY source, listing, seen_at DESC LIMIT 1 BY source, listing;

CREATE VIEW IF NOT EXISTS registry_records
(
    source LowCardinality(String),
    listing String,
    url String COMMENT 'The endpoint of one of its remotes',
    transport String COMMENT 'The transport that the remote declares: streamable-http or sse; unknown if none',
    seen_at DateTime64(3, 'UTC'),
    replaced_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When a sync saw the next record; null for the latest',
    version Nullable(String),
    status Nullable(String),
    published_at Nullable(DateTime64(3, 'UTC')),
    updated_at Nullable(DateTime64(3, 'UTC')),
    first_published_at Nullable(DateTime64(3, 'UTC')),
    repository Nullable(String)
)
AS SELECT source, listing, url, transport, seen_at, replaced_at, version, status, published_at, updated_at, first_published_at, repository
FROM (
    SELECT * EXCEPT entry, minOrNull(seen_at) OVER later AS replaced_at
    FROM raw_registry_entries FINAL
    WINDOW later AS (PARTITION BY source, listing ORDER BY seen_at ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)
)
ARRAY JOIN urls AS url, transports AS transport;
