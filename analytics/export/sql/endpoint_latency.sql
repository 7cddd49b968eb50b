SELECT day, public_url(t.url) AS url, region, measured, passed, reachability, p50_ms, p95_ms, p99_ms
FROM day_latency AS t WHERE build = {build:UInt64} AND t.url != ''
