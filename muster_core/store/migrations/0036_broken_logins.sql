-- Counts broken logins beside the bands, and records when a login breaks or is mended.
ALTER TABLE day_observations ADD COLUMN IF NOT EXISTS login_judged_in Nullable(DateTime('UTC'));

CREATE TABLE IF NOT EXISTS day_login_changes
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    url String COMMENT 'The endpoint',
    round DateTime('UTC') COMMENT 'The round that first saw the change',
    from_clients Array(LowCardinality(String)) COMMENT 'The official clients whose users could not log in before',
    to_clients Array(LowCardinality(String)) COMMENT 'Those whose users cannot log in now; empty if the login is mended'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, round)
SETTINGS old_parts_lifetime = 10;
CREATE VIEW IF NOT EXISTS login_changes AS SELECT * EXCEPT build FROM day_login_changes WHERE build IN current_builds;

ALTER TABLE day_bands
    ADD COLUMN IF NOT EXISTS login_broken Nullable(UInt32)
        COMMENT 'Those of the gated endpoints whose login is broken for at least one official client; null on a day built before they were counted';
CREATE OR REPLACE VIEW uptime_bands AS
SELECT day_bands.* EXCEPT build, toUInt8(arrayCount(measured -> measured BETWEEN day - 29 AND day, measured_days)) AS window_days
FROM day_bands
CROSS JOIN (SELECT groupArray(day) AS measured_days FROM analysed_days WHERE rounds > 0) AS calendar
WHERE build IN current_builds;
ALTER TABLE uptime_bands
    COMMENT COLUMN window_days 'How many of the 30 days had rounds. Fewer days hold fewer failures, so compare only equal spans';
