-- A watched server is checked at an interval of its own. The servers that share an interval have rounds of their own.
ALTER TABLE listing_labels
    ADD COLUMN IF NOT EXISTS every UInt32 COMMENT 'The seconds between its checks; 0 if it is checked in the ordinary rounds',
    ADD COLUMN IF NOT EXISTS slower_than_ms UInt32 COMMENT 'The operator is told if checks take longer than this; 0 for no limit';

CREATE OR REPLACE VIEW endpoint_intervals
(
    url String COMMENT 'An endpoint that a list gives an interval of its own',
    every UInt32 COMMENT 'The seconds between its checks. If its listings disagree, the shortest interval holds'
)
AS SELECT url, min(given.every) AS every
FROM listing_labels AS given FINAL
WHERE given.every > 0 AND (source, listing, url) IN (
    SELECT source, listing, url FROM listing_spans FINAL
    WHERE retired_at IS NULL AND url IN (SELECT url FROM listing_labels WHERE every > 0)
)
GROUP BY url;

ALTER TABLE raw_plans ADD COLUMN IF NOT EXISTS every UInt32
    COMMENT 'The interval, in seconds, of the watched servers that the round is for; 0 for an ordinary round';
CREATE OR REPLACE VIEW plans AS SELECT * EXCEPT sequence FROM raw_plans FINAL;

ALTER TABLE day_rounds ADD COLUMN IF NOT EXISTS every UInt32
    COMMENT 'The interval, in seconds, of the watched servers that the round is for; 0 for an ordinary round';
CREATE OR REPLACE VIEW rounds AS SELECT * EXCEPT (build, members) FROM day_rounds WHERE build IN current_builds;

-- Each verdict weighs as much as its round is long. A day that can no longer be built again takes the default length.
ALTER TABLE day_verdicts
    ADD COLUMN IF NOT EXISTS passed_seconds UInt32 DEFAULT 1800 * passed,
    ADD COLUMN IF NOT EXISTS failed_seconds UInt32 DEFAULT 1800 * failed,
    ADD COLUMN IF NOT EXISTS squared_seconds UInt64 DEFAULT 1800 * 1800 * (passed + failed),
    ADD COLUMN IF NOT EXISTS raw_passed_seconds UInt32 DEFAULT 1800 * raw_passed,
    ADD COLUMN IF NOT EXISTS raw_failed_seconds UInt32 DEFAULT 1800 * raw_failed,
    ADD COLUMN IF NOT EXISTS first_passed_seconds UInt32 DEFAULT 1800 * first_passed,
    ADD COLUMN IF NOT EXISTS first_failed_seconds UInt32 DEFAULT 1800 * first_failed;

CREATE OR REPLACE VIEW uptime_daily
(
    day Date COMMENT 'The UTC day',
    url String,
    planned UInt32 COMMENT 'Rounds of that day in which the endpoint was planned',
    passed UInt32 COMMENT 'Those with the verdict pass',
    failed UInt32 COMMENT 'Those with the verdict fail',
    passed_seconds UInt32 COMMENT 'The total length of the rounds that passed',
    failed_seconds UInt32 COMMENT 'The total length of the rounds that failed'
)
AS SELECT day, url, planned, passed, failed, passed_seconds, failed_seconds FROM day_verdicts WHERE build IN current_builds;

ALTER TABLE day_uptime COMMENT COLUMN uptime
    'The share of the measured time that passed, which is passed / (passed + failed) if all rounds are equally long; null with no pass or fail';
CREATE OR REPLACE VIEW uptime_30d AS SELECT * EXCEPT build FROM day_uptime WHERE build IN current_builds;
