-- A digest of a build's figures.
SELECT sum(digest) AS fingerprint
FROM (
    -- A row is hashed as bytes, since the hash of a null is null. The last bits of a logarithm depend on the CPU.
    SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, chance, threshold, members))) AS digest FROM day_rounds WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(url, passed_rounds, failed_rounds, unmeasured_rounds) FROM day_verdicts WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_uptime WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_bands WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, causes))) FROM day_outages WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, members))) FROM day_incidents WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_census_endpoints WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_era_moves WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, server_version))) FROM day_tool_changes WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(url, region, measured, passed, arrayMap(ms -> ifNull(ms, -1), [p50_ms, p95_ms, p99_ms]))
    FROM day_latency WHERE build = {build:UInt64}
)
