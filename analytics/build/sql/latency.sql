INSERT INTO day_latency (day, build, url, region, measured, passed, reachability, p50_ms, p95_ms, p99_ms)
SELECT {day:Date}, {build:UInt64}, url, region, measured, passes, passes / measured, times[1], times[2], times[3]
FROM (
    SELECT
        endpoint, region, count() AS measured, countIf(passed) AS passes,
        if(
            countIf(passed AND total_ms IS NOT NULL) = 0, [NULL],
            quantilesExactIf(0.5, 0.95, 0.99)(assumeNotNull(total_ms), passed AND total_ms IS NOT NULL)
        ) AS times
    FROM work_checks
    WHERE build = {build:UInt64} AND attempt = 1 AND (passed OR failed)
        AND key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
    GROUP BY GROUPING SETS ((endpoint, region), (region))
) AS timed
LEFT JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
