-- The outages of these endpoints that touch the 30 days, the latest first.
SELECT url, started_at, max(o.ended_at) AS ended_at, any(o.reason) AS reason, max(o.failed_rounds) AS failed_rounds
FROM day_outages AS o
WHERE build IN {builds:Array(UInt64)} AND url IN {urls:Array(String)} AND o.failed_rounds >= 2
GROUP BY url, started_at
ORDER BY started_at DESC, url
