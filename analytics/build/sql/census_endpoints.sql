-- Each endpoint that was in the catalog or checked that day, with what the last 7 days observed of it.
INSERT INTO day_census_endpoints (day, build, url, host, provider, checked_at, outcome, reason, findings, era, $carried_fields)
SELECT
    {day:Date}, {build:UInt64}, url, place.1, place.2,
    seen.* EXCEPT url REPLACE (if(outcome = '', 'unmeasured', outcome) AS outcome, if(era = '', 'unknown', era) AS era)
FROM (
    SELECT url, argMax((host, provider), (planned, added_at, host, provider)) AS place
    FROM (
        SELECT url, host, provider, 1 AS planned, toDateTime64(0, 3, 'UTC') AS added_at FROM work_endpoints WHERE build = {build:UInt64}
        UNION ALL
        SELECT url, host, provider, 0, added_at FROM listings
        WHERE toDate(added_at) <= {day:Date}
            AND (retired_at IS NULL OR retired_at > greatest(added_at, toDateTime64({day:Date}, 3, 'UTC')))
    )
    GROUP BY url
) AS present
LEFT JOIN (
    SELECT
        url,
        toNullable(argMax(o.checked_at, day)) AS checked_at,
        toString(argMax(o.outcome, day)) AS outcome,
        argMax(o.reason, day) AS reason,
        arraySort(arrayDistinct(arrayConcat(argMax(o.findings, day), argMaxIf(deep_findings, day, deep)))) AS findings,
        ifNull(argMax(o.era, day), '') AS era,
        $latest_by_day
    FROM day_observations AS o
    WHERE build IN {week:Array(UInt64)}
    GROUP BY url
) AS seen USING url
