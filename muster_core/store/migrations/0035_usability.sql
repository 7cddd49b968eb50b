-- Records what decides whether people can use a server that answers: its login, and what its tools cost.
ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS tool_tokens Nullable(UInt32)
        COMMENT 'An estimate of the tokens that the tool list takes in a model''s context; null unless this check reviewed the list' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS mcp_apps Nullable(Bool)
        COMMENT 'Whether a tool has a user interface (MCP Apps); null unless this check reviewed the list' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS login_failing_clients Array(LowCardinality(String))
        COMMENT 'The official clients whose users cannot log in; empty if all can, or if this check did not review the login' CODEC(ZSTD(3));
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

ALTER TABLE day_observations
    ADD COLUMN IF NOT EXISTS tool_tokens Nullable(UInt32),
    ADD COLUMN IF NOT EXISTS mcp_apps Nullable(Bool),
    ADD COLUMN IF NOT EXISTS login_failing_clients Array(LowCardinality(String));

ALTER TABLE day_census_endpoints
    ADD COLUMN IF NOT EXISTS tool_tokens Nullable(UInt32) COMMENT 'An estimate of the tokens that the tool list takes in a model''s context',
    ADD COLUMN IF NOT EXISTS mcp_apps Nullable(Bool) COMMENT 'Whether a tool has a user interface (MCP Apps)',
    ADD COLUMN IF NOT EXISTS login_failing_clients Array(LowCardinality(String))
        COMMENT 'The official clients whose users cannot log in, as the latest review of the login found';
CREATE OR REPLACE VIEW census_endpoints AS SELECT * EXCEPT build FROM day_census_endpoints WHERE build IN current_builds;
