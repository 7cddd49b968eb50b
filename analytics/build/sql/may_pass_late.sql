-- The checks of watched servers in the open rounds that allow a late try, unless the server has passed that round.
SELECT url, toUInt32(round), reason, platform, statuses FROM raw_checks
WHERE toDate(round) >= toDate({now:DateTime('UTC')}) - 1 AND url IN (SELECT url FROM endpoint_intervals) AND round IN (
    SELECT round FROM plans
    WHERE round >= {now:DateTime('UTC')} - INTERVAL 1 DAY AND every > {waking:UInt32} AND closes_at > {now:DateTime('UTC')}
)
QUALIFY NOT max(outcome IN ('up', 'gated')) OVER (PARTITION BY url, round)
