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
    COMMENT 'operator for the operator''s decision, or false_passes where the dispatcher saw the region pass servers that were down';
CREATE OR REPLACE VIEW decisions AS SELECT * FROM round_decisions FINAL;
