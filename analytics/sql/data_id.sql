-- Hashes a build's figures, without the names of servers or any word that a server chose.
-- Published citations hold the result, so a change to this query needs a new version of the method.
-- Each row is hashed as text, because the hash of a null is null, and a column's type may be widened later.
SELECT sum(cityHash64(figures))
FROM (
    SELECT toString((day, planned, passed, failed, round(uptime, 9), round(first_try_uptime, 9), band, provisional, gated)) AS figures
    FROM day_uptime WHERE build = {build:UInt64}
    UNION ALL SELECT toString((passed_rounds, failed_rounds, unmeasured_rounds)) FROM day_verdicts WHERE build = {build:UInt64}
    UNION ALL SELECT toString((day, band, endpoints, listings, hosts, providers, login_broken)) FROM day_bands WHERE build = {build:UInt64}
    UNION ALL SELECT toString((dimension, if(dimension IN ($word_dimensions), '', value), endpoints, hosts, providers, endpoint_total))
    FROM day_census WHERE build = {build:UInt64}
    UNION ALL SELECT toString((round, region, planned, measured, failed, discounted)) FROM day_rounds WHERE build = {build:UInt64}
    UNION ALL SELECT toString((started_at, ended_at, failed_rounds)) FROM day_outages WHERE build = {build:UInt64}
    UNION ALL SELECT toString((started_at, ended_at, endpoints, failed_rounds)) FROM day_incidents WHERE build = {build:UInt64}
    UNION ALL SELECT toString((region, measured, passed, p50_ms, p95_ms, p99_ms)) FROM day_latency WHERE build = {build:UInt64}
    UNION ALL SELECT toString((round, from_era, to_era)) FROM day_era_moves WHERE build = {build:UInt64}
    UNION ALL SELECT toString(round) FROM day_tool_changes WHERE build = {build:UInt64}
)
