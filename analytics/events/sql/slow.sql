-- Says of each endpoint with a limit whether it is slow. The state changes only when the latest few checks all agree.
-- A deep check does more, so it is left out.
WITH limits AS (
    SELECT url, min(slower_than_ms) AS limit_ms FROM listing_labels FINAL
    WHERE slower_than_ms > 0 AND (source, listing, url) IN (SELECT source, listing, url FROM listing_spans FINAL WHERE retired_at IS NULL)
    GROUP BY url
)
SELECT url, latest[1].1 AS round, latest[-1].1 AS at, if(over > 0, 'slow', '') AS state,
    toJSONString(map('limit_ms', limit_ms, 'total_ms', latest[1].2)) AS details
FROM (
    SELECT url, any(limit_ms) AS limit_ms,
        arraySlice(arrayReverseSort(groupArray((round, assumeNotNull(total_ms)))), 1, {slow_checks:UInt8}) AS latest,
        arrayCount(check -> check.2 > limit_ms, latest) AS over
    FROM raw_checks FINAL JOIN limits USING url
    WHERE round BETWEEN {now:DateTime('UTC')} - INTERVAL 1 DAY AND {now:DateTime('UTC')} AND url IN (SELECT url FROM limits)
        AND outcome IN ('up', 'gated') AND total_ms IS NOT NULL AND NOT deep
    GROUP BY url
)
WHERE length(latest) = {slow_checks:UInt8} AND over IN (0, {slow_checks:UInt8})
