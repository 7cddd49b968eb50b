SELECT
    day, public_url(t.url) AS url, public_site_of(t.url, t.host) AS host, public_site_of(t.url, t.provider) AS provider,
    $public_census_fields, tool_range, certificate_expiring, last_answer
FROM day_census_endpoints AS t WHERE build = {build:UInt64}
