ALTER TABLE day_tool_changes ADD COLUMN IF NOT EXISTS server_version Nullable(String)
    COMMENT 'The version that the server gave for itself when it first showed the new definitions';
CREATE OR REPLACE VIEW tool_changes AS SELECT * EXCEPT build FROM day_tool_changes WHERE build IN current_builds;

-- Rounds differ in length, so uptime can be worked out from the verdicts only if each one carries its weight.
CREATE OR REPLACE VIEW verdicts
(
    day Date COMMENT 'The UTC day of the round',
    url String COMMENT 'The endpoint',
    round DateTime('UTC') COMMENT 'The start of the round',
    verdict String COMMENT 'pass, fail or unmeasured',
    seconds UInt32 COMMENT 'The length of the round, which is the weight of a pass or a fail in uptime'
)
AS SELECT day, url, round, verdict, round_seconds AS seconds
FROM (
    SELECT day, url, round, multiIf(n <= passed, 'pass', n <= passed + failed, 'fail', 'unmeasured') AS verdict
    FROM day_verdicts
    ARRAY JOIN arrayConcat(passed_rounds, failed_rounds, unmeasured_rounds) AS round, range(1, planned + 1) AS n
    WHERE build IN current_builds
) AS judged
LEFT JOIN (SELECT round, round_seconds FROM plans) AS lengths USING round;
