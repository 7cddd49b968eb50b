-- Each round in which a counted check saw another value of a column than was last seen, up to 30 days before.
-- Attempt 0 stands for an earlier day.
WITH seen AS (
    SELECT endpoint, round, attempt, {column:Identifier} AS value
    FROM work_checks
    WHERE build = {build:UInt64} AND (passed OR failed) AND value != ''
    UNION ALL
    SELECT endpoint, toDateTime(day, 'UTC'), 0, assumeNotNull({column:Identifier})
    FROM day_observations
    WHERE build IN {month:Array(UInt64)} AND day < {day:Date} AND {column:Identifier} != ''
),
varying AS (
    SELECT endpoint FROM seen GROUP BY endpoint
    HAVING min(cityHash64(value)) != max(cityHash64(value))
)
SELECT url, round, before, after
FROM (
    SELECT
        endpoint, round, attempt, toString(value) AS after,
        lag(after) OVER (PARTITION BY endpoint ORDER BY round, attempt) AS before
    FROM seen
    WHERE endpoint IN varying AND (
        attempt = 0
        OR cityHash64(endpoint, round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
    )
) AS compared
JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
WHERE attempt > 0 AND before != '' AND before != after
