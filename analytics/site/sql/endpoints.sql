-- Every endpoint that is or was in the catalog and has not opted out, as the latest day left it.
-- The columns are the fields of EndpointStatus, in order.
SELECT
    url, catalog.provider, slow, if(seen.outcome = '', 'unmeasured', seen.outcome) AS state, seen.reason,
    checked_at, outage_since, uptime, band, provisional, planned, passed, failed, first_try_uptime, coverage, days_observed,
    uptime_low, uptime_high
FROM (
    SELECT url, argMax(provider, added_at) AS provider, argMax(tier, (retired_at IS NULL, tier = 'standard')) = 'slow' AS slow
    FROM listings
    WHERE url NOT IN opted_out_urls
    GROUP BY url
) AS catalog
LEFT JOIN (
    SELECT url, toString(outcome) AS outcome, toString(reason) AS reason, checked_at
    FROM day_census_endpoints WHERE build = {latest:UInt64}
) AS seen USING url
LEFT JOIN (SELECT * EXCEPT (day, build) FROM day_uptime WHERE build = {latest:UInt64}) AS figures USING url
LEFT JOIN (
    SELECT url, toNullable(started_at) AS outage_since FROM day_outages
    WHERE build = {measured:UInt64} AND ended_at IS NULL AND failed_rounds >= 2
) AS failing USING url
ORDER BY url
