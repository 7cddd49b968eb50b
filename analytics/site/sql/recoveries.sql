-- The outages that most recently ended with a pass.
SELECT url, started_at, assumeNotNull(ended_at) AS ended_at, reason
FROM day_outages AS o
WHERE build IN {builds:Array(UInt64)} AND o.ended_at IS NOT NULL AND failed_rounds >= 2 AND NOT retired
    AND url NOT IN (SELECT url FROM {hidden:Identifier})
ORDER BY ended_at DESC, url
LIMIT {limit:UInt32}
