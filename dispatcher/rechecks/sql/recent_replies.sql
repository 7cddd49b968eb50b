-- Counts the replies to a region's latest scheduled checks, which show that the region's own network works.
-- Only each endpoint's last check counts, so that replies from before an outage of the region soon drop out.
SELECT countIf(replied)
FROM (
    SELECT argMax(first_byte_ms IS NOT NULL AND outcome != 'unmeasured', checked_at) AS replied
    FROM raw_checks
    WHERE region = {region:String} AND round >= toDateTime({since:UInt32})
    GROUP BY url
    ORDER BY max(checked_at) DESC
    LIMIT 20
)
