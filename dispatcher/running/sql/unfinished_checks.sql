-- The planned endpoints of a round that have not passed, with the checks that were made of each.
SELECT url, planned.region, made.tries
FROM (SELECT url, region FROM planned_checks WHERE round = toDateTime({round:UInt32})) AS planned
LEFT JOIN
(
    SELECT url, max(outcome IN ('up', 'gated')) AS passed, arraySort(groupArray((
        attempt, toString(region), toFloat64(checked_at), toString(outcome), toString(reason),
        toBool(outcome != 'degraded' AND first_byte_ms IS NULL AND reason IN {silent:Array(String)}), witnessed,
        ifNull(platform, ''), statuses
    ))) AS tries
    FROM checks
    WHERE round = toDateTime({round:UInt32})
    GROUP BY url
) AS made USING url
WHERE NOT made.passed
