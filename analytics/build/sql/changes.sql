-- Each round in which a counted check saw another era or tool hash than was last seen, up to 30 days before.
-- An earlier day stands as one check at its start.
WITH seen AS (
    SELECT endpoint, round, attempt, era, tool_hash
    FROM work_checks
    WHERE build = {build:UInt64} AND (passed OR failed)
    UNION ALL
    SELECT endpoint, toDateTime(day, 'UTC'), 1, ifNull(era, ''), ifNull(tool_hash, '')
    FROM day_observations
    WHERE build IN {month:Array(UInt64)} AND day < {day:Date}
),
varying AS (
    SELECT endpoint FROM seen GROUP BY endpoint
    HAVING minIf(cityHash64(era), era != '') != maxIf(cityHash64(era), era != '')
        OR minIf(cityHash64(tool_hash), tool_hash != '') != maxIf(cityHash64(tool_hash), tool_hash != '')
)
SELECT is_era, url, round, before, after
FROM (
    SELECT
        endpoint, round, attempt, is_era, after,
        lag(after) OVER (PARTITION BY endpoint, is_era ORDER BY round, attempt) AS before
    FROM (
        SELECT * FROM seen
        WHERE endpoint IN varying
            AND cityHash64(endpoint, round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
    )
    ARRAY JOIN [true, false] AS is_era, [toString(era), tool_hash] AS after
    WHERE after != ''
) AS compared
JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
WHERE toDate(round) = {day:Date} AND before != '' AND before != after
