SELECT day, band, endpoints, provisional, gated, listings, share, listing_share, endpoint_total, listing_total, never_passed,
    hosts, host_total, host_share, providers, provider_total, provider_share, window_days, login_broken
FROM day_bands JOIN (SELECT DISTINCT day, window_days FROM uptime_bands) AS spans USING day
WHERE build IN {builds:Array(UInt64)}
