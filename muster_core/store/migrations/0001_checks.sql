-- What the probe saw. Of two rows with one key, a measured one wins, then the earlier.
CREATE TABLE IF NOT EXISTS raw_checks
(
    url String COMMENT 'The endpoint: normalised, with secrets masked' CODEC(ZSTD(3)),
    round DateTime('UTC') COMMENT 'The start of the round that the check belongs to' CODEC(Delta, ZSTD(3)),
    region LowCardinality(String) COMMENT 'Where the check was made from' CODEC(ZSTD(3)),
    attempt UInt8 COMMENT '1 for the first check of a round, 2 for its confirmation' CODEC(ZSTD(3)),
    checked_at DateTime64(3, 'UTC') COMMENT 'When the check started' CODEC(Delta, ZSTD(3)),
    outcome Enum8('up' = 1, 'gated' = 2, 'degraded' = 3, 'down' = 4, 'unmeasured' = 5)
        COMMENT 'up and gated pass; degraded and down fail; unmeasured is neither' CODEC(ZSTD(3)),
    reason LowCardinality(String) COMMENT 'Why the outcome is not up' CODEC(ZSTD(3)),
    findings Array(LowCardinality(String)) COMMENT 'Faults that do not decide the outcome' CODEC(ZSTD(3)),
    detail Nullable(String) COMMENT 'The error in words, with secrets masked' CODEC(ZSTD(3)),
    redirect_target Nullable(String) COMMENT 'Where a redirect pointed, with secrets masked' CODEC(ZSTD(3)),
    deep Bool COMMENT 'Whether this was a deep check' CODEC(ZSTD(3)),
    probe_version LowCardinality(String) COMMENT 'The release that made the check' CODEC(ZSTD(3)),

    dns_ms Nullable(UInt32) COMMENT 'Time to resolve the name' CODEC(T64, ZSTD(3)),
    connect_ms Nullable(UInt32) COMMENT 'Time to open the first connection' CODEC(T64, ZSTD(3)),
    tls_ms Nullable(UInt32) COMMENT 'Time for its TLS handshake' CODEC(T64, ZSTD(3)),
    first_byte_ms Nullable(UInt32) COMMENT 'Time from a request to the first byte of the first reply' CODEC(T64, ZSTD(3)),
    total_ms Nullable(UInt32) COMMENT 'Time for the whole check' CODEC(T64, ZSTD(3)),
    address Nullable(String) COMMENT 'The IP address that was connected to' CODEC(ZSTD(3)),
    certificate_expires_at Nullable(DateTime64(0, 'UTC')) COMMENT 'When the certificate expires' CODEC(ZSTD(3)),
    steps Array(LowCardinality(String)) COMMENT 'The requests that were sent, in order' CODEC(ZSTD(3)),
    statuses Array(Nullable(UInt16)) COMMENT 'The HTTP status of each step; null without a reply' CODEC(ZSTD(3)),

    era Enum8('unknown' = 0, 'modern' = 1, 'handshake' = 2, 'sse' = 3)
        COMMENT 'The newest era that an MCP reply proved' CODEC(ZSTD(3)),
    dual_era Nullable(Bool) COMMENT 'Whether the server speaks both the modern and the handshake era' CODEC(ZSTD(3)),
    protocol_version Nullable(String) COMMENT 'The revision that was agreed' CODEC(ZSTD(3)),
    session_issued Nullable(Bool) COMMENT 'Whether the server issued a session id' CODEC(ZSTD(3)),
    framing Nullable(String) COMMENT 'How replies were framed: json or sse' CODEC(ZSTD(3)),
    server_name Nullable(String) COMMENT 'The name that the server gave' CODEC(ZSTD(3)),
    server_version Nullable(String) COMMENT 'The version that the server gave' CODEC(ZSTD(3)),
    described Bool COMMENT 'Whether capabilities and extensions were learned; an array cannot be null' CODEC(ZSTD(3)),
    capabilities Array(String) COMMENT 'The capabilities that the server declared' CODEC(ZSTD(3)),
    extensions Array(String) COMMENT 'The extensions that the server declared' CODEC(ZSTD(3)),
    cache_ttl_ms Nullable(UInt64) COMMENT 'How long the tool list may be cached' CODEC(ZSTD(3)),
    cache_scope Nullable(String) COMMENT 'Who may cache the tool list' CODEC(ZSTD(3)),
    tool_count Nullable(UInt32) COMMENT 'The number of distinct tool names' CODEC(ZSTD(3)),
    tool_hash Nullable(String) COMMENT 'The hash of the sorted tool definitions: the key of tool_lists' CODEC(ZSTD(3)),
    prompt_count Nullable(UInt32) COMMENT 'The number of prompts, from a deep check' CODEC(ZSTD(3)),
    resource_count Nullable(UInt32) COMMENT 'The number of resources, from a deep check' CODEC(ZSTD(3)),

    auth_kind Nullable(String)
        COMMENT 'What the server asks of a stranger: none (it is open), oauth, token (a login without OAuth metadata), basic, x402, payment (a bare 402) or forbidden'
        CODEC(ZSTD(3)),
    oauth_pkce Nullable(Bool) COMMENT 'Whether its authorization server offers PKCE with S256' CODEC(ZSTD(3)),
    oauth_client_id_metadata Nullable(Bool) COMMENT 'Whether it accepts client ID metadata documents' CODEC(ZSTD(3)),
    oauth_registration Nullable(Bool) COMMENT 'Whether it offers dynamic client registration' CODEC(ZSTD(3)),

    inserted_at DateTime('UTC') DEFAULT now() COMMENT 'When the store received the row' CODEC(Delta, ZSTD(3)),
    precedence UInt32 MATERIALIZED
        if(outcome = 'unmeasured', 0, 0x80000000)
        + 0x7FFFFFFF - least(greatest(dateDiff('millisecond', toDateTime64(round, 3), checked_at), 0), 0x7FFFFFFF)
        COMMENT 'Of two rows with one key, the higher is kept' CODEC(T64, ZSTD(3))
)
ENGINE = ReplacingMergeTree(precedence)
PARTITION BY toDate(round)
ORDER BY (url, round, attempt);

CREATE VIEW IF NOT EXISTS checks AS SELECT * FROM raw_checks FINAL;

-- Lists are large and read by key, so a granule holds few.
CREATE TABLE IF NOT EXISTS raw_tool_lists
(
    tool_hash String COMMENT 'The hash of the sorted tool definitions',
    tools String COMMENT 'The definitions as a JSON array, sorted by name' CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree
ORDER BY tool_hash
SETTINGS index_granularity = 8, min_compress_block_size = 16384;

CREATE VIEW IF NOT EXISTS tool_lists AS SELECT * FROM raw_tool_lists FINAL;
