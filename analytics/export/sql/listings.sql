-- The catalog as it stood at the day's end.
SELECT
    public_source(t.source) AS source, public_listing(t.listing) AS listing, public_url(t.url) AS url,
    public_site(t.host) AS host, public_site(t.provider) AS provider, tier, added_at,
    if(toDate(t.retired_at) > {day:Date}, NULL, t.retired_at) AS retired_at, provider_named
FROM ($day_listings) AS t
