-- The work_ tables are empty between builds, so they need no filling.
ALTER TABLE work_checks DROP COLUMN IF EXISTS is_plan_entry;

ALTER TABLE work_endpoints
    ADD COLUMN IF NOT EXISTS rounds Array(DateTime('UTC')) COMMENT 'Those in which it was planned',
    ADD COLUMN IF NOT EXISTS regions Array(LowCardinality(String)) COMMENT 'The region of each';

-- What was last observed of an endpoint in the 29 days before. An empty word was not observed.
CREATE TABLE IF NOT EXISTS work_earlier
(
    build UInt64,
    endpoint UInt64,
    days UInt8 COMMENT 'The number of days that observed it',
    gated Bool,
    era LowCardinality(String),
    tool_hash String,
    access LowCardinality(String),
    known_access LowCardinality(String) COMMENT 'The last that was not unknown'
)
ENGINE = MergeTree
PARTITION BY build
ORDER BY tuple()
SETTINGS fsync_after_insert = 0, fsync_part_directory = 0, old_parts_lifetime = 10;

-- Only the build after it reads this, and none goes on from a build of an earlier release.
ALTER TABLE day_observations ADD COLUMN IF NOT EXISTS checks UInt32 COMMENT 'The number of checks that the row rests on';
