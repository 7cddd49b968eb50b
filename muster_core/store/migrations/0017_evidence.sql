-- What shows who answered a check, and how. Older rows have the defaults.
ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS oauth_issuer_host LowCardinality(Nullable(String))
        COMMENT 'The host of its OAuth issuer, from a check that read the metadata' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS platform LowCardinality(Nullable(String))
        COMMENT 'What hosts the endpoint, as its replies and DNS show' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS cdn LowCardinality(Nullable(String))
        COMMENT 'The CDN in front of it, as its replies and DNS show' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS sdk LowCardinality(Nullable(String))
        COMMENT 'The SDK that its replies show; unknown if they show none, null if no server spoke' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS server_header Nullable(String) COMMENT 'The Server header of its reply' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS cname Nullable(String)
        COMMENT 'The name at the end of the CNAME chain of its host' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS tls_version LowCardinality(Nullable(String))
        COMMENT 'The TLS version of the first connection' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS certificate_issuer LowCardinality(Nullable(String))
        COMMENT 'The organisation that issued its certificate' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS ipv6 Nullable(Bool) COMMENT 'Whether its name has an IPv6 address' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS http2 Nullable(Bool)
        COMMENT 'Whether it agrees to HTTP/2 over TLS, from a deep check' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS reply_excerpt Nullable(String)
        COMMENT 'The start of the reply at which a check failed or was not measured, masked' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS failing_clients Array(LowCardinality(String))
        COMMENT 'The official clients that cannot use the server, such as python-1' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS leaves_session Nullable(Bool)
        COMMENT 'Whether a check leaves a session on the server that it may not end' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS reviewed Bool
        COMMENT 'Whether the findings cover its tools or, behind a login, its OAuth metadata' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS review_findings Array(LowCardinality(String))
        COMMENT 'Those of the findings that come from that review' CODEC(ZSTD(3));

CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

ALTER TABLE day_observations
    ADD COLUMN IF NOT EXISTS platform LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS cdn LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS sdk LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS reviewed Bool,
    ADD COLUMN IF NOT EXISTS review_findings Array(String);

ALTER TABLE day_census_endpoints
    ADD COLUMN IF NOT EXISTS platform LowCardinality(Nullable(String)) COMMENT 'What hosts it',
    ADD COLUMN IF NOT EXISTS cdn LowCardinality(Nullable(String)) COMMENT 'The CDN in front of it',
    ADD COLUMN IF NOT EXISTS sdk LowCardinality(Nullable(String)) COMMENT 'The SDK that it is built on, or unknown';

CREATE OR REPLACE VIEW census_endpoints AS
SELECT * EXCEPT build FROM day_census_endpoints WHERE build IN current_builds;
