SELECT region, day, measured, passed, p50_ms, p95_ms
FROM day_latency
WHERE build IN {builds:Array(UInt64)} AND url = {url:String}
