SELECT public_url(t.url) AS url, round, region, public_site_of(t.url, t.host) AS host, public_site_of(t.url, t.provider) AS provider
FROM {planned_checks:Identifier} AS t
WHERE toDate(round) = {day:Date} AND round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64})
    -- An endpoint whose first row arrived after the build waits for the next one.
    AND ({expired:Bool} OR cityHash64(t.url) IN (SELECT cityHash64(url) FROM day_verdicts WHERE build = {build:UInt64}))
