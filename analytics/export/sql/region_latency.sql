SELECT day, region, measured, passed, reachability, p50_ms, p95_ms, p99_ms FROM day_latency WHERE build = {build:UInt64} AND url = ''
