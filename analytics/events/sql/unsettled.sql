-- Says whether another watched server may be about to have an outage, because it has failed one round, and whether
-- another may be about to recover.
SELECT countIf(fails = 1) > 0 AS outage, countIf(fails > 1) > 0 AS recovery
FROM (
    SELECT max(failed_rounds) AS fails FROM day_outages
    WHERE (build IN current_builds OR build = {preview:UInt64}) AND day >= toDate({now:DateTime('UTC')}) - 1
        AND url IN (SELECT url FROM endpoint_intervals)
    GROUP BY url, started_at
    HAVING max(ended_at) IS NULL
)
