-- Says when each pass of a watched server was answered. A try can wait for a hung server until long after the next round
-- has begun, so the server may not have worked at the start of a round that it passed.
-- The time is never after the round closed, because a worker's clock may be ahead.
SELECT url, round, least(toDateTime(intDiv(answered_ms, 1000), 'UTC'), toDateTime(closes_at, 'UTC')) AS answered_at
FROM (
    SELECT url, round, min(toUnixTimestamp64Milli(checked_at) + ifNull(total_ms, 0)) AS answered_ms
    FROM raw_checks FINAL
    WHERE $rounds AND url IN ($urls) AND outcome IN ('up', 'gated') AND round IN (SELECT round FROM raw_plans WHERE $rounds AND every > 0)
    GROUP BY url, round
) AS passed
JOIN (SELECT round, closes_at FROM raw_plans FINAL WHERE $rounds) AS planned USING round
