-- The one write that makes a build visible. It writes nothing if a build that this one read has been replaced,
-- since that one's rows may have been deleted while they were read.
INSERT INTO day_builds (* EXCEPT built_at)
SELECT
    {day:Date}, {build:UInt64}, {replaces:UInt64}, {follows:UInt64}, {method:UInt16}, {rounds:UInt32},
    {closed_by:DateTime64(3, 'UTC')}, {inputs:UInt64}, {inserts:UInt64}, {checks:UInt64}, sum(digest)
FROM (
    -- A row is hashed as bytes, since the hash of a null is null. The last bits of a logarithm depend on the CPU.
    SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, chance, threshold, members))) AS digest FROM day_rounds WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(url, passed_rounds, failed_rounds, unmeasured_rounds) FROM day_verdicts WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_uptime WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_bands WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_outages WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT (build, members))) FROM day_incidents WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_census_endpoints WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_era_moves WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(formatRow('RowBinary', * EXCEPT build)) FROM day_tool_changes WHERE build = {build:UInt64}
    UNION ALL SELECT cityHash64(url, region, measured, passed, arrayMap(ms -> ifNull(ms, -1), [p50_ms, p95_ms, p99_ms]))
    FROM day_latency WHERE build = {build:UInt64}
)
HAVING (
    SELECT hasAll(arrayConcat(groupArray(build), [0, {build:UInt64}]), arrayConcat({month:Array(UInt64)}, [{follows:UInt64}, {carried:UInt64}]))
    FROM (SELECT max(build) AS build FROM day_builds GROUP BY day)
)
-- Nor if a check arrived meanwhile whose URL is yet to be masked.
AND NOT exists(
    SELECT 1 FROM work_endpoints WHERE build = {build:UInt64} AND url IN (SELECT bare_url FROM {secrets}.secret_urls WHERE bare_url != '')
)
