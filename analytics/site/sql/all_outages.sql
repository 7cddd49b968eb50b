-- The outages that began or ended last.
SELECT url, started_at, max(o.ended_at) AS ended_at, argMax(o.reason, day) AS reason, max(o.retired) AS retired
FROM day_outages AS o
WHERE build IN {builds:Array(UInt64)} AND o.failed_rounds >= 2 AND url NOT IN (SELECT url FROM {hidden:Identifier})
GROUP BY url, started_at
ORDER BY ifNull(ended_at, started_at) DESC, url
LIMIT {limit:UInt32}
