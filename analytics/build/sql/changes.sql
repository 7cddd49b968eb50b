-- Finds each round in which a counted check saw another era or list of tools than the check before it. What
-- the previous 30 days last saw is added as one check at time zero.
WITH
    today AS (SELECT * FROM work_checks WHERE build = {build:UInt64} AND (passed OR failed)),
    earlier AS (SELECT * FROM work_earlier WHERE build = {build:UInt64}),
    varying AS (
        SELECT endpoint FROM (
            SELECT endpoint, CAST(cityHash64(era), 'UInt64') AS e, cityHash64(tool_hash) AS t FROM today
            UNION ALL
            SELECT endpoint, cityHash64(era), cityHash64(tool_hash) FROM earlier
        )
        GROUP BY endpoint
        HAVING minIf(e, e != cityHash64('')) != maxIf(e, e != cityHash64(''))
            OR minIf(t, t != cityHash64('')) != maxIf(t, t != cityHash64(''))
    )
SELECT is_era, url, round, before, after
FROM (
    SELECT
        endpoint, round, attempt, is_era, after,
        lag(after) OVER (PARTITION BY endpoint, is_era ORDER BY round, attempt) AS before
    FROM (
        SELECT endpoint, round, attempt, era, tool_hash FROM today
        WHERE endpoint IN varying
            AND cityHash64(endpoint, round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
        UNION ALL
        SELECT endpoint, toDateTime(0, 'UTC'), 0, era, tool_hash FROM earlier WHERE endpoint IN varying
    )
    ARRAY JOIN [true, false] AS is_era, [toString(era), tool_hash] AS after
    WHERE after != ''
) AS compared
JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
WHERE before != '' AND before != after
