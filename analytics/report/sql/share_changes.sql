-- Each value's share on a day and on an earlier one, over all endpoints and over those present on both days.
-- A longer window holds more failures, so bands are compared only where an endpoint has as many days in both.
WITH
    standing AS (
        SELECT day, url, entry.1 AS dimension, entry.2 AS value, 0 AS days
        FROM census_endpoints
        ARRAY JOIN [$headlines] AS entry
        WHERE day IN ({day:Date}, {since:Date})
        UNION ALL
        SELECT day, url, 'band', ifNull(band, ''), days_observed FROM uptime_30d WHERE day IN ({day:Date}, {since:Date})
    ),
    paired AS (
        SELECT dimension, anyIf(value, day = {since:Date}) AS was, anyIf(value, day = {day:Date}) AS is,
            count() = 2 AS on_both, on_both AND min(days) = max(days) AS alike
        FROM standing
        GROUP BY dimension, url
    ),
    counted AS (
        SELECT
            dimension, value,
            countIf(side = 1) AS earlier, countIf(side = 2) AS later,
            countIf(side = 1 AND alike) AS same_earlier, countIf(side = 2 AND alike) AS same_later,
            countIf(side = 2 AND on_both) AS stayed
        FROM paired
        ARRAY JOIN [was, is] AS value, [1, 2] AS side
        WHERE value != ''
        GROUP BY dimension, value
    )
SELECT
    dimension, value,
    earlier / nullIf(sum(earlier) OVER whole, 0) AS share_before,
    if(10 * sum(same_later) OVER whole >= 9 * sum(stayed) OVER whole, later / nullIf(sum(later) OVER whole, 0) - share_before, NULL) AS change,
    same_later / nullIf(sum(same_later) OVER whole, 0) - same_earlier / nullIf(sum(same_earlier) OVER whole, 0) AS same_endpoints_change
FROM counted
WINDOW whole AS (PARTITION BY dimension)
ORDER BY dimension, greatest(earlier, later) DESC, value
