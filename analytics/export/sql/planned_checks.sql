SELECT * EXCEPT (inserted_at, gone) REPLACE (
    if(gone, opaque_url(url), url) AS url,
    if(gone, opaque_site(host), public_site(host)) AS host,
    if(gone, opaque_site(provider), public_site(provider)) AS provider
)
FROM (
    SELECT *, url IN hidden_urls AS gone FROM {planned_checks:Identifier}
    WHERE toDate(round) = {day:Date} AND round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64})
        AND url NOT IN bare_urls
)
