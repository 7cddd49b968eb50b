-- The catalog as it stood at the day's end. What left it long ago is only in earlier days, so an opt-out spares this one.
SELECT
    public_source(t.source) AS source, public_listing(t.listing) AS listing, public_url(t.url) AS url,
    public_site(t.host) AS host, public_site(t.provider) AS provider, tier, added_at,
    if(toDate(t.retired_at) > {day:Date}, NULL, t.retired_at) AS retired_at, provider_named
FROM listings AS t
WHERE toDate(t.added_at) <= {day:Date}
    AND (ifNull(toDate(t.retired_at) > {retired_after:Date}, true) OR t.url IN (SELECT url FROM day_uptime WHERE build = {build:UInt64}))
