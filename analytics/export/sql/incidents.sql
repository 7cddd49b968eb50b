SELECT
    if(t.provider = '', '', public_site(t.provider)) AS provider, started_at, ended_at, endpoints, failed_rounds,
    platform, reason, providers
FROM day_incidents AS t WHERE build = {build:UInt64}
