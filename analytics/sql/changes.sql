-- Each round in which a counted check saw another value of a column than was last seen, up to 30 days before.
WITH
    seen AS (
        SELECT endpoint, round, attempt, toString({column:Identifier}) AS value
        FROM work_checks
        WHERE build = {build:UInt64} AND (passed OR failed) AND value != ''
            AND key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
        UNION ALL
        SELECT cityHash64(url), toDateTime(day, 'UTC'), 0, toString(assumeNotNull({column:Identifier}))
        FROM day_observations
        WHERE build IN {month:Array(UInt64)} AND day < {day:Date} AND {column:Identifier} != ''
    )
SELECT url, round, before, value AS after
FROM (
    SELECT endpoint, round, attempt, value, lag(value) OVER (PARTITION BY endpoint ORDER BY round, attempt) AS before
    FROM seen
    WHERE endpoint IN (SELECT endpoint FROM seen GROUP BY endpoint HAVING min(cityHash64(value)) != max(cityHash64(value)))
) AS compared
JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
WHERE attempt > 0 AND before != '' AND before != value
