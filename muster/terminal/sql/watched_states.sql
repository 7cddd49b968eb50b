-- The latest verdicts of each watched server that has had a round since `since`, with its latest outage.
-- `lost` counts the unmeasured rounds since its last pass or failure. A preview's do not count, since they may still be open.
WITH
    (build IN current_builds OR build = {preview:UInt64}) AND day >= toDate({since:DateTime('UTC')})
        AND url IN (SELECT url FROM endpoint_intervals) AS wanted
SELECT url, passed_at, failed_at, lost, lost_reason, started_at, ended_at, reason
FROM (
    SELECT url, max(arrayMax(passed_rounds)) AS passed_at, max(arrayMax(failed_rounds)) AS failed_at,
        arrayCount(one -> one > greatest(passed_at, failed_at, {since:DateTime('UTC')}), groupUniqArrayArrayIf(unmeasured_rounds, build IN current_builds)) AS lost,
        toString(argMaxIf(unmeasured_reason, arrayMax(unmeasured_rounds), unmeasured_reason != '')) AS lost_reason
    FROM day_verdicts WHERE wanted
    GROUP BY url
) AS judged
LEFT JOIN (
    SELECT url, toNullable(o.started_at) AS started_at, max(o.ended_at) AS ended_at, toString(argMax(o.reason, o.failed_rounds)) AS reason
    FROM day_outages AS o WHERE wanted AND o.failed_rounds >= 2
    GROUP BY url, o.started_at
    ORDER BY o.started_at DESC
    LIMIT 1 BY url
) AS outage USING url
WHERE lost > 0 OR greatest(passed_at, failed_at) >= {since:DateTime('UTC')}
