SELECT region, day, measured, passed, p50_ms, p95_ms
FROM day_latency
PREWHERE build IN {builds:Array(UInt64)}
WHERE url = {url:String}
