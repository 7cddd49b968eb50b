-- What a day's counted checks last observed of each endpoint. Null is "not observed that day".
CREATE TABLE IF NOT EXISTS day_observations
(
    day Date,
    build UInt64,
    url String CODEC(ZSTD(1)),
    endpoint UInt64 MATERIALIZED cityHash64(url),
    checked_at DateTime64(3, 'UTC'),
    outcome LowCardinality(String),
    reason LowCardinality(String),
    gated Nullable(Bool),
    findings Array(String),
    deep_findings Array(String),
    deep Bool,
    era LowCardinality(Nullable(String)),
    protocol_version Nullable(String),
    dual_era Nullable(Bool),
    session_issued Nullable(Bool),
    framing Nullable(String),
    described Bool,
    capabilities Array(String),
    extensions Array(String),
    cache_ttl_ms Nullable(UInt64),
    cache_scope Nullable(String),
    tool_count Nullable(UInt32),
    tool_hash Nullable(String) CODEC(ZSTD(1)),
    auth_kind Nullable(String),
    oauth_pkce Nullable(Bool),
    oauth_client_id_metadata Nullable(Bool),
    oauth_registration Nullable(Bool),
    certificate_expires_at Nullable(DateTime64(0, 'UTC'))
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY url
SETTINGS old_parts_lifetime = 10;

CREATE TABLE IF NOT EXISTS day_census_endpoints
(
    day Date COMMENT 'The UTC day',
    build UInt64,
    url String COMMENT 'An endpoint that was in the catalog or checked that day' CODEC(ZSTD(1)),
    host String COMMENT 'Its host' CODEC(ZSTD(1)),
    provider String COMMENT 'Its provider' CODEC(ZSTD(1)),
    checked_at Nullable(DateTime64(3, 'UTC')) COMMENT 'When its latest counted, measured check of the last 7 days started',
    outcome LowCardinality(String) COMMENT 'The outcome of that check; unmeasured without one',
    reason LowCardinality(String) COMMENT 'The reason of that check',
    findings Array(String) COMMENT 'The findings of that check and of the latest deep check',
    era LowCardinality(String) COMMENT 'modern, handshake, sse or unknown',
    protocol_version Nullable(String) COMMENT 'The revision that was agreed',
    dual_era Nullable(Bool) COMMENT 'Whether it speaks both the modern and the handshake era',
    session_issued Nullable(Bool) COMMENT 'Whether it issues a session id',
    framing Nullable(String) COMMENT 'How it frames replies: json or sse',
    described Bool COMMENT 'Whether capabilities and extensions were learned',
    capabilities Array(String) COMMENT 'The capabilities that it declares',
    extensions Array(String) COMMENT 'The extensions that it declares',
    cache_ttl_ms Nullable(UInt64) COMMENT 'How long its tool list may be cached',
    cache_scope Nullable(String) COMMENT 'Who may cache its tool list',
    tool_count Nullable(UInt32) COMMENT 'The number of distinct tool names',
    tool_hash Nullable(String) COMMENT 'Its tool definitions, as a key of tool_lists' CODEC(ZSTD(1)),
    auth_kind Nullable(String) COMMENT 'What it asks of a stranger',
    oauth_pkce Nullable(Bool) COMMENT 'Whether its authorization server offers PKCE with S256',
    oauth_client_id_metadata Nullable(Bool) COMMENT 'Whether that accepts client ID metadata documents',
    oauth_registration Nullable(Bool) COMMENT 'Whether that offers dynamic client registration',
    certificate_expires_at Nullable(DateTime64(0, 'UTC')) COMMENT 'When its certificate expires',
    tool_range Nullable(String)
        DEFAULT multiIf(
            tool_count IS NULL, NULL, tool_count = 0, '0', tool_count <= 5, '1-5', tool_count <= 20, '6-20',
            tool_count <= 50, '21-50', tool_count <= 100, '51-100', 'over-100')
        COMMENT 'tool_count as 0, 1-5, 6-20, 21-50, 51-100 or over-100',
    certificate_expiring Nullable(Bool) DEFAULT certificate_expires_at < toDateTime(day + 15, 'UTC')
        COMMENT 'Whether the certificate ends within 14 days of the end of the day'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY url
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS census_endpoints AS
SELECT * EXCEPT build FROM day_census_endpoints WHERE build IN current_builds;

CREATE TABLE IF NOT EXISTS day_census
(
    day Date COMMENT 'The UTC day',
    build UInt64,
    dimension LowCardinality(String) COMMENT 'What is counted, such as outcome, era or protocol_version',
    value String COMMENT 'One of its values; unknown where it was not learned',
    endpoints UInt32 COMMENT 'Endpoints with the value',
    hosts UInt32 COMMENT 'Hosts with such an endpoint; a host counts under each value that it has',
    endpoint_total UInt32 COMMENT 'Endpoints to which the dimension applies',
    host_total UInt32 COMMENT 'Hosts to which the dimension applies',
    endpoint_share Float64 DEFAULT endpoints / endpoint_total COMMENT 'endpoints / endpoint_total',
    host_share Float64 DEFAULT hosts / host_total COMMENT 'hosts / host_total'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (dimension, value)
SETTINGS old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS census AS SELECT * EXCEPT build FROM day_census WHERE build IN current_builds;

CREATE TABLE IF NOT EXISTS day_era_moves
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    url String COMMENT 'The endpoint',
    round DateTime('UTC') COMMENT 'The round that first saw the new era',
    from_era LowCardinality(String) COMMENT 'The era that was last observed before',
    to_era LowCardinality(String) COMMENT 'The new era'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, round)
SETTINGS old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS era_moves AS SELECT * EXCEPT build FROM day_era_moves WHERE build IN current_builds;

CREATE TABLE IF NOT EXISTS day_tool_changes
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    url String COMMENT 'The endpoint',
    round DateTime('UTC') COMMENT 'The round that first saw the new definitions',
    from_hash String COMMENT 'The definitions before, as a key of tool_lists',
    to_hash String COMMENT 'The new definitions, as a key of tool_lists',
    compared Bool COMMENT 'Whether both lists are stored; if not, the arrays are empty',
    added Array(String) COMMENT 'Names of new tools',
    removed Array(String) COMMENT 'Names of tools that went',
    reworded Array(String) COMMENT 'Names of tools with another title or description',
    schema_changed Array(String) COMMENT 'Names of tools with another input or output schema',
    digits_only Bool COMMENT 'Whether only digits changed, as when a description holds a date or a count'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, round)
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS tool_changes AS
SELECT * EXCEPT build FROM day_tool_changes WHERE build IN current_builds;
