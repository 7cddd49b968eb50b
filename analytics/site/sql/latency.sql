-- For each region, whichever of the last two days has more checks: a day that has just begun says little.
SELECT region, day, measured, passed, p50_ms, p95_ms
FROM day_latency
WHERE build IN {two_days:Array(UInt64)} AND url = {url:String}
ORDER BY region, measured DESC, day DESC
LIMIT 1 BY region
