SELECT
    day, public_url(t.url) AS url, planned, passed, failed, uptime, raw_uptime, first_try_uptime, coverage,
    days_observed, band, provisional, gated, uptime_low, uptime_high
FROM day_uptime AS t WHERE build = {build:UInt64}
