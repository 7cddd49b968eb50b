-- Every endpoint that is or was in the catalog and is not hidden, as the latest day left it.
-- The columns are the fields of EndpointStatus in order. Python shares the strings of a LowCardinality one.
SELECT
    cityHash64(url), url, toLowCardinality(catalog.provider), slow, toLowCardinality(if(seen.outcome = '', 'unmeasured', seen.outcome)) AS state, seen.reason,
    checked_at, if(retired_at IS NULL, failing.outage_since, NULL), uptime, band, provisional, planned, passed, failed, first_try_uptime, coverage, days_observed,
    uptime_low, uptime_high, if(left_at >= last_added_at, left_at, NULL) AS retired_at, unmeasured_reason,
    if(retired_at IS NULL, login_failing_clients, []), toBool(retired_at IS NULL AND seen.loses_sessions)
FROM (
    SELECT url, argMax(provider, added_at) AS provider, argMax(tier, (retired_at IS NULL, tier = 'standard')) = 'slow' AS slow,
        max(added_at) AS last_added_at,
        max(match(source, '^(scan:)?registry$|^import(:|$)|^simulation$|^submissions$')) AS is_from_elsewhere
    FROM listings
    WHERE url NOT IN (SELECT url FROM {hidden:Identifier})
    GROUP BY url
) AS catalog
LEFT JOIN (
    SELECT url, toString(outcome) AS outcome, toString(reason) AS reason, checked_at, login_failing_clients,
        has(findings, 'sessions_not_shared') AS loses_sessions
    FROM day_census_endpoints WHERE build = {latest:UInt64}
) AS seen USING url
LEFT JOIN (SELECT * EXCEPT (day, build) FROM day_uptime WHERE build = {latest:UInt64}) AS figures USING url
LEFT JOIN (
    SELECT url, toNullable(started_at) AS outage_since FROM day_outages
    WHERE build = {measured:UInt64} AND ended_at IS NULL AND failed_rounds >= 2
) AS failing USING url
LEFT JOIN (
    SELECT url, max(retired_at) AS left_at FROM ($listed_spans) GROUP BY url HAVING countIf(retired_at IS NULL) = 0
) AS retired USING url
LEFT JOIN (
    SELECT url, toString(argMax(unmeasured_reason, day)) AS unmeasured_reason
    FROM day_verdicts WHERE build IN {two_days:Array(UInt64)} GROUP BY url
) AS lost USING url
-- A name in the operator's own list may lead to an internal address, so a published site waits for its first check.
WHERE NOT {published:Bool} OR is_from_elsewhere OR checked_at IS NOT NULL
    OR url IN (SELECT url FROM endpoint_addresses UNION ALL SELECT url FROM raw_privacy FINAL WHERE NOT withdrawn)
ORDER BY url
