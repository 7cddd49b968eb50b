CREATE TABLE IF NOT EXISTS {secrets}.region_tokens
(
    region String COMMENT 'The region that the token is for',
    secret_sha256 String COMMENT 'The hash of the token''s secret; empty once the token is revoked',
    partner Bool COMMENT 'Whether someone else runs the region, so that it gets only public endpoints',
    permit_key String COMMENT 'The key that signs the permits of the region''s checks',
    at DateTime64(3, 'UTC') COMMENT 'When the token was issued or revoked'
)
ENGINE = ReplacingMergeTree(at)
ORDER BY region;

CREATE TABLE IF NOT EXISTS {secrets}.gateway_certificates
(
    host String COMMENT 'The name or address at which regions reach the gateway',
    port UInt16 COMMENT 'The port at which regions reach the gateway',
    certificate String COMMENT 'The self-signed certificate for that host, as PEM',
    key String COMMENT 'Its private key, as PEM',
    at DateTime64(3, 'UTC') COMMENT 'When a gateway last started with it'
)
ENGINE = ReplacingMergeTree(at)
ORDER BY host;

ALTER TABLE round_decisions ADD COLUMN IF NOT EXISTS cause LowCardinality(String) DEFAULT 'operator'
    COMMENT 'Who decided: operator, or false_passes if the dispatcher saw the region pass servers that were down';
ALTER TABLE round_decisions
    COMMENT COLUMN region 'The region whose round is discounted or restored',
    COMMENT COLUMN reason 'Why, in the words of the operator or the dispatcher';
CREATE OR REPLACE VIEW decisions AS SELECT * FROM round_decisions FINAL;

ALTER TABLE day_rounds
    COMMENT COLUMN cause 'Why it is discounted: region, fleet, portal, no_witness, false_passes or operator; empty if it counts';
CREATE OR REPLACE VIEW rounds AS SELECT * EXCEPT (build, members) FROM day_rounds WHERE build IN current_builds;

ALTER TABLE raw_checks
    COMMENT COLUMN total_ms 'Time for the whole check; null if the worker''s own load delayed the check, which makes its other times too long as well',
    COMMENT COLUMN last_region 'Whether this is a further try, after which no live region that may check the endpoint was left to try in this round';
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;
