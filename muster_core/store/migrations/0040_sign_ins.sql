CREATE TABLE IF NOT EXISTS {secrets}.sign_ins
(
    url String COMMENT 'The endpoint: normalised, with secrets masked',
    signed_in_at DateTime('UTC') COMMENT 'When the operator signed in, or forgot the sign-in',
    revision UInt32 COMMENT 'Counts the dispatcher''s changes to this sign-in',
    state LowCardinality(String) COMMENT 'active, refreshing, ended or forgotten',
    problem String COMMENT 'Why the sign-in has ended, or why its last refresh failed',
    since DateTime('UTC') COMMENT 'When it ended, or when its refreshes began to fail',
    public Bool COMMENT 'Whether the operator let the endpoint be published',
    tokens String COMMENT 'Its OAuth client and tokens, as JSON; empty once it is forgotten',
    -- A new sign-in outranks every revision of the one before, so a late refresh cannot bring that one back.
    version UInt64 MATERIALIZED bitShiftLeft(toUInt64(signed_in_at), 32) + revision
)
ENGINE = ReplacingMergeTree(version)
ORDER BY url;
