-- Analytics works a day at a time. It writes a day's rows under a new build number, then names that build
-- here. Views show only the builds named here, so a day changes all at once or not at all.
CREATE TABLE IF NOT EXISTS day_builds
(
    day Date COMMENT 'The UTC day',
    build UInt64 COMMENT 'The number of the build that holds the day''s figures',
    replaces UInt64 COMMENT 'The day''s build before this one',
    follows UInt64 COMMENT 'The build of the preceding analysed day that this one continues',
    method UInt16 COMMENT 'The version of the method',
    rounds UInt32 COMMENT 'The number of closed rounds in the figures',
    closed_by DateTime64(3, 'UTC') COMMENT 'When the last of them closed',
    inputs UInt64 COMMENT 'A digest of the day''s closed rounds, catalog events and decisions',
    inserts UInt64 COMMENT 'A digest of the latest inserts into the day''s checks and plans',
    checks UInt64 COMMENT 'A digest of the checks and plans of the closed rounds',
    fingerprint UInt64 COMMENT 'A digest of the day''s figures: it changes only when they do',
    built_at DateTime('UTC') DEFAULT now() COMMENT 'When the build was finished'
)
ENGINE = ReplacingMergeTree(build)
ORDER BY day;

CREATE VIEW IF NOT EXISTS current_builds AS SELECT max(build) AS build FROM day_builds GROUP BY day;

CREATE VIEW IF NOT EXISTS analysed_days AS
SELECT day, method, rounds, closed_by, fingerprint, built_at FROM day_builds FINAL;

-- Days whose raw checks were deleted. They are never built again.
CREATE TABLE IF NOT EXISTS expired_days (day Date) ENGINE = ReplacingMergeTree ORDER BY day;

-- Who is analysing. A claim that is not renewed lapses.
CREATE TABLE IF NOT EXISTS analysis_claims
(
    claim UUID,
    released Bool,
    renewed_at DateTime64(3, 'UTC') DEFAULT now64(3)
)
ENGINE = MergeTree
ORDER BY renewed_at
TTL toDateTime(renewed_at) + INTERVAL 1 HOUR
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0;

-- The work_ tables hold a day's input while it is being built. `endpoint` is cityHash64(url).
CREATE TABLE IF NOT EXISTS work_endpoints
(
    build UInt64,
    endpoint UInt64,
    url String,
    host String,
    provider String
)
ENGINE = MergeTree
PARTITION BY build
ORDER BY tuple()
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0, old_parts_lifetime = 10;

-- Attempt 0 is the plan's entry.
CREATE TABLE IF NOT EXISTS work_checks
(
    build UInt64,
    endpoint UInt64,
    round DateTime('UTC'),
    region LowCardinality(String),
    attempt UInt8,
    passed Bool,
    failed Bool,
    replied Bool,
    reason LowCardinality(String),
    total_ms Nullable(UInt32),
    era LowCardinality(String),
    tool_hash String,
    key UInt64 ALIAS cityHash64(endpoint, round, attempt)
)
ENGINE = MergeTree
PARTITION BY build
ORDER BY tuple()
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0, old_parts_lifetime = 10,
    min_bytes_for_wide_part = 1000000, max_bytes_to_merge_at_max_space_in_pool = 1;

CREATE TABLE IF NOT EXISTS work_uncounted (build UInt64, key UInt64)
ENGINE = MergeTree
PARTITION BY build
ORDER BY tuple()
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0, old_parts_lifetime = 10;
