-- The outages that began, ended or gained a reason last.
SELECT
    url, started_at, max(o.ended_at) AS ended_at, max(o.retired) AS retired,
    argMax(o.causes, day)::Array(Tuple(String, UInt32, DateTime('UTC'), DateTime('UTC'))) AS causes
FROM day_outages AS o
WHERE build IN {builds:Array(UInt64)} AND o.failed_rounds >= 2 AND url NOT IN (SELECT url FROM {hidden:Identifier})
GROUP BY url, started_at
ORDER BY ifNull(ended_at, greatest(started_at, arrayMax(causes.3))) DESC, url
LIMIT {limit:UInt32}
