-- Each value's share on a day and on an earlier one, over all endpoints and over the same endpoints.
-- The same endpoints are those whose value is known on both days, so one that comes, goes or falls silent moves nothing.
-- A provider counts under each value that it has. The empty value stands for the whole population.
-- A longer window holds more failures, so bands are compared only where an endpoint has as many days in both.
WITH
    standing AS (
        SELECT day, cityHash64(url) AS endpoint, entry.1 AS dimension, entry.2 AS value, 0 AS days
        FROM census_endpoints
        ARRAY JOIN [$headlines] AS entry
        WHERE day IN ({day:Date}, {since:Date})
        UNION ALL
        SELECT day, cityHash64(url), 'band', ifNull(band, ''), days_observed FROM uptime_30d WHERE day IN ({day:Date}, {since:Date})
    ),
    paired AS (
        SELECT endpoint, dimension, anyIf(value, day = {since:Date}) AS was, anyIf(value, day = {day:Date}) AS is,
            countIf(value NOT IN ('', 'unknown', 'unmeasured')) = 2 AS on_both, on_both AND min(days) = max(days) AS alike
        FROM standing
        GROUP BY dimension, endpoint
    ),
    present AS (SELECT day, url, provider FROM census_endpoints WHERE day IN ({day:Date}, {since:Date})),
    -- An endpoint keeps its band for 30 days after it leaves the census.
    owners AS (
        SELECT cityHash64(url) AS endpoint, argMax(cityHash64(provider), day) AS owner
        FROM (
            SELECT * FROM present
            UNION ALL
            SELECT day, url, provider FROM census_endpoints
            WHERE day BETWEEN {since:Date} - 29 AND {day:Date} AND url IN (
                SELECT url FROM uptime_30d WHERE day IN ({day:Date}, {since:Date}) AND url NOT IN (SELECT url FROM present)
            )
        )
        GROUP BY endpoint
    ),
    counted AS (
        SELECT
            dimension, value,
            [countIf(side = 1), countIf(side = 2), countIf(side = 1 AND alike), countIf(side = 2 AND alike),
                uniqExactIf(owner, side = 1), uniqExactIf(owner, side = 2),
                uniqExactIf(owner, side = 1 AND alike), uniqExactIf(owner, side = 2 AND alike),
                countIf(side = 2 AND on_both)] AS counts
        FROM paired
        LEFT JOIN owners USING endpoint
        ARRAY JOIN [was, is] AS seen, [1, 2] AS side
        ARRAY JOIN [seen, ''] AS value
        WHERE seen != ''
        GROUP BY dimension, value
    )
SELECT
    dimension, value,
    shares[1] AS share_before,
    if(comparable, shares[2] - shares[1], NULL) AS change,
    totals[4] AS same_endpoints,
    shares[4] - shares[3] AS same_endpoints_change,
    if(comparable, shares[6] - shares[5], NULL) AS provider_change,
    shares[8] - shares[7] AS same_endpoints_provider_change
FROM (
    SELECT dimension, value, counts, totals, arrayMap((part, whole) -> part / nullIf(whole, 0), counts, totals) AS shares,
        10 * totals[4] >= 9 * totals[9] AS comparable
    FROM (SELECT *, maxForEach(counts) OVER (PARTITION BY dimension) AS totals FROM counted)
)
WHERE value != ''
ORDER BY dimension, greatest(counts[1], counts[2]) DESC, value
