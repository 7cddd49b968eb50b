-- Says when each pass of a watched server was answered. A try can wait for a hung server until long after the next round
-- has begun, so the server may not have worked at the start of a round that it passed. Only the checks that count in the
-- given verdicts are used. The time is never after the round closed, because a worker's clock may be ahead.
WITH
    watched_rounds AS (SELECT round, closes_at FROM plans WHERE $rounds AND every > 0),
    (
        SELECT groupArray((url, uncounted)) FROM day_verdicts
        WHERE $verdicts AND arrayExists(one -> one IN (SELECT round FROM watched_rounds), passed_rounds)
    ) AS passers
SELECT url, round, least(toDateTime(intDiv(answered_ms, 1000), 'UTC'), toDateTime(closes_at, 'UTC')) AS answered_at
FROM (
    SELECT url, round, min(toUnixTimestamp64Milli(checked_at) + ifNull(total_ms, 0)) AS answered_ms
    FROM raw_checks FINAL
    WHERE $rounds AND url IN (SELECT arrayJoin(passers).1) AND outcome IN ('up', 'gated')
        AND (url, round, attempt) NOT IN (SELECT (arrayJoin(passers) AS passer).1, (arrayJoin(passer.2) AS lost).1, lost.2)
    GROUP BY url, round
) AS passed
JOIN watched_rounds USING round
